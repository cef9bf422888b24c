"""The units' state as Prometheus gauges. It is read at scrape time, so departed units vanish.

The lines are written here because prometheus_client takes several times as long for each, and
cannot pause between them.
"""

import heapq
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from monitor.batching import batched
from monitor.messages import NORMAL, URGENCY, Alert, Assessment, Learnt, Snapshot
from monitor.plant import Plant
from monitor.service import series, silence
from monitor.service.series import Brief, Families, Samples, labels

UNITS_A_PIECE = 20

_pack = msgspec.msgpack.Encoder().encode
_brief = msgspec.json.Decoder(Brief).decode
_whole = msgspec.json.Decoder(Assessment).decode
_learnt = msgspec.msgpack.Decoder(dict[str, Learnt]).decode


class Exposed(Struct, gc=False):
    """What a unit shows. Results stay encoded: as objects they take far more memory."""

    label: str
    assessed_at: float  # on the wall clock
    alerts: dict[str, Alert]
    run: str | None = None
    assessment: bytes = b""
    readings: dict[str, float | None] | None = None
    learnt: bytes = b""  # from the run's latest assessment that had it

    def urgency(self) -> int:
        return max(URGENCY[each.priority] for each in self.alerts.values()) if self.alerts else 0


class UnitGauges:
    def __init__(self, plant: Plant, detailed: int) -> None:
        self.states: dict[str, Exposed] = {}
        self._tags, self._detailed = plant.tags, detailed

    def update(self, snapshot: Snapshot, result: Assessment, encoded: bytes, now: float) -> None:
        state = self.states.get(snapshot.unit) or self.add(snapshot.unit, now)
        state.assessed_at, state.assessment, state.readings = now, encoded, snapshot.values
        if state.run != result.run:
            state.run, state.learnt = result.run, b""
        if result.calibration and result.calibration.instruments:
            state.learnt = _pack(result.calibration.instruments)

    def add(self, unit: str, assessed_at: float, standing: Iterable[Alert] = ()) -> Exposed:
        self.states.setdefault(unit, Exposed(f'unit="{series.escape(unit)}"', assessed_at, {}))
        self.states[unit].alerts = {each.id: each for each in standing}
        return self.states[unit]

    def change(self, alert: Alert) -> None:
        if not (state := self.states.get(alert.unit)):
            return
        if alert.state == "cleared":
            state.alerts.pop(alert.id, None)
            return
        state.alerts[alert.id] = alert
        if alert.kind == "feed" and alert.subject in silence.SUBJECTS:
            state.assessment, state.readings = b"", None  # it must not go on looking healthy

    def forget(self, unit: str) -> None:
        self.states.pop(unit, None)

    def lines(self) -> Iterator[str]:
        """The exposition text in small pieces. The state may change between them."""
        states, briefs = {}, {}
        for piece in batched(list(self.states.values()), UNITS_A_PIECE):
            for state in piece:
                states[state.label] = msgspec.structs.replace(state)
                with suppress(msgspec.DecodeError):  # it has none, or a model gave NaN
                    briefs[state.label] = _brief(state.assessment)
            yield ""

        def concern(unit: str) -> tuple[int, bool]:
            return states[unit].urgency(), briefs[unit].scenario.label != NORMAL

        detailed, readings, learnt = {}, {}, {}
        for unit in heapq.nlargest(self._detailed, briefs, key=concern):
            state = states[unit]
            with suppress(msgspec.DecodeError):
                detailed[unit] = _whole(state.assessment)
            readings[unit] = self._read(state.readings or {})
            learnt[unit] = _learnt(state.learnt) if state.learnt else {}
            yield ""
        yield from _text(OF_STATE, states, UNITS_A_PIECE)
        yield from _text(series.OF_BRIEF, briefs, UNITS_A_PIECE)
        yield from _text(series.IN_DETAIL, detailed, 1)
        yield from _text(series.OF_READINGS, readings, 1)
        yield from _text(series.OF_LEARNT, learnt, 1)

    def _read(self, values: dict[str, float | None]) -> dict[str, float]:
        sent = ((tag, values.get(tag)) for tag in self._tags)
        return {tag: value for tag, value in sent if value is not None and math.isfinite(value)}


def _text(families: Families, units: dict[str, Any], units_a_piece: int) -> Iterator[str]:
    pieces = list(batched(units.items(), units_a_piece))
    for short_name, description, samples in families:
        name = f"corewatch_{short_name}"
        yield f"# HELP {name} {description}\n# TYPE {name} gauge\n"
        for piece in pieces:
            yield "".join(
                [f"{name}{{{unit}{more}}} {n}\n" for unit, it in piece for more, n in samples(it)]
            )


def _alerts(state: Exposed) -> Samples:
    if not state.alerts:
        return ()
    distinct = {
        labels(
            kind=alert.kind,
            subject=alert.subject,
            priority=alert.priority,
            consequence="true" if alert.cause else "false",
        )
        for alert in state.alerts.values()
    }
    return [(each, 1) for each in sorted(distinct)]


OF_STATE: Families = [
    (
        "unit_assessed_timestamp_seconds",
        "When the unit was last assessed.",
        lambda state: [("", state.assessed_at)],
    ),
    ("alert_standing", "1 for each alert that stands.", _alerts),
]
