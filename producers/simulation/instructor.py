"""The routes by which the demo's page steers its exercise. docs/api.md is the reference."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from monitor.board.api import body, reply
from monitor.plant import Name
from producers.simulation.exercise import Exercise
from producers.simulation.faults import Fault


class Pace(Struct, forbid_unknown_fields=True):
    paused: bool | None = None
    speed: float | None = None


class Drill(Struct, forbid_unknown_fields=True):
    unit: Name
    scenario: str
    size: float | None = None
    delay_s: Annotated[float, Meta(ge=0, le=3600)] = 0


class Failure(Struct, forbid_unknown_fields=True):
    unit: str
    tag: str
    fault: Fault | None


class Link(Struct, forbid_unknown_fields=True):
    unit: str
    connected: bool


class Instructor:
    def __init__(self, exercise: Exercise) -> None:
        self.exercise = exercise

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/v1/exercise", self._state, name="exercise"),
            web.post("/api/v1/exercise", self._pace),
            web.post("/api/v1/exercise/drill", self._drill),
            web.post("/api/v1/exercise/fault", self._fault),
            web.post("/api/v1/exercise/feed", self._feed),
        ]

    async def _state(self, _: web.Request) -> web.Response:
        exercise = self.exercise
        units = {
            name: {"faults": track.faults, "connected": track.connected}
            for name, track in exercise.tracks.items()
        }
        pace = {"paused": exercise.paused, "speed": exercise.speed}
        return reply(pace | {"sizes": exercise.sizes, "units": units})

    async def _pace(self, request: web.Request) -> web.Response:
        pace = await body(request, Pace)
        if pace.speed is not None:
            self.exercise.set_speed(pace.speed)
        if pace.paused is not None:
            self.exercise.paused = pace.paused
        return await self._state(request)

    async def _drill(self, request: web.Request) -> web.Response:
        drill = await body(request, Drill)
        self.exercise.drill(drill.unit, drill.scenario, drill.size, drill.delay_s)
        return await self._state(request)

    async def _fault(self, request: web.Request) -> web.Response:
        failure = await body(request, Failure)
        self.exercise.fail(failure.unit, failure.tag, failure.fault)
        return await self._state(request)

    async def _feed(self, request: web.Request) -> web.Response:
        link = await body(request, Link)
        self.exercise.track(link.unit).connected = link.connected
        return await self._state(request)
