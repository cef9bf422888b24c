"""The debrief's text and tables: the outcome first, then the evidence."""

from collections.abc import Iterator

import numpy as np

from monitor.board.debrief import figures
from monitor.board.debrief.course import Course, Spell
from monitor.board.summary import SYNTHETIC, describe
from monitor.board.thresholds import Threshold, thresholds
from monitor.bundle import Bundle
from monitor.engine.explain import explain
from monitor.messages import NORMAL, UNKNOWN, Alert, SafetyStatus, Snapshot
from monitor.page import Facts, Heading, Mark, Section, Table, document

MAX_ALARMS = 500
MAX_TRENDS = 24
EXPLAINED_ROWS = 720
REASONS = 5
WORST_FIRST: tuple[SafetyStatus, ...] = ("red", "orange", "yellow", "unknown")
PRIORITIES = {
    "high": Mark("high", "red"),
    "medium": Mark("medium", "orange"),
    "low": Mark("low", "yellow"),
}


def report(bundle: Bundle, course: Course) -> str:
    unit = course.final.unit
    synthetic = " This is a synthetic drill." if unit.startswith(SYNTHETIC) else ""
    sections: list[Section] = [
        f"{bundle.plant.name}: {len(course.times):,} snapshots, from {_at(course.times[0])} to "
        f"{_at(course.times[-1])} on the recording's clock.{synthetic}",
        Facts(dict(_outcome(course))),
        figures.strips(course, _lanes(course)),
        *_alarms(course),
        *_why(bundle, course),
        *_estimates(course),
        *_trends(course),
        *_instruments(course),
        f"Made by Corewatch with bundle {bundle.id}. It advises; it is no safety system.",
    ]
    return document(f"Debrief: {unit}", sections)


def _at(time: float) -> str:
    return f"{round(time, 3):,.12g}\N{NO-BREAK SPACE}s"


def _diagnoses(course: Course) -> list[Alert]:
    return [each for each in course.alerts if (each.kind, each.state) == ("scenario", "raised")]


def _outcome(course: Course) -> Iterator[tuple[str, object]]:
    plant, alerts, scenario = course.plant, _diagnoses(course), course.final.scenario
    yield "Diagnosis at the end", _verdict(course, scenario.label, scenario.probability)
    first = f"{alerts[0].subject} at {_at(alerts[0].time)}" if alerts else "none"
    yield "First scenario alert", first
    if alerts and (last := course.diagnosed):
        if last.scenario.onset is not None:
            yield "Estimated onset", _at(last.scenario.onset)
        if severity := last.severity:
            size = severity.physical or severity
            unit = severity.physical.unit if severity.physical else "points"
            words = f"{size.mean:.3g} {unit} ({size.low:.3g} to {size.high:.3g})"
            yield f"Size of {last.scenario.label} (90% interval)", words
    events = course.events()
    for each in plant.events:
        unseen = "none in the good readings; some were lost" if each.name in events else "not seen"
        time = events.get(each.name)
        yield describe(plant, each.name), unseen if time is None else f"at {_at(time)}"
    if plant.safety_functions:
        yield "Worst safety function", _worst_function(course)
    yield "Instruments ever in doubt", f"{len(course.states('sensor'))} of {len(plant.tags)}"


def _verdict(course: Course, label: str, probability: float) -> str:
    if label == UNKNOWN:
        return "Cannot be judged"
    chance = "over 99%" if probability > 0.995 else f"{probability:.0%}"
    return describe(course.plant, label) + ("" if label == NORMAL else f" ({label}, {chance})")


def _worst_function(course: Course) -> Mark | str:
    spells = [
        (s.start, name, s.state) for name, all_ in course.states("safety").items() for s in all_
    ]
    for status in WORST_FIRST:
        if found := [(start, name) for start, name, state in spells if state == status]:
            start, name = min(found)
            words = f"{name} {status} at {_at(start)}"
            return words if status in ("unknown", "green") else Mark(words, status)
    return "all green"


def _lanes(course: Course) -> dict[str, list[Spell]]:
    return course.states("overall") | course.states("safety")


