"""The debrief's text and tables: the outcome first, then the evidence."""

from collections.abc import Iterator

import numpy as np

from monitor.board.thresholds import Threshold, thresholds
from monitor.board.wording import describe
from monitor.bundle import Bundle
from monitor.engine.explain import explain
from monitor.messages import SYNTHETIC, Alert, Snapshot
from monitor.reports.debrief import figures
from monitor.reports.debrief.course import Course, Spell
from monitor.reports.debrief.outcome import at, outcome
from monitor.reports.page import Facts, Heading, Mark, Section, Table, document
from monitor.wording import percent

MAX_ALARMS = 500
MAX_TRENDS = 24
EXPLAINED_ROWS = 720
REASONS = 5
PRIORITIES = {
    "high": Mark("high", "red"),
    "medium": Mark("medium", "orange"),
    "low": Mark("low", "yellow"),
}


def report(bundle: Bundle, course: Course) -> str:
    unit = course.final.unit
    synthetic = " This is a synthetic drill." if unit.startswith(SYNTHETIC) else ""
    sections: list[Section] = [
        f"{bundle.plant.name}: {len(course.times):,} snapshots, from {at(course.times[0])} to "
        f"{at(course.times[-1])} on the recording's clock.{synthetic}",
        Facts(dict(outcome(course))),
        figures.strips(course, _lanes(course)),
        *_alarms(course),
        *_why(bundle, course),
        *_estimates(course),
        *_trends(course),
        *_instruments(course),
        f"Made by Corewatch with bundle {bundle.id}. It advises; it is no safety system.",
    ]
    return document(f"Debrief: {unit}", sections)


def _lanes(course: Course) -> dict[str, list[Spell]]:
    return course.states("overall") | course.states("safety")


def _alarms(course: Course) -> Iterator[Section]:
    yield Heading("Alarms")
    raised = {each.id: each for each in course.alerts if each.state == "raised"}
    cleared = {each.id: at(each.time) for each in course.alerts if each.state == "cleared"}
    if not raised:
        yield "No alarm was raised."
        return

    def row(alert: Alert) -> list[object]:
        cause = raised.get(alert.cause or "")
        follows = f"follows\N{NO-BREAK SPACE}{cause.subject}" if cause else ""
        role = "first out" if alert.first_out else follows
        ended = cleared.get(alert.id, "stands")
        return [at(alert.time), PRIORITIES[alert.priority], alert.message, role, ended]

    kept = sorted(raised.values(), key=lambda each: each.priority != "high")[:MAX_ALARMS]
    rows = [row(each) for each in sorted(kept, key=lambda each: each.time)]
    yield Table(["Raised", "Priority", "Alarm", "Role", "Cleared"], rows)
    if left_out := len(raised) - len(kept):
        yield f"{left_out} more are left out. `corewatch assess --format jsonl` gives them all."


def _why(bundle: Bundle, course: Course) -> Iterator[Section]:
    if not (alerts := course.diagnoses):
        return
    end = int(course.times.searchsorted(alerts[0].time, "right"))
    rows = slice(max(0, end - EXPLAINED_ROWS), end)
    history = [
        Snapshot(alerts[0].unit, time, dict(zip(course.plant.tags, values, strict=True)))
        for time, values in zip(
            course.times[rows].tolist(), course.values[rows].tolist(), strict=True
        )
    ]
    yield Heading(f"Why {alerts[0].subject}, at {at(alerts[0].time)}")
    about = {each.tag: each.description for each in course.plant.instruments}
    for part in explain(bundle, history).parts:
        if part.output == "scenario":
            yield (
                f"The instruments that did most to move the probability of {part.subject} from "
                f"{percent(part.baseline)}, with no readings, to {percent(part.value)}."
            )
            ranked = sorted(part.contributions.items(), key=lambda each: -abs(each[1]))[:REASONS]
            cells = [[tag, about.get(tag), float(share)] for tag, share in ranked]
            yield Table(["Instrument", "Description", "Contribution"], cells)


def _estimates(course: Course) -> Iterator[Section]:
    alerted = {each.subject for each in course.diagnoses}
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
        rows.append([tag, about.description, states, at(spells[0].start), at(float(total))])
    columns = ["Instrument", "Description", "State", "First at", "For in all"]
    yield Table(columns, rows) if rows else "Every instrument was good throughout."
