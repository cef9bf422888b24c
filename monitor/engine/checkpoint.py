"""All that is known of a unit as versioned bytes. It opens under another bundle or site too."""

import zlib
from typing import Any

import msgspec
import numpy as np
from cramjam import DecompressionError
from msgspec import Struct
from msgspec.structs import replace

from monitor.alarms.catalogue import SERIOUS, UNDECIDED_SERIOUS, WORSE, Alarm
from monitor.alarms.lifecycle import STOOD
from monitor.alarms.timers import Timers
from monitor.bundle import Versioned
from monitor.engine.clock import Clock
from monitor.engine.model_state import ModelStates, Origin
from monitor.engine.readings import Readings
from monitor.engine.runs import Run, Runs
from monitor.engine.unit import Unit
from monitor.engine.units import Watch
from monitor.errors import InputError
from monitor.messages import Alert
from monitor.site import Site

FORMAT = 2


class SavedRun(Struct):
    run: Run
    timers: dict[str, float]
    standing: list[Alert]
    orphans: list[Alert]
    retry_tick: int | None
    models: msgspec.Raw


class Saved(Versioned):
    origin: Origin | None  # none if no run is live
    live: list[SavedRun]
    over: list[Run]
    turns: int
    feed_alerts: list[Alert]
    ended: bytes | None = None  # the models' state, of `Watch.ended`


class Sealed(Struct, array_like=True):
    checksum: int
    body: bytes


class Checkpoints:
    def __init__(
        self, models: ModelStates, site: Site, alarms: list[Alarm], timers: Timers
    ) -> None:
        self._site, self._alarms, self._timers = site, alarms, timers
        self._columns = {alarm.key: column for column, alarm in enumerate(alarms)}
        self._models = models

    def encode(self, watch: Watch) -> bytes:
        runs = watch.runs
        live = [self._saved(run, watch.states[run]) for run in runs.live]
        ended = self._models.encode(watch.ended) if watch.ended else None
        origin, alerts = self._models.origin if live or ended else None, watch.feed_alerts.values()
        saved = Saved(FORMAT, origin, live, runs.over, runs.turns, [*alerts], ended)
        body = msgspec.msgpack.encode(saved)
        return msgspec.msgpack.encode(Sealed(zlib.crc32(body), body))

    def _saved(self, run: Run, unit: Unit) -> SavedRun:
        alarms = self._timers.running(unit.timers), [*unit.standing.values()], unit.orphans
        return SavedRun(run, *alarms, unit.retry_tick, msgspec.Raw(self._models.encode(unit)))

    def decode(self, data: bytes) -> Watch:
        try:
            sealed = msgspec.msgpack.decode(data, type=Sealed)
            if zlib.crc32(sealed.body) != sealed.checksum:
                raise InputError("the checkpoint is damaged: its checksum does not match")
            version = msgspec.msgpack.decode(sealed.body, type=Versioned).format
            if version == FORMAT:
                return self._watch(msgspec.msgpack.decode(sealed.body, type=Saved), version)
            if version == 1:
                return self._watch(_from_format_1(sealed.body, self._alarms), version)
        except (msgspec.DecodeError, DecompressionError) as error:
            raise InputError(f"not a checkpoint: {error}") from error
        raise InputError(f"expected checkpoint format 1 or {FORMAT}, got {version}")

    def _watch(self, saved: Saved, version: int) -> Watch:
        runs = Runs(self._site.plant, self._site.hold_s)
        runs.live, runs.over, runs.turns = [x.run for x in saved.live], saved.over, saved.turns
        watch = Watch(runs, feed_alerts={each.subject: each for each in saved.feed_alerts})
        if saved.origin is None:
            return watch
        if saved.ended:
            watch.ended = Unit(None, b"", b"")
            self._models.decode(watch.ended, saved.ended, saved.origin, 0)
        decode = self._models.decode if version == FORMAT else self._models.decode_format_1
        for each in saved.live:
            unit = watch.states[each.run] = self._unit(each)
            decode(unit, bytes(each.models), saved.origin, each.run.tick)
            if saved.origin.instruments != self._models.origin.instruments:
                each.run.readings = Readings()
        return watch

    def _unit(self, saved: SavedRun) -> Unit:
        unit = Unit(saved.run.name, b"", self._timers.row(saved.timers), orphans=saved.orphans)
        unit.retry_tick = saved.retry_tick
        for alert in saved.standing:
            if (key := (alert.kind, alert.subject, alert.grade)) in self._columns:
                unit.standing[self._columns[key]] = alert
            else:
                unit.orphans.append(alert)
        return unit


class _Format1(Origin):
    layout: list[tuple[str, str, tuple[int, ...]]]
    events: list[str]
    run: str | None
    clock: dict[str, Any]
    state: bytes
    standing: list[tuple[tuple[str, str, str], Alert]]
    orphans: list[Alert]


def _from_format_1(body: bytes, alarms: list[Alarm]) -> Saved:
    """It had one run, no marks on its clock, and delays that counted snapshots in its state."""
    old = msgspec.msgpack.decode(body, type=_Format1)
    state = np.frombuffer(old.state, np.dtype(old.layout, align=True))[0]
    grid, time, leap = (old.clock[name] for name in ("grid", "time", "leap"))
    clock, tick = Clock(grid, time, time, leap), int(state["tick"])
    run = Run(old.run, clock.time - tick * old.period_s, clock, tick=tick)

    happened = zip(old.events, state["happened"], strict=True)
    timers = {f"happened/{name}": 0.0 for name, has in happened if has}
    timers |= {"/".join(("raised", *key)): STOOD for key, _ in old.standing}
    keys = [each.key for each in alarms if each.grade not in (SERIOUS, UNDECIDED_SERIOUS, WORSE)]
    if len(keys) == len(state["pressure"]):  # else the site has other alarms, and delays restart
        for key, count in zip(keys, state["pressure"].tolist(), strict=True):
            if count:
                timers["/".join(("pending", *key))] = (count - 1) * old.period_s
    standing = [replace(alert, grade=grade) for (_, _, grade), alert in old.standing]
    saved = SavedRun(run, timers, standing, old.orphans, None, msgspec.Raw(body))
    return Saved(FORMAT, old, [saved], [], 0, [])
