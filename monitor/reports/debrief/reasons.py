"""Why the monitor said what it said: each diagnosis against its rival, or else the departure."""

from collections.abc import Iterator

from monitor.bundle import Bundle
from monitor.engine.explain import Contrast, explain
from monitor.messages import UNKNOWN, Alert, Snapshot
from monitor.reports.debrief.course import Course
from monitor.reports.page import Heading, Section, Table
from monitor.reports.wording import instrument_name
from monitor.wording import odds

EXPLAINED_ROWS = 720
MAX_EXPLAINED = 3
REASONS = 5


def reasons(bundle: Bundle, course: Course) -> Iterator[Section]:
    firsts: dict[str, Alert] = {}
    for alert in course.diagnoses:
        firsts.setdefault(alert.subject, alert)
    if firsts.pop(UNKNOWN, None):
        yield from _departure(course)
    told = set()
    for alert in list(firsts.values())[:MAX_EXPLAINED] if bundle.has("network") else ():
        contrast = explain(bundle, _until(course, alert)).contrast
        if contrast and (contrast.label, contrast.rival) not in told:
            told.add((contrast.label, contrast.rival))
            yield from _contrast(course, contrast, alert.time)


def _until(course: Course, alert: Alert) -> list[Snapshot]:
    end = int(course.times.searchsorted(alert.time, "right"))
    rows, tags = slice(max(0, end - EXPLAINED_ROWS), end), course.plant.tags
    pairs = zip(course.times[rows].tolist(), course.values[rows].tolist(), strict=True)
    return [
        Snapshot(alert.unit, time, dict(zip(tags, values, strict=True)), recorded=True)
        for time, values in pairs
    ]


def _contrast(course: Course, contrast: Contrast, time: float) -> Iterator[Section]:
    label, rival = contrast.label, contrast.rival
    yield Heading(f"Why {label}, and not {rival}, at {course.at(time)}")
    yield f"The odds were {odds(contrast.log_odds)}. These instruments did most to set them."
    rows = [
        [*_about(course, e.tag), e.reading, e.expected, e.rival_expected, odds(e.log_odds)]
        for e in contrast.instruments[:REASONS]
    ]
    expected = [f"{label} expects", f"{rival} expects"]
    yield Table(["Instrument", "Unit", "Read", *expected, "Its odds so far"], rows)


def _departure(course: Course) -> Iterator[Section]:
    if not (said := course.departed) or not said.departure or not said.departure.expected:
        return
    read = course.values[min(int(course.times.searchsorted(said.time)), len(course.times) - 1)]
    yield Heading(f"What left normal operation, at {course.at(said.time)}")
    rows = [
        [*_about(course, tag), float(read[course.plant.tags.index(tag)]), expected]
        for tag, expected in said.departure.expected.items()
        if tag in course.plant.tags
    ]
    yield Table(["Instrument", "Unit", "Read", "Expected"], rows)


def _about(course: Course, tag: str) -> tuple[str, str]:
    instrument = course.plant.instruments[course.plant.tags.index(tag)]
    return instrument_name(instrument), instrument.unit
