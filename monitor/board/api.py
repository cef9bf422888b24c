"""The board's page and JSON API. docs/api.md is the reference."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

from aiohttp import web
from msgspec import Meta

from monitor.board import detail, guard
from monitor.board.archive import Archive
from monitor.board.orders import Order, records
from monitor.board.replies import body, errors_as_json, query, reply
from monitor.board.summary import Look, look, overview
from monitor.bundle import Bundle
from monitor.engine.explain import explain
from monitor.errors import InputError
from monitor.history.episodes import Period
from monitor.history.recording import as_csv
from monitor.history.retelling import Choice
from monitor.messages import Action
from monitor.reports.debrief.report import report
from monitor.reports.page import PLOTLY
from monitor.reports.thresholds import thresholds

STATIC = Path(__file__).parent / "static"
MAX_BODY = 64 * 1024
MAX_AT_WORK = 4  # explanations, debriefs and recordings
LISTED_ACTIONS = 50

Recorder = Callable[[list[Action]], Awaitable[None]]  # ConnectionError if they were not kept


class Wanted(Period):
    limit: Annotated[int, Meta(ge=0, lt=1_000_000)] = 1000


class Board:
    def __init__(
        self,
        bundle: Bundle,
        archive: Archive,
        record: Recorder | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.bundle, self.fleet, self.archive = bundle, archive.fleet, archive
        self.record, self.clock = record, clock
        self._at_work = 0

    def application(self, tokens: guard.Tokens) -> web.Application:
        app = web.Application(middlewares=[guard.guard, errors_as_json], client_max_size=MAX_BODY)
        app[guard.TOKENS] = tokens
        app.on_response_prepare.append(guard.add_headers)
        app.add_routes(
            [
                *(web.get(path, _page) for path in guard.PAGES),
                web.get("/static/plotly.js", _plotly),
                web.static("/static", STATIC),
                web.get("/api/v1/plant", self._plant),
                web.get("/api/v1/fleet", self._fleet),
                web.get("/api/v1/unit", self._detail),
                web.get("/api/v1/why", self._why),
                web.get("/api/v1/actions", self._actions),
                web.post("/api/v1/actions", self._act),
                web.get("/api/v1/history", self._history),
                web.get("/api/v1/debrief", self._debrief),
                web.get("/api/v1/recording", self._recording),
            ]
        )
        return app

    async def _plant(self, request: web.Request) -> web.Response:
        site, trainee = self.fleet.site, guard.is_trainee(request)
        return reply(
            {
                "profile": site.plant,
                "prognosis_s": site.plant.forecast.prognosis_s,
                "thresholds": thresholds(site.plant),
                "barriers": [] if trainee else site.barriers,
                "absent": site.absent,
                "bundle": self.bundle.id,
                "diagnoses": self.bundle.has("network") and not trainee,
                "exercise": "exercise" in request.app.router and not trainee,
                "trainee": trainee,
            }
        )

    async def _fleet(self, request: web.Request) -> web.Response:
        return reply(overview(self.fleet, self.clock(), guard.is_trainee(request)))

    async def _detail(self, request: web.Request) -> web.Response:
        seen, plant = self._look(request, request.query.get("name")), self.fleet.plant
        tags = dict.fromkeys(request.query.getall("tag", plant.forecast.tags))
        if strangers := [tag for tag in tags if tag not in plant.tags]:
            raise InputError(f"tag: expected one of the plant's instruments, got {strangers[0]!r}")
        run = Wanted(seen.summary.unit, seen.run.name, seen.run.again_at, limit=LISTED_ACTIONS)
        return reply(detail.detail(seen, list(tags), self._log(request, run), self.clock()))

    async def _why(self, request: web.Request) -> web.Response:
        seen = self._look(request, request.query.get("name"))
        if not (history := detail.snapshots(seen)):
            raise web.HTTPConflict(text=f"the board holds no readings of {seen.summary.unit!r}")
        async with self._working():
            tag = request.query.get("tag")
            return reply(await asyncio.to_thread(explain, self.bundle, history, tag))

    async def _actions(self, request: web.Request) -> web.Response:
        return reply(self._log(request, query(request, Wanted)))

    async def _act(self, request: web.Request) -> web.Response:
        order, trainee = await body(request, Order), guard.is_trainee(request)
        seen = None if order.unit is None else self._look(request, order.unit)
        if trainee and self.record and order.alarms and seen and not seen.summary.synthetic:
            raise web.HTTPForbidden(text="a trainee can answer only the alarms of a drill")
        actions = records(order, seen, self.clock(), trainee)
        news = [each for each in actions if each not in self.fleet.actions]
        if self.record and news:
            await self.record(news)
        for action in news:
            self.fleet.actions.add(action)
        return reply(actions)

    async def _history(self, request: web.Request) -> web.Response:
        wanted = query(request, Wanted)
        return reply(await self.archive.listing(wanted, wanted.limit))

    async def _debrief(self, request: web.Request) -> web.Response:
        async with self._working():
            course = await self.archive.retell(query(request, Choice))
            page = await asyncio.to_thread(report, self.bundle, course)
        return web.Response(text=page, content_type="text/html")

    async def _recording(self, request: web.Request) -> web.Response:
        async with self._working():
            course = await self.archive.retell(query(request, Choice))
            table = await asyncio.to_thread(as_csv, course)
        return web.Response(text=table, content_type="text/csv")

    def _look(self, request: web.Request, name: str | None) -> Look:
        if name is None:
            raise InputError("expected ?name=UNIT")
        if name not in self.fleet.units:
            raise web.HTTPNotFound(text=f"the board knows no unit {name!r}")
        return look(self.fleet, self.fleet.units[name], self.clock(), guard.is_trainee(request))

    def _log(self, request: web.Request, wanted: Wanted) -> list[Action]:
        """A trainee sees only what trainees wrote."""
        trainee = guard.is_trainee(request)
        allowed = (each for each in self.fleet.actions if each.trainee or not trainee)
        asked = (each for each in allowed if wanted.holds(each.unit, each.run, each.at, each.at))
        return list(islice(asked, wanted.limit))

    @asynccontextmanager
    async def _working(self) -> AsyncIterator[None]:
        if self._at_work >= MAX_AT_WORK:
            raise web.HTTPTooManyRequests(text="the board is busy with others like it; try again")
        self._at_work += 1
        try:
            yield
        finally:
            self._at_work -= 1


async def _page(_: web.Request) -> web.StreamResponse:
    return web.FileResponse(STATIC / "index.html")


async def _plotly(_: web.Request) -> web.StreamResponse:
    return web.FileResponse(str(PLOTLY))
