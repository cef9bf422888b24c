"""One unit's runs: which of them a snapshot belongs to, and where on that run's clock it falls.

Runs that send at once are all live, so a stray snapshot displaces nothing. A run is over when it
says so, or when the others have gone on without it for as long as any feed may pause. One that is
over is remembered, so that its resends are set aside, and it is live again if it sends news.
"""

import math
from zlib import crc32

import numpy as np
from msgspec import Struct, field

from monitor.engine.clock import Clock
from monitor.engine.readings import Readings, layout_of
from monitor.messages import MAX_TIME_S, SetAside, Snapshot
from monitor.pace import Pace
from monitor.plant import Plant

MOST_LIVE, MOST_OVER = 3, 2
RIVALRY = 2  # turns that displaced runs must take, for them to be sending at once


class Run(Struct, gc=False, eq=False):
    name: str | None
    first: float  # the time of its first snapshot
    clock: Clock
    readings: Readings = field(default_factory=Readings)
    tick: int = 0
    unheard_s: float = 0  # for how long other runs have sent since it did


class Placed(Struct, gc=False):
    """A snapshot that is to be assessed."""

    run: Run
    row: bytes
    elapsed: int  # ticks since the run's last
    begins: bool
    frozen: bool
    replaced: tuple[Run, ...] = ()  # the runs that it puts an end to

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self.row)


class Runs:
    def __init__(self, plant: Plant, hold_s: float) -> None:
        self.live: list[Run] = []  # the one last heard comes last
        self.over: list[Run] = []
        self.turns = 0
        self._layout, self._period_s, self._hold_s = layout_of(plant.tags), plant.period_s, hold_s
        self._pause_s = Pace(plant.period_s).limit_s

    @property
    def ended(self) -> bool:
        return not self.live

    @property
    def has_rivals(self) -> bool:
        return self.turns >= RIVALRY

    def admit(self, snapshot: Snapshot) -> Placed | SetAside:
        time = snapshot.time
        if not abs(time) <= MAX_TIME_S:
            return SetAside.NOT_SECONDS if math.isfinite(time) else SetAside.CLOCK_JUMP
        row = self._layout.pack(snapshot.values)
        mark = (crc32(row) + hash(time)) % 255 + 1
        result: Placed | SetAside
        if run := _named(self.live, snapshot.run):
            before = run.clock.time
            elapsed = run.clock.advance(time, mark, self._period_s)
            if isinstance(elapsed, SetAside):
                result = self._set_aside(run, snapshot, elapsed)
            else:
                run.tick += elapsed
                result = self._place(run, snapshot, row, elapsed, before)
        elif self._is_resent(snapshot, mark):
            return SetAside.FORMER_RUN
        else:
            run = self._begin(snapshot, mark)
            result = self._place(run, snapshot, row, 1, time)
        if len(self.live) > 1 and isinstance(result, Placed):
            result.replaced = self._take_turn(result, snapshot, mark)
        if snapshot.last:
            self._close(run)
        return result

    def _set_aside(self, run: Run, snapshot: Snapshot, reason: SetAside) -> SetAside:
        if reason is SetAside.MERGED and len(snapshot.values) >= len(self._layout.tags):
            return SetAside.REPEATED  # it can only contradict the one before
        if reason.harmless or (snapshot.changes and reason is not SetAside.REPEATED):
            run.readings.keep(snapshot)
        return reason

    def _place(
        self, run: Run, snapshot: Snapshot, row: bytes, elapsed: int, before: float
    ) -> Placed:
        readings, values, step_s = run.readings, snapshot.values, elapsed * self._period_s
        if readings.kept:
            values = readings.with_kept(snapshot, before, self._pause_s)
        if snapshot.changes:
            values = readings.with_unchanged(values, self._layout, step_s, self._hold_s)
        elif readings.ages_s:
            readings.ages_s = {}
        if values is not snapshot.values:
            row = self._layout.pack(values)
        still = row == readings.row and row != self._layout.lost and not snapshot.recorded
        readings.row, readings.still_s = row, readings.still_s + step_s if still else 0
        return Placed(run, row, elapsed, run.tick == 0, still and readings.frozen)

    def _is_resent(self, snapshot: Snapshot, mark: int) -> bool:
        """Of a run that is over. On a unit that is free, it can be played again from its start."""
        run = _named(self.over, snapshot.run)
        if run is None or (snapshot.time <= run.first and not self.live):
            return False
        if snapshot.run is None:  # with no name to go by, it may as well begin the next run
            return run.clock.has_seen(snapshot.time, mark, self._period_s)
        return isinstance(run.clock.advance(snapshot.time, mark, self._period_s), SetAside)

    def _begin(self, snapshot: Snapshot, mark: int) -> Run:
        time, others = snapshot.time, [each for each in self.over if each.name != snapshot.run]
        if self.live and len(others) < len(self.over):
            self.turns = RIVALRY
        run = Run(snapshot.run, time, Clock(time, time, time))
        run.clock.tick(time, time, mark, self._period_s)
        self.over = others
        self.live.append(run)
        return run

    def _take_turn(self, placed: Placed, snapshot: Snapshot, mark: int) -> tuple[Run, ...]:
        run, period_s = placed.run, self._period_s
        self.turns += run is not self.live[-1]
        others = [each for each in self.live if each is not run]
        self.live, run.unheard_s = [*others, run], 0
        replaced = []
        for other in others:
            other.unheard_s += min(placed.elapsed * period_s, self._pause_s / 3)
            # A gateway that restarts under a new name may first send again what the old one did.
            retells = other.clock.has_seen(snapshot.time, mark, period_s) and not snapshot.last
            if other.unheard_s > self._pause_s and not retells:
                replaced.append(other)
        if len(self.live) > MOST_LIVE and not replaced:
            replaced, self.turns = [min(others, key=lambda each: each.tick)], RIVALRY
        for other in replaced:
            self._close(other)
        return tuple(replaced)

    def _close(self, run: Run) -> None:
        self.live.remove(run)
        run.readings = Readings()
        self.over = [*self.over, run][-MOST_OVER:]
        if len(self.live) < 2:
            self.turns = 0


def _named(runs: list[Run], name: str | None) -> Run | None:
    """A snapshot that names no run goes on with the latest."""
    for run in reversed(runs):
        if name is None or name == run.name:
            return run
    return None
