"""Places a run's snapshots on a grid of ticks, one plant period apart, or sets them aside.

A time that steps back is a resend if the clock has seen that snapshot, which it knows by a mark
of one byte a tick. If it has not, and the next times follow on, the clock was set back. That
could also be a backlog of old readings, so the clock is `behind` until it has caught up.
"""

import math

from msgspec import Struct, field

from monitor.messages import SetAside

REMEMBERED = 1024  # ticks
TRUSTED_GAP_S, TRUSTED_GAP = 600, 50  # a step beyond both waits for the next snapshot's word
LONGEST_GAP = 100_000  # ticks; beyond it, the clock must have been set
STEP_BACK = 2  # ticks for which earlier times must run on; fewer are only out of order
OLDEST_BACKLOG_S = 86_400


class Clock(Struct, gc=False):
    grid: float  # where the grid put the last tick
    time: float  # the timestamp of the snapshot that took it
    newest: float  # the latest that `time` has been
    leap: float | None = None  # a far-off timestamp that waits to be borne out
    early: float | None = None  # the latest snapshot that came too soon for the next tick
    marks: bytearray = field(default_factory=lambda: bytearray(REMEMBERED))

    def advance(self, time: float, mark: int, period_s: float) -> int | SetAside:
        """How many ticks the snapshot lies after the last one. `mark` is from 1 to 255."""
        ticks = _ticks(time - self.grid, period_s)
        if time > self.time and _is_trusted(ticks, period_s):
            step_s = time - (self.time if self.early is None else self.early)
            # On a fast feed, the next one may still come by the time that the tick is due.
            if ticks < 1 or time + 0.9 * abs(step_s) < self.grid + period_s:
                self.early = time
                return SetAside.TOO_FREQUENT
            grid = self.grid + ticks * period_s
            if self.leapt:  # a wild timestamp took a tick
                ticks = max(ticks - 1, 1)
            if self.early is None:  # follow a clock that runs a little fast or slow
                grid += (time - grid) / 10
            self.tick(time, grid, mark, period_s)
            return ticks
        if self.has_seen(time, mark, period_s):
            self.leap = self.leap if self.leapt else None
            return SetAside.REPEATED
        if time in (self.time, self.leap):
            return SetAside.MERGED
        return self._leap(time, ticks, mark, period_s)

    def tick(self, time: float, grid: float, mark: int, period_s: float) -> None:
        self.grid, self.time, self.leap, self.early = grid, time, None, None
        if not 0 < self.newest - time < OLDEST_BACKLOG_S:
            self.newest = time
        self.marks[_ticks(time, period_s) % REMEMBERED] = mark

    def has_seen(self, time: float, mark: int, period_s: float) -> bool:
        return time <= self.newest and self.marks[_ticks(time, period_s) % REMEMBERED] == mark

    @property
    def behind(self) -> bool:
        return self.time < self.newest

    @property
    def leapt(self) -> bool:
        """Whether the last tick went to a time far ahead, which may be wild or follow an outage."""
        return self.leap is not None and self.leap > self.time

    def _leap(self, time: float, ticks: int, mark: int, period_s: float) -> int | SetAside:
        forward = time > self.time
        since = -1 if self.leap is None else _ticks(time - self.leap, period_s)
        if forward != self.leapt or since < 0 or not _is_trusted(since, period_s):
            self.leap = time
            if forward:
                return 1
        elif since >= (1 if forward else STEP_BACK):
            self.tick(time, time, mark, period_s)
            return ticks - 1 if forward and ticks <= LONGEST_GAP else since + (not forward)
        elif forward:
            return SetAside.TOO_FREQUENT
        return SetAside.LATE if _is_trusted(-ticks, period_s) else SetAside.CLOCK_JUMP


def _ticks(seconds: float, period_s: float) -> int:
    return math.floor(seconds / period_s + 0.5)


def _is_trusted(ticks: int, period_s: float) -> bool:
    return ticks <= TRUSTED_GAP or ticks * period_s <= TRUSTED_GAP_S
