"""Every series that has a `unit` label, and how it is read from the unit's latest assessment.

Those in OF_BRIEF exist for all units, so a healthy unit gets few of them.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from monitor.messages import (
    Assessment,
    Barrier,
    Calibration,
    Departure,
    Fault,
    Prognosis,
    SafetyStatus,
    Scenario,
    SensorState,
    Severity,
)
from monitor.wording import own_size

SAFETY_RANKS = {"green": 0, "unknown": 1, "yellow": 2, "orange": 3, "red": 4}
BARRIER_RANKS = {"intact": 0, "unknown": 1, "challenged": 2, "lost": 3}

Samples = Iterable[tuple[str, float]]  # the labels after `unit`, and the value
Families = list[tuple[str, str, Callable[[Any], Samples]]]  # with each one's name and help


class Brief(Struct, gc=False):
    """The part of an assessment that every unit shows."""

    time: float
    scenario: Scenario
    severity: Severity | None
    prognosis: dict[str, Prognosis]
    sensors: dict[str, SensorState]
    safety: dict[str, SafetyStatus]
    stage: str | None
    faults: tuple[Fault, ...] = ()
    unexplained: bool = False
    barriers: dict[str, Barrier] = {}
    calibration: Calibration | None = None
    departure: Departure | None = None


def escape(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


@lru_cache(maxsize=8192)
def labels(**pairs: str) -> str:
    """To Prometheus, an empty label is the same as none."""
    return "".join(f',{name}="{escape(value)}"' for name, value in pairs.items() if value)


def by_tag(values: dict[str, float]) -> Samples:
    return [(labels(tag=tag), value) for tag, value in values.items()]


def _severity(brief: Brief) -> Samples:
    if severity := brief.severity:
        for bound in ("mean", "low", "high"):
            yield labels(scenario=brief.scenario.label, bound=bound), getattr(severity, bound)


def _of_faults(samples: Callable[[Fault], Samples]) -> Callable[[Brief], Samples]:
    """A series may appear only once. Of two faults with one name, the more serious is shown."""

    def each_once(brief: Brief) -> Samples:
        named = {fault.label: fault for fault in reversed(brief.faults)}
        return [sample for fault in named.values() for sample in samples(fault)]

    return lambda brief: each_once(brief) if brief.faults else ()


def _size(fault: Fault) -> Samples:
    if fault.severity:
        size = own_size(fault.severity)
        for bound in ("mean", "low", "high"):
            yield labels(scenario=fault.label, measure=size.unit, bound=bound), getattr(size, bound)


def _time_left(brief: Brief) -> Samples:
    for event, each in brief.prognosis.items():
        for bound, seconds in (("median", each.seconds), ("low", each.low), ("high", each.high)):
            yield labels(event=event, bound=bound), seconds


def _forecast(assessment: Assessment) -> Samples:
    forecast = assessment.forecast
    horizons = [f"{horizon:g}" for horizon in forecast.horizons]
    for bound in ("median", "low", "high"):
        for tag, values in getattr(forecast, bound).items():
            for horizon, value in zip(horizons, values, strict=True):
                yield labels(tag=tag, horizon=horizon, bound=bound), value


def _inferred(assessment: Assessment) -> Samples:
    for name, estimate in assessment.inferred.items():
        for bound in ("median", "low", "high"):
            yield labels(quantity=name, bound=bound), getattr(estimate, bound)


def _learnt(field: str) -> Callable[[Any], Samples]:
    return lambda learnt: by_tag({tag: getattr(each, field) for tag, each in learnt.items()})


OF_BRIEF: Families = [
    ("unit_clock_seconds", "The plant's clock at the last snapshot.", lambda a: [("", a.time)]),
    (
        "scenario_probability",
        "The unit's scenario, and its probability.",
        lambda a: [(labels(scenario=a.scenario.label), a.scenario.probability)],
    ),
    ("severity_points", "The first fault's size, with its 90% interval.", _severity),
    (
        "fault_probability",
        "Each fault that is believed present.",
        _of_faults(lambda f: [(labels(scenario=f.label), f.probability)]),
    ),
    (
        "fault_onset_seconds",
        "When the fault began, on the plant's clock.",
        _of_faults(lambda f: [] if f.onset is None else [(labels(scenario=f.label), f.onset)]),
    ),
    ("fault_size", "In the fault's own unit, with its 90% interval.", _of_faults(_size)),
    (
        "unit_unexplained",
        "1 while something is happening that no named fault accounts for.",
        lambda a: [("", 1)] if a.unexplained else (),
    ),
    (
        "departure_score",
        "Over 1, the unit has left normal operation.",
        lambda a: [("", a.departure.score)] if a.departure else (),
    ),
    (
        "calibration_progress",
        "Under 1, the unit is still learning its own normal.",
        lambda a: [("", a.calibration.progress)] if a.calibration else (),
    ),
    (
        "prognosis_probability",
        "The chance of an expected event.",
        lambda a: [(labels(event=event), p.probability) for event, p in a.prognosis.items()],
    ),
    ("prognosis_seconds", "The time left to an expected event, with its interval.", _time_left),
    (
        "safety_function_status",
        "0 green, 1 unknown, 2 yellow, 3 orange, 4 red.",
        lambda a: [(labels(function=name), SAFETY_RANKS[each]) for name, each in a.safety.items()],
    ),
    (
        "barrier_status",
        "0 intact, 1 unknown, 2 challenged, 3 lost.",
        lambda a: [(labels(barrier=n), BARRIER_RANKS[b.status]) for n, b in a.barriers.items()],
    ),
    (
        "unit_stage",
        "1 for the unit's stage.",
        lambda a: [(labels(stage=a.stage), 1)] if a.stage else (),
    ),
    ("unit_faulty_instruments", "Instruments that are not good.", lambda a: [("", len(a.sensors))]),
]
IN_DETAIL: Families = [
    (
        "instrument_fault",
        "1 for each instrument that is not good.",
        lambda a: [(labels(tag=tag, state=state), 1) for tag, state in a.sensors.items()],
    ),
    (
        "instrument_estimate",
        "What the other instruments imply for one that is not good.",
        lambda a: by_tag(a.estimates),
    ),
    (
        "instrument_expected",
        "What an instrument that shows a departure would read in normal operation.",
        lambda a: by_tag(a.departure.expected or {}) if a.departure else (),
    ),
    ("instrument_forecast", "The reading expected `horizon` seconds ahead.", _forecast),
    ("inferred_quantity", "What no instrument reads, with its 90% band.", _inferred),
    (
        "forecast_trusted",
        "1 if the forecast and the inferred quantities are trusted.",
        lambda a: [("", int(a.forecast.trusted))],
    ),
]
OF_READINGS: Families = [("instrument_reading", "In the instrument's own unit.", by_tag)]
OF_LEARNT: Families = [
    ("instrument_offset", "From the plant that the models were trained on.", _learnt("offset")),
    ("instrument_scatter", "The standard deviation of its noise.", _learnt("scatter")),
    ("instrument_correlation_seconds", "How long its noise persists.", _learnt("correlation_s")),
]
