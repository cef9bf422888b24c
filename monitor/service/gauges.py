"""The units' state as Prometheus gauges. It is read at scrape time, so departed units vanish.

The lines are written here because prometheus_client takes several times as long for each, and
cannot pause between them.
"""

import copy
import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from monitor.batching import batched
from monitor.messages import (
    NORMAL,
    URGENCY,
    Alert,
    Assessment,
    Prognosis,
    SafetyStatus,
    Scenario,
    SensorState,
    Severity,
    Snapshot,
)
from monitor.plant import Plant

STATUSES = {"green": 0, "unknown": 1, "yellow": 2, "orange": 3, "red": 4}
UNITS_A_PIECE = 10

Samples = Iterable[tuple[str, float]]  # the labels after `unit`, and the value
Table = list[tuple[str, str, Callable[[Any], Samples]]]


class Brief(Struct, gc=False):
    """The part of an assessment that every unit shows."""

    time: float
    scenario: Scenario
    severity: Severity | None
    prognosis: dict[str, Prognosis]
    sensors: dict[str, SensorState]
    safety: dict[str, SafetyStatus]
    stage: str | None


class UnitState(Struct, gc=False):
    """Results are kept encoded. As objects they take far more memory, and slow the collector."""

    label: str
    assessed_at: float  # on the wall clock
    alerts: dict[str, Alert]
    assessment: bytes = b""
    readings: bytes = b""

    def urgency(self) -> int:
        return max(URGENCY[each.priority] for each in self.alerts.values()) if self.alerts else 0


class UnitGauges:
    def __init__(self, plant: Plant, detailed: int) -> None:
        self.states: dict[str, UnitState] = {}
        self._tags, self._detailed = plant.tags, detailed
        self._brief = msgspec.json.Decoder(Brief).decode

    def update(self, snapshot: Snapshot, assessment: bytes, now: float) -> None:
        state = self.states.get(snapshot.unit) or self.add(snapshot.unit, now)
        state.assessed_at, state.assessment = now, assessment
        state.readings = msgspec.msgpack.encode(snapshot.values)

    def add(self, unit: str, assessed_at: float, standing: Iterable[Alert] = ()) -> UnitState:
        alerts = {each.id: each for each in standing}
        self.states[unit] = UnitState(f'unit="{_escape(unit)}"', assessed_at, alerts)
        return self.states[unit]

    def change(self, alert: Alert) -> None:
        if not (state := self.states.get(alert.unit)):
            return
        if alert.state == "cleared":
            state.alerts.pop(alert.id, None)
            return
        state.alerts[alert.id] = alert
        if alert.kind == "feed":  # a silent unit must not go on looking healthy
            state.assessment = state.readings = b""

    def forget(self, unit: str) -> None:
        self.states.pop(unit, None)

    def lines(self) -> Iterator[str]:
        """The exposition text in small pieces. The state may change between them."""
        states, briefs = {}, {}
        for piece in batched(list(self.states.values()), UNITS_A_PIECE):
            for state in piece:
                states[state.label] = copy.copy(state)
                with suppress(msgspec.DecodeError):  # it has no assessment to show
                    briefs[state.label] = self._brief(state.assessment)
            yield ""

        def concern(unit: str) -> tuple[int, bool]:
            return states[unit].urgency(), briefs[unit].scenario.label != NORMAL

        chosen = [states[unit] for unit in heapq.nlargest(self._detailed, briefs, key=concern)]
        detailed = {s.label: msgspec.json.decode(s.assessment, type=Assessment) for s in chosen}
        readings = {s.label: msgspec.msgpack.decode(s.readings) for s in chosen}
        for table, subjects in (
            (OF_STATE, states),
            (OF_BRIEF, briefs),
            (IN_DETAIL, detailed),
            ([("instrument_reading", "In the instrument's own unit.", self._read)], readings),
        ):
            for name, description, samples in table:
                yield from _family(f"corewatch_{name}", description, samples, subjects)

    def _read(self, values: dict[str, float | None]) -> Samples:
        for tag in self._tags:
            if (value := values.get(tag)) is not None and math.isfinite(value):
                yield _labels(tag=tag), value


