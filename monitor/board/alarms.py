"""Alarms as an operator meets them (after ISA-18.2): the engine's alerts, and what was done."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from monitor.board.actions import ActionLog
from monitor.board.runs import RunView
from monitor.board.units import Raised, UnitView
from monitor.messages import URGENCY, Action, Alert, AlertKind, Priority
from monitor.reports.wording import present_text, title
from monitor.wording import faults_of

State = Literal["unacknowledged", "acknowledged", "returned", "shelved", "over"]
STANDING: tuple[State, ...] = ("unacknowledged", "acknowledged")
_STATES: dict[tuple[bool, bool], State] = {  # (stands, acknowledged)
    (True, False): "unacknowledged",
    (True, True): "acknowledged",
    (False, False): "returned",  # it came and went unseen, so it stays on the list
    (False, True): "over",
}


class Entry(Struct):
    id: str
    unit: str
    run: str | None
    kind: AlertKind
    subject: str
    priority: Priority
    title: str
    message: str  # as it was raised
    text: str  # the same, with no figure that has since been overtaken
    time: float
    date: str | None
    raised_at: float
    first_out: bool
    cause: str | None
    disputed: bool
    state: State
    stands: bool
    acknowledged: Action | None
    shelved: Action | None


def entries(unit: UnitView, run: RunView, log: ActionLog, now: float) -> list[Entry]:
    """The alarms that stand, and the others of the run that is shown. Most pressing first."""
    found = []
    for alarm in (*unit.alarms.values(), *_expired(unit, run)):
        alert, stands = alarm.alert, unit.stands(alarm, run)
        if stands or unit.belongs(alarm, run):
            acknowledged, shelved = log.acknowledgement(alarm), log.shelf(alert, now)
            name = title(run.plant, alert)
            entry = Entry(
                **{field: getattr(alert, field) for field in _FROM_ALERT},
                title=name,
                text=present_text(name, alert, run.assessment if stands else None),
                raised_at=alarm.at,
                state="shelved" if shelved else _STATES[stands, acknowledged is not None],
                stands=stands,
                acknowledged=acknowledged,
                shelved=shelved,
            )
            found.append(entry)
    return sorted(found, key=pressing)


_FROM_ALERT = set(Entry.__struct_fields__) & set(Alert.__struct_fields__) - {"state"}


def _expired(unit: UnitView, run: RunView) -> Iterator[Raised]:
    """One stand-in for alarms whose raises Kafka no longer holds, as urgent as the plant is now."""
    if not (said := run.assessment):
        return
    if lost := [
        each for each in said.standing if each in run.inherited and each not in unit.alarms
    ]:
        named = {fault.label for fault in faults_of(said)}
        priorities = [each.priority for each in run.plant.scenarios if each.name in named]
        grave = "red" in said.safety.values() or "high" in priorities
        message = f"Older alarms stand ({len(lost)}). Kafka no longer holds their text."
        priority: Priority = "high" if grave else "medium"
        alert = Alert(
            lost[0], unit.name, run.name, said.time, "feed", "older", "raised", priority, message
        )
        yield Raised(alert, 0)


def pressing(entry: Entry) -> tuple[bool, int, bool, float]:
    return (
        entry.state not in STANDING,
        -URGENCY[entry.priority],
        entry.kind != "scenario",
        entry.time,
    )
