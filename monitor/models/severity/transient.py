"""What is remembered about one transient on one unit: its readings, and what they may mean."""

import math

import numpy as np
from msgspec import Struct

from monitor.compiled import compiled
from monitor.models import tuning
from monitor.models.calibration import (
    COUNT,
    DEADBAND,
    NORMAL,
    PERSISTENCE,
    VARIANCE,
    Normal,
)
from monitor.models.verdict import Finding, Verdict
from monitor.models.windows import WINDOW

LEAD_IN = np.array([WINDOW, 30, 16, 8, 4, 2, 1, 0])  # the edges of the first slices, in ticks back
EARLY_SLICES, RECENT_SLICES = 14, 5  # are never thinned out

Slices = tuple[np.ndarray, np.ndarray, np.ndarray]  # ticks, changes and noise


class Candidate(Struct, eq=False, gc=False):
    """A hypothesis: no fault, one or two, on a variant of the plant."""

    families: tuple[int, ...]
    variant: int
    parameters: list[float]  # see `network.trace`
    variances: list[float]
    score: float  # its posterior's logarithm, but for a constant


class Transient(Struct):
    opened: int  # the tick at which normal operation ceased to be the likeliest
    last_normal: int  # that of the snapshot before the first departure
    baseline: np.ndarray
    baseline_error: np.ndarray
    has_baseline: bool  # not if the unit was first seen in this state
    in_manoeuvre: bool
    ticks: np.ndarray  # see `Evidence`
    changes: np.ndarray
    noise: np.ndarray
    sliced: int  # the newest tick in a slice
    candidates: list[Candidate] = []  # best first
    foretold: np.ndarray | None = None  # the best one's levels for the newest slice
    on_course: np.ndarray | None = None  # the instruments whose newest slice the best one foretold
    verdict: Verdict | None = None
    named: Finding | None = None  # the fault that was last sure
    proven: Finding | None = None  # the fault that has earned its name for good
    rival: tuple[int, float] | None = None  # the label that it might have been, and the chance
    strayed: bool = False  # from the proven course, after which only clear growth changes the size
    least: float = math.inf  # the lowest upper bound of its size since it last grew
    grew: int | None = None  # the tick at which it did, while it may still be growing
    due: int = 0  # the next fit; a look before it only checks that the course holds
    next_scan: int = 0
    next_search: int = 0
    searches: int = 0  # in vain, one after another
    recovered: int | None = None  # the tick since which the plant has looked normal

    @classmethod
    def opening(
        cls,
        tick: int,
        elapsed: int,
        window: np.ndarray,
        table: np.ndarray,
        normal: Normal,
        in_manoeuvre: bool,
    ) -> "Transient":
        """`table` is the unit's calibration, and `window` ends with the snapshot at `tick`."""
        baseline, error = _baseline(window, table, normal.spread, not in_manoeuvre)
        error = np.hypot(error, tuning.LEARNING.wander * (normal.highs > -np.inf), dtype=np.float32)
        ticks, changes, noise = _lead_in(window, tick, baseline, table)
        if in_manoeuvre:
            noise += (tuning.RAMP_SPEED * (tick - 1 - ticks[:, None]).clip(0) * normal.steps) ** 2
        known = bool(table[COUNT].any())
        return cls(
            tick, tick - elapsed, baseline, error, known, in_manoeuvre, ticks, changes, noise, tick
        )

    @classmethod
    def resumed(
        cls, tick: int, opened: int, window: np.ndarray, table: np.ndarray, normal: Normal
    ) -> "Transient":
        """One that other models opened, of which only the window and the normal are left."""
        baseline, error = _baseline(window, table, normal.spread, False)
        ticks, changes, noise = _lead_in(window, tick, baseline, table)
        known = bool(table[COUNT].any())
        return cls(opened, opened - 1, baseline, error, known, False, ticks, changes, noise, tick)

    def extend(self, tick: int, window: np.ndarray, table: np.ndarray, news: bool) -> None:
        """Take in the rows since the last slice as one, but for the newest if it brings `news`."""
        unseen = min(tick - self.sliced, WINDOW)
        edges = np.array([unseen, 1, 0] if news and unseen > 1 else [unseen, 0])
        old, self.sliced = (self.ticks, self.changes, self.noise), tick
        self.ticks, self.changes, self.noise = _slices(
            window, tick, edges, self.baseline, table, *old
        )
        while len(self.ticks) > tuning.MOST_SLICES:
            ages = [max(each - self.opened, 0) + 1 for each in self.ticks.tolist()]
            thinned = range(EARLY_SLICES, len(ages) - RECENT_SLICES)
            crowded = min(thinned, key=lambda k: ages[k + 1] / ages[k - 1])
            self.keep(np.arange(len(ages)) != crowded)

    def keep(self, slices: np.ndarray | slice) -> None:
        self.ticks, self.changes = self.ticks[slices], self.changes[slices]
        self.noise = self.noise[slices]

    def latest(self) -> np.ndarray:
        """Each instrument's change when it was last read, so that losing a sign hides nothing."""
        return _latest(self.changes, self.noise)


