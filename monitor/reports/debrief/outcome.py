"""The debrief's headline facts."""

from collections.abc import Iterator
from typing import Literal

from monitor.messages import UNKNOWN
from monitor.reports.debrief.course import Course
from monitor.reports.page import Mark
from monitor.reports.wording import describe, diagnosis
from monitor.wording import faults_of, percent, size

Colour = Literal["red", "orange", "yellow"] | None
SAFETY: dict[str, Colour] = {"red": "red", "orange": "orange", "yellow": "yellow", "unknown": None}
BARRIERS: dict[str, Colour] = {"lost": "red", "challenged": "yellow", "unknown": None}


def outcome(course: Course) -> Iterator[tuple[str, object]]:
    plant, alerts, at = course.plant, course.diagnoses, course.at
    yield "Diagnosis at the end", _verdict(course)
    first = f"{alerts[0].subject} at {at(alerts[0].time)}" if alerts else "none"
    yield "First scenario alert", first
    for label in dict.fromkeys(each.subject for each in alerts):
        if fault := course.faults.get(label):
            if fault.onset is not None:
                yield f"Estimated onset of {label}", at(fault.onset)
            if fault.severity:
                yield f"Size of {label} (90% interval)", size(fault.severity)
    for each in plant.events:
        lost = each.name in course.events
        unseen = "none in the good readings; some were lost" if lost else "not seen"
        time = course.events.get(each.name)
        yield describe(plant, each.name), unseen if time is None else f"at {at(time)}"
    if course.states("safety"):
        yield "Worst safety function", _worst(course, "safety", SAFETY) or "all green"
    if course.states("barrier"):
        yield "Worst barrier", _worst(course, "barrier", BARRIERS) or "all intact"
    yield "Instruments ever in doubt", f"{len(course.states('sensor'))} of {len(plant.tags)}"


def _verdict(course: Course) -> str:
    final = course.final
    if faults := faults_of(final):
        chances = ", ".join(f"{each.label} {percent(each.probability)}" for each in faults)
        return f"{diagnosis(course.plant, final)} ({chances})"
    if final.scenario.label != UNKNOWN:
        return describe(course.plant, final.scenario.label)
    departed = final.departure and final.departure.score > 1
    return "Not normal, and not named" if departed or final.unexplained else "Cannot be judged"


def _worst(course: Course, kind: str, worst_first: dict[str, Colour]) -> Mark | str | None:
    spells = [(s.start, name, s.state) for name, its in course.states(kind).items() for s in its]
    for status, colour in worst_first.items():
        if found := [(start, name) for start, name, state in spells if state == status]:
            start, name = min(found)
            words = f"{name} {status} at {course.at(start)}"
            return Mark(words, colour) if colour else words
    return None
