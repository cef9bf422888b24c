"""What a person asks the board to log, and the records that come of it."""

from typing import Annotated, Any
from uuid import uuid4

from aiohttp import web
from msgspec import UNSET, Meta, Struct, UnsetType

from monitor.board.summary import Look
from monitor.board.units import MAX_ALARMS
from monitor.errors import InputError
from monitor.messages import UNKNOWN, Action, Verb
from monitor.reports.wording import describe

MAX_SHELF_S = 12 * 3600  # one shift
MAX_TEXT = 2000

NEEDS: dict[Verb, set[str]] = {
    "acknowledge": {"unit", "alarms"},
    "shelve": {"unit", "alarms", "seconds"},
    "unshelve": {"unit", "alarms"},
    "note": {"reason"},
    "diagnose": {"unit", "scenario"},
}


class Order(Struct, forbid_unknown_fields=True):
    action: Verb
    who: Annotated[str, Meta(pattern=r"\S", max_length=80)]
    unit: str | None = None
    run: str | UnsetType | None = UNSET  # if given, it must be the unit's present one
    alarms: Annotated[list[str], Meta(max_length=MAX_ALARMS)] = []
    seconds: Annotated[float, Meta(gt=0, le=MAX_SHELF_S)] | None = None
    scenario: str | None = None
    reason: Annotated[str, Meta(max_length=MAX_TEXT)] = ""
    id: Annotated[str, Meta(pattern=r"^[\w-]{8,64}$")] | None = (
        None  # a retry then logs nothing new
    )

    def __post_init__(self) -> None:
        self.reason = self.reason.strip()
        for name in ("unit", "reason", "alarms", "seconds", "scenario"):
            given, needed = bool(getattr(self, name)), name in NEEDS[self.action]
            if needed and not given:
                raise ValueError(f"{self.action} needs `{name}`")
            if given and not needed and name not in ("unit", "reason"):
                raise ValueError(f"`{name}` does not go with {self.action}")


def records(order: Order, seen: Look | None, now: float, trainee: bool) -> list[Action]:
    """An alarm that is already acknowledged gives the record that it has."""
    name = order.id or uuid4().hex
    if seen and order.run not in (UNSET, seen.run.name):
        raise web.HTTPConflict(text=f"{order.unit!r} has begun another run, so nothing was logged")

    def record(number: int = 0, **fields: Any) -> Action:
        common: dict[str, Any] = {"unit": order.unit, "reason": order.reason, "trainee": trainee}
        if seen:
            common |= {"run": seen.run.name, "time": seen.run.time}
        return Action(f"{name}-{number}", order.action, order.who, now, **common | fields)

    if order.action == "note" or seen is None:
        return [record()]
    if order.scenario:
        if order.scenario not in (known := [*seen.run.plant.labels, UNKNOWN]):
            raise InputError(
                f"scenario: expected one of {', '.join(known)}, got {order.scenario!r}"
            )
        return [record(subject=order.scenario, title=describe(seen.run.plant, order.scenario))]
    listed, made = {entry.id: entry for entry in seen.alarms}, []
    for number, alarm in enumerate(dict.fromkeys(order.alarms)):
        if (entry := listed.get(alarm)) is None:
            raise web.HTTPNotFound(text=f"the present run of {order.unit!r} has no alarm {alarm!r}")
        about = {
            f: getattr(entry, f)
            for f in ("run", "kind", "subject", "priority", "raised_at", "title")
        }
        until = order.seconds and now + order.seconds
        done = entry.acknowledged if order.action == "acknowledge" else None
        made.append(done or record(number, alarm=alarm, until=until, **about))
    return made
