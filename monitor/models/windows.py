"""Sliding windows, and the features that the trees and the neural networks read from them.

Readings are levels (noise units), instruments lie on the last axis, and NaN is a lost reading. A
window has a row for every period, so a slow feed leaves rows empty, and a reading's place is its
age. Training and service share this code, and its layout is part of a bundle's format.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.compiled import compiled, inner

WINDOW = 50
EDGES = (0, 1, 2, 3, 5, 8, 13, 21, 34, WINDOW)  # of the blocks, counted back from the newest row
STEPS = len(EDGES) - 2
PLANES = STEPS + 4
LEVEL, FINE_LEVEL, ABSENT, LOST_SHARE = range(STEPS, PLANES)  # the planes after the changes
FRESH = 3  # an instrument with no reading in so many rows is stale


class Features(NamedTuple):
    latest: np.ndarray  # the newest level of each instrument; its usual level if none is left
    planes: np.ndarray  # for the neural networks: batch x PLANES x instruments
    means: np.ndarray  # of each block, less the usual level; NaN where stale

    @property
    def stale(self) -> np.ndarray:
        return np.isnan(self.means[:, 0])

    @property
    def table(self) -> np.ndarray:
        """For the trees: one flat row a window, with NaN where nothing is known."""
        means = self.means
        now, recent = means[:, 0], (means[:, 0] + means[:, 1] + means[:, 2]) / 3
        settled = (recent + means[:, 3] + means[:, 4]) / 3
        columns = [now, settled, now - means[:, 3], recent - means[:, 5], settled - means[:, 7]]
        return np.concatenate(columns, axis=1)


class Scaling(NamedTuple):
    centre: np.ndarray  # each instrument's usual level
    spread: np.ndarray  # how far the training runs carry it from there

    @classmethod
    def of(cls, tables: dict[str, np.ndarray]) -> "Scaling":
        return cls(tables["centre"], tables["spread"])

    def features(self, windows: np.ndarray, offsets: np.ndarray | None = None) -> Features:
        """Of each window less its unit's offsets, which is what the training plant would read."""
        tape = np.ascontiguousarray(windows, np.float32).reshape(-1, windows.shape[2])
        return self.along(tape, np.arange(WINDOW - 1, len(tape), WINDOW), offsets)

    def along(
        self, tape: np.ndarray, ends: np.ndarray, offsets: np.ndarray | None = None
    ) -> Features:
        """Of the windows of a tape whose last rows are `ends`."""
        levels = np.empty((len(ends), tape.shape[1]), np.float32)
        levels[:] = self.centre if offsets is None else self.centre + offsets
        planes, means = _pool(tape, ends, levels)
        changes = planes[:, :STEPS]
        np.arcsinh(changes, out=changes)
        changes *= 0.5
        self._put_levels(planes, levels)
        return Features(levels + self.centre, planes, means)

    def filled(self, features: Features, estimate: Callable[[np.ndarray], np.ndarray]) -> Features:
        """With estimates for the levels that have gone stale, which would else pass for usual."""
        stale = features.stale
        rows = np.flatnonzero(stale.any(axis=1))
        if not len(rows):
            return features
        latest, planes = features.latest.copy(), features.planes.copy()
        latest[rows] = np.where(stale[rows], estimate(planes[rows]) + self.centre, latest[rows])
        changed = planes[rows]
        self._put_levels(changed, latest[rows] - self.centre)
        planes[rows] = changed
        return Features(latest, planes, features.means)

    def _put_levels(self, planes: np.ndarray, level: np.ndarray) -> None:
        planes[:, LEVEL] = np.minimum(np.maximum(level / self.spread, -8), 8)
        planes[:, FINE_LEVEL] = np.arcsinh(level / 2) / 2


@compiled
def _pool(tape: np.ndarray, ends: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The planes of changes and losses, and the means. `levels` turn from usual to newest."""
    count = tape.shape[1]
    planes = np.empty((len(ends), PLANES, count), np.float32)
    means = np.empty((len(ends), STEPS + 1, count), np.float32)
    zero, one, nan = np.float32(0), np.float32(1), np.float32(np.nan)
    sums, counts = np.empty(count, np.float32), np.empty(count, np.float32)
    held, fresh = np.empty(count, np.float32), np.empty(count, np.float32)
    for row in range(len(ends)):
        mean, plane, level = means[row], planes[row], levels[row]
        for i in range(count):
            held[i], fresh[i], plane[LOST_SHARE, i] = nan, zero, one
        for block in range(STEPS, -1, -1):
            for i in range(count):
                sums[i], counts[i] = zero, zero
            for lag in range(EDGES[block], EDGES[block + 1]):
                at = ends[row] - lag
                for i in range(count):
                    present = tape[at, i] == tape[at, i]
                    sums[i] += tape[at, i] - level[i] if present else zero
                    counts[i] += one if present else zero
            recent = one if block < FRESH else zero
            for i in range(count):  # an empty block repeats the one before it
                held[i] = sums[i] / counts[i] if counts[i] > 0 else held[i]
                mean[block, i] = held[i]
                fresh[i] += recent * counts[i]
                plane[LOST_SHARE, i] -= counts[i] / np.float32(WINDOW)
        for i in range(count):
            level[i] = held[i] if held[i] == held[i] else zero
            plane[ABSENT, i] = one - counts[i]
        for block in range(STEPS + 1):
            for i in range(count if block else 0):
                change = mean[block, i] - level[i]
                plane[STEPS - block, i] = change if change == change else zero
            for i in range(count):
                mean[block, i] = mean[block, i] if fresh[i] > 0 else nan
    return planes, means


@inner
def slide(window: np.ndarray, levels: np.ndarray, elapsed: int) -> None:
    """Append a row, after an empty one for every period that was skipped."""
    kept = max(WINDOW - elapsed, 0)
    for row in range(kept):
        older, newer = window[row], window[row + elapsed]
        for i in range(len(levels)):
            older[i] = newer[i]
    for row in range(kept, WINDOW):
        window[row] = np.nan
    for i in range(len(levels)):
        window[-1, i] = levels[i]


@compiled
def slide_all(windows: np.ndarray, levels: np.ndarray, elapsed: np.ndarray) -> None:
    for unit in range(len(levels)):
        slide(windows[unit], levels[unit], elapsed[unit])
