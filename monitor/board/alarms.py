"""Alarms as an operator meets them (after ISA-18.2): the engine's alerts, and what was done."""

from typing import Literal
from uuid import uuid4

from msgspec import Struct

from monitor.board.actions import Action, ActionLog, Verb
from monitor.board.fleet import Alarm, Unit
from monitor.messages import URGENCY, AlertKind, Priority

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
    kind: AlertKind
    subject: str
    priority: Priority
    message: str
    time: float
    first_out: bool
    cause: str | None
    state: State
    stands: bool
    acknowledged: Action | None
    shelved: Action | None


def entries(unit: Unit, log: ActionLog, now: float) -> list[Entry]:
    """The alarms of the unit's present run, most pressing first."""
    present = (each for each in unit.alarms.values() if each.alert.run == unit.alarms_run)
    return sorted((_entry(unit, each, log, now) for each in present), key=pressing)


def _entry(unit: Unit, alarm: Alarm, log: ActionLog, now: float) -> Entry:
    alert, stands = alarm.alert, unit.stands(alarm)
    acknowledged, shelved = log.acknowledgement(alert, alarm.raised_at), log.shelf(alert, now)
    return Entry(
        id=alert.id,
        unit=alert.unit,
        kind=alert.kind,
        subject=alert.subject,
        priority=alert.priority,
        message=alert.message,
        time=alert.time,
        first_out=alert.first_out,
        cause=alert.cause,
        state="shelved" if shelved else _STATES[stands, acknowledged is not None],
        stands=stands,
        acknowledged=acknowledged,
        shelved=shelved,
    )


def pressing(entry: Entry) -> tuple[bool, int, bool, float]:
    return (
        entry.state not in STANDING,
        -URGENCY[entry.priority],
        entry.kind != "scenario",
        entry.time,
    )


def act(
    alarm: Alarm, verb: Verb, who: str, now: float, for_s: float | None, reason: str = ""
) -> Action:
    alert = alarm.alert
    return Action(
        id=uuid4().hex,
        action=verb,
        who=who,
        at=now,
        unit=alert.unit,
        run=alert.run,
        kind=alert.kind,
        subject=alert.subject,
        priority=alert.priority,
        alarm=alert.id,
        raised_at=alarm.raised_at,
        until=None if for_s is None else now + for_s,
        reason=reason,
    )
