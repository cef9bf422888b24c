"""What operators did about alarms: a log of records, and the state that follows from it.

The engine knows nothing of these, so a replay gives the same alerts whoever was watching.
"""

from collections import OrderedDict
from itertools import islice
from typing import Literal

from msgspec import Struct

from monitor.messages import URGENCY, Alert, AlertKind, Priority

MAX_ACTIONS = 100_000

Verb = Literal["acknowledge", "shelve", "unshelve"]
Point = tuple[str, str | None, AlertKind, str]  # what alarms again and again: it has one shelf


class Action(Struct, frozen=True):
    id: str
    action: Verb
    who: str
    at: float  # seconds since 1970, as are `raised_at` and `until`
    unit: str
    run: str | None
    kind: AlertKind
    subject: str
    priority: Priority
    alarm: str
    raised_at: float  # a second replay repeats an alarm's id, and must be acknowledged anew
    until: float | None = None
    reason: str = ""
    format: Literal[1] = 1


def point(record: Action | Alert) -> Point:
    return record.unit, record.run, record.kind, record.subject


class ActionLog:
    def __init__(self) -> None:
        self._actions: OrderedDict[str, Action] = OrderedDict()
        self._acknowledgements: dict[tuple[str, float], Action] = {}
        self._shelves: dict[Point, Action] = {}

    def add(self, action: Action) -> None:
        """Adding a record again changes nothing."""
        if action.id in self._actions:
            return
        self._actions[action.id] = action
        if action.action == "acknowledge":
            self._acknowledgements.setdefault((action.alarm, action.raised_at), action)
        else:
            self._shelves[point(action)] = action
        if len(self._actions) > MAX_ACTIONS:
            self._drop(self._actions.popitem(last=False)[1])

    def _drop(self, action: Action) -> None:
        if self._acknowledgements.get((action.alarm, action.raised_at)) is action:
            del self._acknowledgements[action.alarm, action.raised_at]
        if self._shelves.get(point(action)) is action:
            del self._shelves[point(action)]

    def acknowledgement(self, alert: Alert, raised_at: float) -> Action | None:
        return self._acknowledgements.get((alert.id, raised_at))

    def shelf(self, alert: Alert, now: float) -> Action | None:
        """The shelving that hides this alarm. It never hides one more urgent than was shelved."""
        shelf = self._shelves.get(point(alert))
        if shelf is None or shelf.until is None or now >= shelf.until:
            return None
        return shelf if URGENCY[alert.priority] <= URGENCY[shelf.priority] else None

    def recent(self, unit: str | None, limit: int) -> list[Action]:
        """Newest first."""
        actions = reversed(self._actions.values())
        return list(islice((each for each in actions if unit in (None, each.unit)), limit))
