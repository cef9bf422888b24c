"""A unit's whole state as versioned bytes. It opens under another bundle too."""

import zlib
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from monitor.alarms.lifecycle import Alarm
from monitor.bundle import Bundle, Versioned
from monitor.engine.clock import Clock
from monitor.engine.unit import Unit, blank_state
from monitor.errors import InputError
from monitor.messages import Alert
from monitor.models.severity.transient import Transient

FORMAT = 1
LEVELS = ("window", "last_level", "baseline")
PER_INSTRUMENT = (*LEVELS, "doubted", "jitter", "repeats", "suspicion", "baseline_count")


class Saved(Versioned):
    bundle: str
    layout: list[tuple[str, str, tuple[int, ...]]]  # the state's fields: name, type, shape
    instruments: list[tuple[str, str, float, bool]]  # tag, unit, noise, and whether relative
    period_s: float
    events: list[str]
    run: str | None
    former_run: str | None
    clock: Clock
    state: bytes
    transient: Transient | None
    standing: list[tuple[tuple[str, str, str], Alert]]
    orphans: list[Alert]


class Sealed(Struct, array_like=True):
    checksum: int
    body: bytes


class Checkpoints:
    def __init__(self, bundle: Bundle, alarms: list[Alarm], dtype: np.dtype) -> None:
        self.bundle, self.alarms, self.dtype = bundle, alarms, dtype
        self.columns = {alarm.key: column for column, alarm in enumerate(alarms)}
        self.layout = [
            (name, dtype[name].base.str, dtype[name].shape) for name in dtype.names or ()
        ]
        self.instruments = [(i.tag, i.unit, i.noise, i.relative) for i in bundle.plant.instruments]
        self.events = [event.name for event in bundle.plant.events]
        self._encoder = msgspec.msgpack.Encoder(enc_hook=_from_array)
        self._decoder = msgspec.msgpack.Decoder(Saved, dec_hook=_to_array)

    def encode(self, unit: Unit) -> bytes:
        standing = [(self.alarms[column].key, alert) for column, alert in unit.standing.items()]
        saved = Saved(
            format=FORMAT,
            bundle=self.bundle.id,
            layout=self.layout,
            instruments=self.instruments,
            period_s=self.bundle.plant.period_s,
            events=self.events,
            run=unit.run,
            former_run=unit.former_run,
            clock=unit.clock,
            state=unit.state,
            transient=unit.transient,
            standing=standing,
            orphans=unit.orphans,
        )
        body = self._encoder.encode(saved)
        return self._encoder.encode(Sealed(zlib.crc32(body), body))

    def decode(self, data: bytes) -> Unit:
        saved = self._opened(data)
        state = np.frombuffer(saved.state, np.dtype(saved.layout, align=True))
        unit = Unit(saved.run, saved.clock, saved.state, int(state["tick"][0]), saved.former_run)
        unit.transient, unit.orphans = saved.transient, saved.orphans
        for key, alert in saved.standing:
            if key in self.columns:
                unit.standing[self.columns[key]] = alert
            else:
                unit.orphans.append(alert)
        if saved.bundle != self.bundle.id or saved.layout != self.layout:
            self._carry_over(unit, saved, state)
        return unit

    def _opened(self, data: bytes) -> Saved:
        try:
            sealed = msgspec.msgpack.decode(data, type=Sealed)
            if zlib.crc32(sealed.body) != sealed.checksum:
                raise InputError("the checkpoint is damaged: its checksum does not match")
            if (found := msgspec.msgpack.decode(sealed.body, type=Versioned).format) != FORMAT:
                raise InputError(f"expected checkpoint format {FORMAT}, got {found}")
            return self._decoder.decode(sealed.body)
        except msgspec.DecodeError as error:
            raise InputError(f"not a checkpoint: {error}") from error

    def _carry_over(self, unit: Unit, saved: Saved, old: np.ndarray) -> None:
        """Keep what does not depend on the models: readings, baseline, events and alarms."""
        state = blank_state(self.dtype)
        for name in ("tick", "calm_ticks", "last_calm"):
            state[name] = old[name]
        state["raised"][0, list(unit.standing)] = True
        happened = dict(zip(saved.events, old["happened"][0], strict=True))
        state["happened"] = [happened.get(name, False) for name in self.events]

        former = {
            (tag, u, rel): (at, noise) for at, (tag, u, noise, rel) in enumerate(saved.instruments)
        }
        if saved.period_s != self.bundle.plant.period_s:
            former = {}  # a window at another period would mislead the models
        baseline, counts = np.zeros((2, len(self.instruments)), np.float32)
        for column, (tag, measure, noise, relative) in enumerate(self.instruments):
            if (tag, measure, relative) in former:
                at, former_noise = former[tag, measure, relative]
                scale = np.float32(former_noise / noise)
                for name in PER_INSTRUMENT:
                    kept = old[name][..., at]
                    state[name][..., column] = kept * scale if name in LEVELS else kept
                if saved.transient:
                    baseline[column] = saved.transient.baseline[at] * scale
                    counts[column] = saved.transient.baseline_counts[at]
        if saved.transient:  # the new network seeks its own hypotheses
            evidence = np.zeros(len(self.bundle.plant.labels))
            unit.transient = Transient.opening(
                saved.transient.opened, saved.transient.earliest, baseline, counts, evidence
            )
        unit.state = state.tobytes()


def _from_array(array: np.ndarray) -> tuple[str, bytes]:
    return array.dtype.str, array.tobytes()


def _to_array(_: type, packed: Any) -> np.ndarray:
    return np.frombuffer(packed[1], packed[0]).copy()