@compiled
def _latest(changes: np.ndarray, noise: np.ndarray) -> np.ndarray:
    latest = changes[-1].copy()
    for k in range(len(changes)):
        for i in range(len(latest)):
            latest[i] = changes[k, i] if noise[k, i] < np.inf else latest[i]
    return latest


def _lead_in(window: np.ndarray, tick: int, baseline: np.ndarray, table: np.ndarray) -> Slices:
    return _slices(window, tick, LEAD_IN, baseline, table, np.empty(0), window[:0], window[:0])


@compiled
def _baseline(
    window: np.ndarray, table: np.ndarray, spread: np.ndarray, held: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The normal as it was before the window, which a faint fault may have touched."""
    baseline, error = table[NORMAL].copy(), spread.copy()
    for i in range(len(baseline)):
        variance, rounding = table[VARIANCE, i], table[DEADBAND, i] ** 2 / 3
        count, total = table[COUNT, i], 0.0
        for row in range(len(window) - 1):
            miss = window[row, i] - baseline[i]
            if miss**2 < 25 * (variance + rounding):
                count, total = count - 1, total + miss
        if held and count >= 5:
            baseline[i] -= total / count
            variance *= min(table[PERSISTENCE, i] / count, 1)
        if table[COUNT, i]:
            error[i] = np.sqrt(variance + rounding)
    return baseline, error


@compiled
def _slices(
    window: np.ndarray,
    tick: int,
    edges: np.ndarray,
    baseline: np.ndarray,
    table: np.ndarray,
    old_ticks: np.ndarray,
    old_changes: np.ndarray,
    old_noise: np.ndarray,
) -> Slices:
    """After the old ones, the mean of the rows between each two edges, where there are any."""
    count, made = window.shape[1], len(old_ticks)
    ticks = np.empty(made + len(edges) - 1)
    changes, noise = np.empty((len(ticks), count), "f4"), np.empty((len(ticks), count), "f4")
    for k in range(made):
        ticks[k] = old_ticks[k]
        for i in range(count):
            changes[k, i], noise[k, i] = old_changes[k, i], old_noise[k, i]
    readings, sums, squares = np.empty(count), np.empty(count), np.empty(count)
    for k in range(len(edges) - 1):
        for i in range(count):
            readings[i] = sums[i] = squares[i] = 0
        total, lags = 0, 0
        for lag in range(edges[k + 1], edges[k]):
            for i in range(count):
                change = window[-1 - lag, i] - baseline[i]
                if change == change:
                    readings[i] += 1
                    sums[i] += change
                    squares[i] += change * change
                    total, lags = total + 1, lags + lag
        for i in range(count if total else 0):
            n, variance = max(readings[i], 1), table[VARIANCE, i]
            changes[made, i] = sums[i] / n
            # The mean of a course that bends is not its middle.
            bend = max(squares[i] / n - (sums[i] / n) ** 2 - 2 * variance, 0) / 30
            variance = variance * min(table[PERSISTENCE, i] / n, 1) + table[DEADBAND, i] ** 2 / 3
            noise[made, i] = variance + bend if readings[i] else np.inf
        if total:
            ticks[made], made = tick - lags / total, made + 1
    return ticks[:made], changes[:made], noise[:made]
