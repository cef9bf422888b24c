"""The debrief's headline facts."""

from collections.abc import Iterator

from monitor.board.wording import describe
from monitor.messages import NORMAL, UNKNOWN, SafetyStatus
from monitor.reports.debrief.course import Course
from monitor.reports.page import Mark
from monitor.wording import percent

WORST_FIRST: tuple[SafetyStatus, ...] = ("red", "orange", "yellow", "unknown")


def at(time: float) -> str:
    return f"{round(time, 3):,.12g}\N{NO-BREAK SPACE}s"


def outcome(course: Course) -> Iterator[tuple[str, object]]:
    plant, alerts, scenario = course.plant, course.diagnoses, course.final.scenario
    yield "Diagnosis at the end", _verdict(course, scenario.label, scenario.probability)
    first = f"{alerts[0].subject} at {at(alerts[0].time)}" if alerts else "none"
    yield "First scenario alert", first
    if alerts and (last := course.diagnosed):
        if last.scenario.onset is not None:
            yield "Estimated onset", at(last.scenario.onset)
        if severity := last.severity:
            size = severity.physical or severity
            unit = severity.physical.unit if severity.physical else "points"
            words = f"{size.mean:.3g} {unit} ({size.low:.3g} to {size.high:.3g})"
            yield f"Size of {last.scenario.label} (90% interval)", words
    events = course.events()
    for each in plant.events:
        unseen = "none in the good readings; some were lost" if each.name in events else "not seen"
        time = events.get(each.name)
        yield describe(plant, each.name), unseen if time is None else f"at {at(time)}"
    if plant.safety_functions:
        yield "Worst safety function", _worst_function(course)
    yield "Instruments ever in doubt", f"{len(course.states('sensor'))} of {len(plant.tags)}"


def _verdict(course: Course, label: str, probability: float) -> str:
    if label == UNKNOWN:
        return "Cannot be judged"
    words = describe(course.plant, label)
    return words if label == NORMAL else f"{words} ({label}, {percent(probability)})"


def _worst_function(course: Course) -> Mark | str:
    spells = [
        (s.start, name, s.state) for name, all_ in course.states("safety").items() for s in all_
    ]
    for status in WORST_FIRST:
        if found := [(start, name) for start, name, state in spells if state == status]:
            start, name = min(found)
            words = f"{name} {status} at {at(start)}"
            return words if status in ("unknown", "green") else Mark(words, status)
    return "all green"
