"""The demo: an exercise, the engine, the metrics and the board, in one process."""

import asyncio
import time
from collections import deque

from aiohttp import web
from rich.console import Console
from rich.live import Live

from corewatch import instructor, terminal
from monitor.board.api import Board
from monitor.board.archive import Archive
from monitor.board.fleet import Fleet
from monitor.board.guard import Tokens
from monitor.board.summary import overview
from monitor.history.sources import Memory
from monitor.messages import Alert, Assessment
from monitor.service.feed import Feed
from monitor.site import Site, load_site
from producers.simulation.exercise import Exercise

TICK_S = 0.1
BATCH = 2000  # snapshots a step. A machine that cannot keep up plays slower, and stays responsive
SILENT_PERIODS = 3


class Demo:
    def __init__(self, exercise: Exercise, site: Site | None = None) -> None:
        site = site or load_site(None, exercise.plant)
        self.exercise = exercise
        self._silence_s = SILENT_PERIODS * exercise.plant.period_s
        self.feed = Feed(exercise.bundle, site)
        self.fleet, self._memory = Fleet(site), Memory()
        self.board = Board(exercise.bundle, Archive(self.fleet, self._memory))
        self.pace(None, exercise.speed)

    def application(self, tokens: Tokens) -> web.Application:
        app = self.board.application(tokens)
        app.add_routes([*self.feed.metrics.routes(), *instructor.routes(self.exercise, self.pace)])
        return app

    def pace(self, paused: bool | None, speed: float | None) -> None:
        if speed is not None:
            self.exercise.set_speed(speed)
            self.fleet.set_speed(speed, self.board.clock())
        if paused is not None:
            self.exercise.paused = paused

    def step(self, seconds: float) -> list[Alert]:
        """Play so many seconds of the wall clock. A pause ages the data, but raises no alarm."""
        began, now = time.perf_counter(), self.board.clock()
        snapshots = self.exercise.advance(seconds)
        results = self.feed.push(snapshots, self.exercise.clock_s)
        for record in (*snapshots, *results):
            self.fleet.take(record, now)
        self._memory.keep("snapshots", snapshots, now)
        self._memory.keep("assessments", [e for e in results if isinstance(e, Assessment)], now)
        alerts = [each for each in results if isinstance(each, Alert)]
        for alert in alerts:
            self.board.archive.history.take(alert, now)
        if snapshots:
            self.feed.metrics.latency.observe(time.perf_counter() - began)
        return alerts

    def _longest_step_s(self) -> float:
        exercise = self.exercise
        return min(1, BATCH * exercise.plant.period_s / exercise.speed / len(exercise.parts))

    async def play(self, title: str) -> None:
        """A terminal gets a live view. A pipe or a file gets a line for each alert."""
        console, recent = Console(), deque[Alert](maxlen=6)
        if not console.is_terminal:
            print(title, flush=True)
        with Live(console=console, auto_refresh=False) as live:
            before = drawn = time.monotonic()
            while True:
                now = time.monotonic()
                alerts, before = self.step(min(now - before, self._longest_step_s())), now
                recent.extend(alerts)
                if not console.is_terminal:
                    for alert in alerts:
                        print(terminal.alert_line(alert), flush=True)
                elif now >= drawn:
                    fleet, drawn = overview(self.fleet, self.board.clock()), now + 0.5
                    live.update(terminal.view(title, fleet, recent), refresh=True)
                await asyncio.sleep(TICK_S)
