"""The truth of an exercise, the monitor and the crew, side by side on the plant's clock."""

from collections.abc import Iterator, Sequence

from monitor.messages import NORMAL, Action, Alert, Inject
from monitor.reports.debrief.course import Course, Spell
from monitor.reports.page import Heading, Mark, Section, Table
from monitor.reports.wording import deed, title
from monitor.wording import duration

MAX_LINES = 500
SHOWN_BY = {"fault": ("scenario", "prognosis", "safety-function"), "failure": ("sensor",)}


def lanes(course: Course) -> dict[str, list[Spell]]:
    """Which faults there truly were at each moment, and what the crew had last said."""
    if not course.injects:
        return {}
    truth = [(float(course.times[0]), NORMAL)]
    truth += [(each.time, " + ".join(_present(course, each.time))) for each in _faults(course)]
    crew = [(each.time or 0, each.subject) for each in _diagnoses(course)]
    return {"truth": _spells(course, truth), "crew": _spells(course, crew)}


def _spells(course: Course, changes: list[tuple[float, str]]) -> list[Spell]:
    ends = [*(time - course.step_s for time, _ in changes[1:]), float(course.times[-1])]
    return [Spell(state, start, end) for (start, state), end in zip(changes, ends, strict=False)]


def _faults(course: Course) -> list[Inject]:
    return [each for each in course.injects if each.kind == "fault"]


def _present(course: Course, time: float) -> list[str]:
    return [each.subject for each in _faults(course) if each.time <= time] or [NORMAL]


def _diagnoses(course: Course) -> list[Action]:
    return [each for each in course.actions if each.action == "diagnose"]


def responses(course: Course) -> Iterator[Section]:
    if course.injects:
        yield Heading("The exercise")
        yield "What was done to the plant, and how long each response took on the plant's clock."
        columns = [
            "At",
            "Truth",
            "First alarm",
            "Acknowledged",
            "Monitor named it",
            "Crew named it",
        ]
        yield Table(columns, [_response(course, each) for each in course.injects])


def _response(course: Course, inject: Inject) -> list[object]:
    def after(records: Sequence[Alert | Action], otherwise: object) -> object:
        for each in records:
            if each.time is not None and each.time >= inject.time:
                who = f" ({each.who})" if isinstance(each, Action) else ""
                return f"after {duration(each.time - inject.time)}{who}"
        return otherwise

    row: list[object] = [course.at(inject.time), inject.text]
    if inject.kind not in SHOWN_BY:
        return [*row, None, None, None, None]
    alarms = [
        each
        for each in course.alerts
        if each.kind in SHOWN_BY[inject.kind] and each.time >= inject.time
        if inject.kind == "fault" or each.subject == inject.subject
    ]
    ids = {each.id for each in alarms}
    answers = [e for e in course.actions if e.action == "acknowledge" and e.alarm in ids]
    row += [after(alarms, "none"), after(answers, "no" if alarms else None)]
    if inject.kind != "fault":
        return [*row, None, None]
    monitor = [each for each in course.diagnoses if each.subject == inject.subject]
    crew = [each for each in _diagnoses(course) if each.subject == inject.subject]
    return [*row, after(monitor, Mark("no", "yellow")), after(crew, Mark("no", "yellow"))]


def log(course: Course) -> Iterator[Section]:
    """In an exercise, each of the three has a column."""
    lines = [(each.time or 0, 2, _doing(course, each)) for each in course.actions]
    if course.injects:
        lines += [(each.time, 0, each.text) for each in course.injects]
        lines += [(each.time, 1, title(course.plant, each)) for each in course.alerts]
    if not lines:
        return
    columns = {0: "Truth", 1: "Monitor", 2: "Crew"} if course.injects else {2: "Who did what"}
    rows = [
        [course.at(time), *(text if column == whose else "" for column in columns)]
        for time, whose, text in sorted(lines, key=lambda line: line[:2])[:MAX_LINES]
    ]
    yield Heading("Log")
    yield Table(["At", *columns.values()], rows)
    if left_out := len(lines) - len(rows):
        yield f"{left_out} later lines are left out."


def _doing(course: Course, action: Action) -> str:
    if action.action != "diagnose" or not course.injects:
        return deed(action)
    right = action.subject in _present(course, action.time or 0)
    return f"{deed(action)} ({'right' if right else 'wrong'})"
