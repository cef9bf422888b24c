"""The board's page and JSON API. docs/api.md is the reference."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct

from monitor.board import alarms, detail, guard
from monitor.board.actions import Action, Verb
from monitor.board.fleet import MAX_ALARMS, Fleet, Unit
from monitor.board.replies import body, errors_as_json, reply
from monitor.board.summary import overview
from monitor.board.thresholds import thresholds
from monitor.bundle import Bundle
from monitor.engine.explain import explain
from monitor.errors import InputError
from monitor.reports.page import PLOTLY

STATIC = Path(__file__).parent / "static"
MAX_BODY = 64 * 1024
MAX_SHELF_S = 12 * 3600  # one shift
MAX_EXPLAINING = 4

Recorder = Callable[[list[Action]], Awaitable[None]]  # ConnectionError if they were not kept


class Order(Struct, forbid_unknown_fields=True):
    action: Verb
    unit: str
    alarms: Annotated[list[str], Meta(min_length=1, max_length=MAX_ALARMS)]
    who: Annotated[str, Meta(pattern=r"\S", max_length=80)]
    seconds: Annotated[float, Meta(gt=0, le=MAX_SHELF_S)] | None = None
    reason: Annotated[str, Meta(max_length=200)] = ""

    def __post_init__(self) -> None:
        if (self.seconds is None) == (self.action == "shelve"):
            raise ValueError("`seconds` goes with shelve, and only with shelve")


class Board:
    def __init__(
        self,
        bundle: Bundle,
        fleet: Fleet,
        record: Recorder | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.bundle, self.fleet, self.record, self.clock = bundle, fleet, record, clock
        self._explaining = 0

    def application(self, token: str | None) -> web.Application:
        app = web.Application(
            middlewares=[guard.guard(token), errors_as_json], client_max_size=MAX_BODY
        )
        app.on_response_prepare.append(guard.add_headers)
        app.add_routes(
            [
                web.get("/", _file(STATIC / "index.html")),
                web.get("/static/plotly.js", _file(Path(str(PLOTLY)))),
                web.static("/static", STATIC),
                web.get("/api/v1/plant", self._plant),
                web.get("/api/v1/fleet", self._fleet),
                web.get("/api/v1/unit", self._detail),
                web.get("/api/v1/why", self._why),
                web.get("/api/v1/actions", self._actions),
                web.post("/api/v1/actions", self._act),
            ]
        )
        return app

    async def _plant(self, request: web.Request) -> web.Response:
        return reply(
            {
                "profile": self.fleet.plant,
                "prognosis_s": self.fleet.plant.forecast.prognosis_s,
                "thresholds": thresholds(self.fleet.plant),
                "bundle": self.bundle.id,
                "exercise": "exercise" in request.app.router,
            }
        )

    async def _fleet(self, _: web.Request) -> web.Response:
        return reply(overview(self.fleet, self.clock()))

    async def _detail(self, request: web.Request) -> web.Response:
        unit, plant = self._unit(request.query.get("name")), self.fleet.plant
        tags = dict.fromkeys(request.query.getall("tag", plant.forecast.tags))
        if strangers := [tag for tag in tags if tag not in plant.tags]:
            raise InputError(f"tag: expected one of the plant's instruments, got {strangers[0]!r}")
        return reply(detail.detail(self.fleet, unit, list(tags), self.clock()))

    async def _why(self, request: web.Request) -> web.Response:
        unit = self._unit(request.query.get("name"))
        if not (history := detail.snapshots(unit)):
            raise web.HTTPConflict(text=f"the board holds no readings of {unit.name!r}")
        if self._explaining >= MAX_EXPLAINING:
            raise web.HTTPTooManyRequests(text="other explanations are under way; try again")
        self._explaining += 1
        try:
            tag = request.query.get("tag")
            return reply(await asyncio.to_thread(explain, self.bundle, history, tag))
        finally:
            self._explaining -= 1

    async def _actions(self, request: web.Request) -> web.Response:
        limit = request.query.get("limit", "1000")
        if not (limit.isdecimal() and len(limit) <= 6):
            raise InputError(f"limit: expected a whole number under a million, got {limit!r}")
        return reply(self.fleet.actions.recent(request.query.get("unit"), int(limit)))

    async def _act(self, request: web.Request) -> web.Response:
        order = await body(request, Order)
        unit, now = self._unit(order.unit), self.clock()
        if strangers := [name for name in order.alarms if name not in unit.alarms]:
            raise web.HTTPNotFound(text=f"{unit.name!r} has no alarm {strangers[0]!r}")
        actions = [
            alarms.act(unit.alarms[name], order.action, order.who, now, order.seconds, order.reason)
            for name in dict.fromkeys(order.alarms)
        ]
        try:
            if self.record:
                await self.record(actions)
        except ConnectionError as error:
            return guard.refusal(503, f"the action was not confirmed: {error}")
        for action in actions:
            self.fleet.actions.add(action)
        return reply(actions)

    def _unit(self, name: str | None) -> Unit:
        if name is None:
            raise InputError("expected ?name=UNIT")
        if name not in self.fleet.units:
            raise web.HTTPNotFound(text=f"the board knows no unit {name!r}")
        return self.fleet.units[name]


def _file(path: Path) -> Handler:
    async def send(_: web.Request) -> web.StreamResponse:
        return web.FileResponse(path)

    return send
