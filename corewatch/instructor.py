"""The routes by which the demo's page steers its exercise. docs/api.md is the reference."""

from collections.abc import Callable
from typing import Annotated, Any

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct
from msgspec.structs import astuple

from monitor.board.replies import body, reply
from monitor.plant import Name
from producers.simulation.exercise import Exercise
from producers.simulation.faults import Fault
from producers.simulation.script import Growth, Power, Rate, inject


class PaceOrder(Struct, forbid_unknown_fields=True):
    paused: bool | None = None
    speed: float | None = None


class UnitOrder(Struct, forbid_unknown_fields=True):
    unit: Name


class DrillOrder(UnitOrder):
    scenario: str
    size: float | None = None
    delay_s: Annotated[float, Meta(ge=0, le=3600)] = 0


class FaultOrder(UnitOrder):
    scenario: str
    size: float | None = None
    grow_s: Growth = 0


class PowerOrder(UnitOrder):
    to: Power
    per_minute: Rate = 2


class FailureOrder(UnitOrder):
    tag: str
    fault: Fault | None


class FeedOrder(UnitOrder):
    connected: bool


def routes(
    exercise: Exercise, pace: Callable[[bool | None, float | None], None]
) -> list[web.RouteDef]:
    """Each order's fields are the arguments of what carries it out."""

    async def show(_: web.Request) -> web.Response:
        return reply(_state(exercise))

    def obey(kind: type[Struct], carry_out: Callable[..., None]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            carry_out(*astuple(await body(request, kind)))
            return await show(request)

        return handle

    path = "/api/v1/exercise"
    return [
        web.get(path, show, name="exercise"),
        web.post(path, obey(PaceOrder, pace)),
        web.post(f"{path}/drill", obey(DrillOrder, exercise.drill)),
        web.post(f"{path}/add", obey(FaultOrder, exercise.add_fault)),
        web.post(f"{path}/power", obey(PowerOrder, exercise.change_power)),
        web.post(f"{path}/fault", obey(FailureOrder, exercise.fail)),
        web.post(f"{path}/feed", obey(FeedOrder, exercise.connect)),
    ]


def _state(exercise: Exercise) -> dict[str, Any]:
    return {
        "paused": exercise.paused,
        "speed": exercise.speed,
        "sizes": exercise.sizes,
        "least_power": exercise.stage.least_power if exercise.sizes else None,
        "units": {name: _unit(exercise, name) for name in exercise.parts},
    }


def _unit(exercise: Exercise, name: str) -> dict[str, Any]:
    part, now = exercise.parts[name], exercise.now_s(name)
    script = part.script
    return {
        "time": now,
        "recording": part.recording is not None,
        "faults": {s.tag: s.kind for s in script.failures if s.at_s <= now < s.until_s},
        "connected": not any(cut.at_s <= now < cut.until_s for cut in script.cuts),
        "injects": [inject(step, exercise.plant) for step in script.steps],
    }