def _alarms(course: Course) -> Iterator[Section]:
    yield Heading("Alarms")
    raised = {each.id: each for each in course.alerts if each.state == "raised"}
    cleared = {each.id: _at(each.time) for each in course.alerts if each.state == "cleared"}
    if not raised:
        yield "No alarm was raised."
        return

    def row(alert: Alert) -> list[object]:
        cause = raised.get(alert.cause or "")
        role = (
            "first out"
            if alert.first_out
            else f"follows\N{NO-BREAK SPACE}{cause.subject}"
            if cause
            else ""
        )
        ended = cleared.get(alert.id, "stands")
        return [_at(alert.time), PRIORITIES[alert.priority], alert.message, role, ended]

    kept = sorted(raised.values(), key=lambda each: each.priority != "high")[:MAX_ALARMS]
    rows = [row(each) for each in sorted(kept, key=lambda each: each.time)]
    yield Table(["Raised", "Priority", "Alarm", "Role", "Cleared"], rows)
    if left_out := len(raised) - len(kept):
        yield f"{left_out} more are left out. `corewatch assess --format jsonl` gives them all."


def _why(bundle: Bundle, course: Course) -> Iterator[Section]:
    if not (alerts := _diagnoses(course)):
        return
    end = int(course.times.searchsorted(alerts[0].time, "right"))
    rows = slice(max(0, end - EXPLAINED_ROWS), end)
    history = [
        Snapshot(alerts[0].unit, time, dict(zip(course.plant.tags, values, strict=True)))
        for time, values in zip(
            course.times[rows].tolist(), course.values[rows].tolist(), strict=True
        )
    ]
    yield Heading(f"Why {alerts[0].subject}, at {_at(alerts[0].time)}")
    about = {each.tag: each.description for each in course.plant.instruments}
    for part in explain(bundle, history).parts:
        if part.output == "scenario":
            yield (
                f"The instruments that did most to move the probability of {part.subject} from "
                f"{part.baseline:.3f}, with no readings, to {part.value:.3f}."
            )
            ranked = sorted(part.contributions.items(), key=lambda each: -abs(each[1]))[:REASONS]
            cells = [[tag, about.get(tag), float(share)] for tag, share in ranked]
            yield Table(["Instrument", "Description", "Contribution"], cells)


def _estimates(course: Course) -> Iterator[Section]:
    alerted = {each.subject for each in _diagnoses(course)}
    sizes = {name: rows for name, rows in course.bands("severity").items() if name in alerted}
    prognoses, events = course.bands("prognosis"), course.events()
    if sizes or prognoses:
        yield Heading("Severity and time left")
        yield "What the monitor said at each moment, with its interval."
    for name, rows in sizes.items():
        yield figures.chart(course, f"Size of {name}", "points", figures.band(course, rows, name))
    for name, rows in prognoses.items():
        words = describe(course.plant, name)
        figure = figures.chart(course, f"Time left: {words}", "s", figures.band(course, rows, name))
        time = events.get(name)
        yield figure if time is None else figures.with_moment(figure, time, "occurred")


def _trends(course: Course) -> Iterator[Section]:
    plant, forecasts, limits = course.plant, course.bands("forecast"), thresholds(course.plant)
    yield Heading("Trends")
    yield (
        "Black: readings. Blue: what was forecast for that moment "
        f"{plant.forecast.horizons_s[course.horizon]:g} s earlier, with its 90% band. "
        "Dashed: limits."
    )
    for tag in plant.forecast.tags[:MAX_TRENDS]:
        column = plant.tags.index(tag)
        about = plant.instruments[column]
        traces = figures.band(course, forecasts[tag], "forecast") if tag in forecasts else []
        title = ": ".join(dict.fromkeys([tag, about.description])) + _limits(limits[tag])
        figure = figures.chart(course, title, about.unit, [*traces, figures.line(course, column)])
        yield figures.with_limits(figure, limits[tag], course.values[:, column])


def _limits(limits: list[Threshold]) -> str:
    words = ", ".join(f"{'>' if each.above else '<'} {each.value:g}" for each in limits)
    return f" (limits {words})" if limits else ""


def _instruments(course: Course) -> Iterator[Section]:
    yield Heading("Instrument health")
    rows = []
    for tag, spells in course.states("sensor").items():
        about = course.plant.instruments[course.plant.tags.index(tag)]
        states = ", ".join(dict.fromkeys(each.state for each in spells))
        total = np.sum([each.end - each.start + course.plant.period_s for each in spells])
        rows.append([tag, about.description, states, _at(spells[0].start), _at(float(total))])
    columns = ["Instrument", "Description", "State", "First at", "For in all"]
    yield Table(columns, rows) if rows else "Every instrument was good throughout."
