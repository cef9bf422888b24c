"""What people did and wrote: a log of records, and the state of the alarms that follows from it.

The engine knows nothing of these, so a replay gives the same alerts whoever was watching.
"""

from collections import OrderedDict
from collections.abc import Iterator

from monitor.board.units import Raised
from monitor.messages import URGENCY, Action, Alert, AlertKind

MAX_ACTIONS = 100_000

Point = tuple[str | None, str | None, AlertKind | None, str]  # what alarms again and again


def point(record: Action | Alert) -> Point:
    return record.unit, record.run, record.kind, record.subject


class ActionLog:
    def __init__(self) -> None:
        self._actions: OrderedDict[str, Action] = OrderedDict()
        self._acknowledgements: dict[tuple[str | None, float | None], Action] = {}
        self._shelves: dict[Point, Action] = {}

    def add(self, action: Action) -> None:
        """Adding a record again changes nothing, and nor does a second acknowledgement."""
        raised = action.alarm, action.raised_at
        if action.id in self._actions:
            return
        if action.action == "acknowledge":
            if self._acknowledgements.setdefault(raised, action) is not action:
                return
        elif action.alarm:
            self._shelves[point(action)] = action
        self._actions[action.id] = action
        if len(self._actions) > MAX_ACTIONS:
            self._drop(self._actions.popitem(last=False)[1])

    def _drop(self, action: Action) -> None:
        if action.action == "acknowledge":
            del self._acknowledgements[action.alarm, action.raised_at]
        elif self._shelves.get(point(action)) is action:
            del self._shelves[point(action)]

    def acknowledgement(self, alarm: Raised) -> Action | None:
        return self._acknowledgements.get((alarm.alert.id, alarm.at))

    def shelf(self, alert: Alert, now: float) -> Action | None:
        """The shelving that hides this alarm. It never hides one more urgent than was shelved."""
        shelf = self._shelves.get(point(alert))
        if shelf is None or shelf.until is None or now >= shelf.until:
            return None
        return shelf if URGENCY[alert.priority] <= URGENCY[shelf.priority] else None

    def __contains__(self, action: Action) -> bool:
        return action.id in self._actions

    def __iter__(self) -> Iterator[Action]:
        """Newest first."""
        return reversed(self._actions.values())