def _family(
    name: str, description: str, samples: Callable[[Any], Samples], subjects: Mapping[str, Any]
) -> Iterator[str]:
    yield f"# HELP {name} {description}\n# TYPE {name} gauge\n"
    for piece in batched(subjects.items(), UNITS_A_PIECE):
        yield "".join(
            [f"{name}{{{unit}{more}}} {n}\n" for unit, each in piece for more, n in samples(each)]
        )


def _escape(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


@lru_cache(maxsize=8192)
def _labels(**labels: str) -> str:
    return "".join(f',{name}="{_escape(value)}"' for name, value in labels.items())


def _alerts(state: UnitState) -> Samples:
    if not state.alerts:
        return ()
    labels = {
        _labels(
            kind=alert.kind,
            subject=alert.subject,
            priority=alert.priority,
            consequence="true" if alert.cause else "false",
        )
        for alert in state.alerts.values()
    }
    return [(each, 1) for each in sorted(labels)]


def _severity(assessment: Brief) -> Samples:
    if severity := assessment.severity:
        for bound in ("mean", "low", "high"):
            yield _labels(scenario=assessment.scenario.label, bound=bound), getattr(severity, bound)


def _time_left(assessment: Brief) -> Samples:
    for event, each in assessment.prognosis.items():
        for bound, seconds in (("median", each.seconds), ("low", each.low), ("high", each.high)):
            yield _labels(event=event, bound=bound), seconds


def _forecast(assessment: Assessment) -> Samples:
    forecast = assessment.forecast
    horizons = [f"{horizon:g}" for horizon in forecast.horizons]
    for bound in ("median", "low", "high"):
        for tag, values in getattr(forecast, bound).items():
            for horizon, value in zip(horizons, values, strict=True):
                yield _labels(tag=tag, horizon=horizon, bound=bound), value


OF_STATE: Table = [
    (
        "unit_assessed_timestamp_seconds",
        "When the unit was last assessed.",
        lambda state: [("", state.assessed_at)],
    ),
    ("alert_standing", "1 for each alert that stands.", _alerts),
]
OF_BRIEF: Table = [
    ("unit_clock_seconds", "The plant's clock at the last snapshot.", lambda a: [("", a.time)]),
    (
        "scenario_probability",
        "The unit's scenario, and its probability.",
        lambda a: [(_labels(scenario=a.scenario.label), a.scenario.probability)],
    ),
    ("severity_points", "The fault's size, with its 90% interval.", _severity),
    (
        "prognosis_probability",
        "The chance of an expected event.",
        lambda a: [(_labels(event=event), p.probability) for event, p in a.prognosis.items()],
    ),
    ("prognosis_seconds", "The time left to an expected event, with its interval.", _time_left),
    (
        "safety_function_status",
        "0 green, 1 unknown, 2 yellow, 3 orange, 4 red.",
        lambda a: [(_labels(function=name), STATUSES[status]) for name, status in a.safety.items()],
    ),
    (
        "unit_stage",
        "1 for the unit's stage.",
        lambda a: [(_labels(stage=a.stage), 1)] if a.stage else [],
    ),
    ("unit_faulty_instruments", "Instruments that are not good.", lambda a: [("", len(a.sensors))]),
]
IN_DETAIL: Table = [
    (
        "instrument_fault",
        "1 for each instrument that is not good.",
        lambda a: [(_labels(tag=tag, state=state), 1) for tag, state in a.sensors.items()],
    ),
    (
        "instrument_estimate",
        "What the other instruments imply for one that is not good.",
        lambda a: [(_labels(tag=tag), value) for tag, value in a.estimates.items()],
    ),
    ("instrument_forecast", "The reading expected `horizon` seconds ahead.", _forecast),
    (
        "forecast_trusted",
        "1 if the forecast is trusted.",
        lambda a: [("", int(a.forecast.trusted))],
    ),
]
