"""Places a unit's snapshots on a grid of ticks, one plant period apart, or sets them aside."""

import math

from msgspec import Struct

from monitor.messages import SetAside
from monitor.models.windows import WINDOW

TRUSTED_GAP = 6  # ticks. A longer step forward is believed once the next snapshot bears it out
LONGEST_GAP = 100_000  # beyond it, as when it goes back, the clock must have been set


class Clock(Struct):
    grid: float  # where the grid put the last tick
    time: float  # the timestamp of the snapshot that took it
    leap: float | None = None  # a far-off timestamp that waits to be borne out
    crowded: bool = False  # whether a snapshot came too soon since the last tick

    def advance(self, time: float, period_s: float) -> int | SetAside:
        """How many ticks the snapshot lies after the last one."""
        if time in (self.time, self.leap):
            return SetAside.REPEATED
        ticks = _ticks(time - self.grid, period_s)
        if 1 <= ticks <= TRUSTED_GAP:
            taken = self.leap is not None and self.leap > self.time  # by a wild timestamp
            self._tick(time, self.grid + ticks * period_s)
            return max(ticks - taken, 1)
        if -WINDOW <= ticks <= 0:
            self.crowded |= time > self.time
            return SetAside.TOO_FREQUENT if time > self.time else SetAside.LATE
        return self._leap(time, ticks, period_s)

    def _tick(self, time: float, grid: float) -> None:
        # Follow a clock that runs a little fast or slow, but not a feed that is always early.
        self.grid = grid if self.crowded else grid + (time - grid) / 10
        self.time, self.leap, self.crowded = time, None, False

    def _leap(self, time: float, ticks: int, period_s: float) -> int | SetAside:
        since = -1 if self.leap is None else _ticks(time - self.leap, period_s)
        if since == 0:
            return SetAside.TOO_FREQUENT
        if self.leap is not None and 1 <= since <= WINDOW:
            skipped = self.leap < self.time  # the leap back took no tick
            self._tick(time, time)
            return ticks - 1 if TRUSTED_GAP < ticks <= LONGEST_GAP else since + skipped
        self.leap = time
        return 1 if ticks > 0 else SetAside.CLOCK_JUMP


def _ticks(seconds: float, period_s: float) -> int:
    return math.floor(max(-1e9, min(seconds / period_s + 0.5, 1e9)))
