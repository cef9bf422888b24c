"""Sliding windows, and the features that every model reads from them, in training as in service.

Readings are levels (noise units), instruments lie on the last axis, and NaN is a lost reading.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

WINDOW = 50
_OFFSETS = np.arange(1 - WINDOW, 1)


class Pooling:
    """Averages a window over blocks of ticks, newest first. `edges` count back from its end."""

    def __init__(self, *edges: int) -> None:
        lag = np.arange(WINDOW)[::-1]
        self.blocks = np.array([(a <= lag) & (lag < b) for a, b in pairwise(edges)], np.float32)
        self.lengths = np.diff(edges)
        self.lags = self.blocks @ lag / self.lengths

    def __call__(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each block's mean, and the number of readings behind it."""
        counts = self.blocks @ (windows == windows).astype(np.float32)
        with np.errstate(invalid="ignore"):
            return self.blocks @ _or_zero(windows) / counts, counts


_POOLING = Pooling(0, 1, 2, 3, 5, 8, 13, 21, 34, 50)
STEPS = len(_POOLING.lags) - 1
PLANES = STEPS + 4


def windows_at(tape: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The windows of a tape whose last rows are `ends`."""
    return tape.take(ends[:, None] + _OFFSETS, axis=0)


class Features(NamedTuple):
    latest: np.ndarray  # the newest level of each instrument; its usual level if none is left
    planes: np.ndarray  # for the neural networks: batch x PLANES x instruments
    table: np.ndarray  # for the trees: one flat row a window, with NaN where nothing is known

    @property
    def stale(self) -> np.ndarray:
        """The instruments without a reading in the last three snapshots."""
        return np.isnan(self.table[:, : self.latest.shape[1]])


class Scaling(NamedTuple):
    centre: np.ndarray  # each instrument's usual level
    spread: np.ndarray  # how far the training runs carry it from there

    def features(self, windows: np.ndarray) -> Features:
        means, counts = _POOLING(windows)
        means -= self.centre
        empty = counts == 0
        if empty.any():
            for step in range(STEPS - 1, -1, -1):  # an empty block repeats the one before it
                np.copyto(means[:, step], means[:, step + 1], where=empty[:, step])
        level = _or_zero(means[:, 0])
        changes = means[:, :0:-1] - level[:, None]  # oldest first

        planes = np.empty((len(windows), PLANES, windows.shape[2]), np.float32)
        planes[:, :STEPS] = np.arcsinh(_or_zero(changes)) / 2
        self._put_levels(planes, level)
        planes[:, STEPS + 2] = empty[:, 0]
        planes[:, STEPS + 3] = 1 - counts.sum(axis=1) / WINDOW
        np.copyto(means, np.nan, where=empty[:, :3].all(axis=1, keepdims=True))  # gone stale
        return Features(level + self.centre, planes, _table(means))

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
        return Features(latest, planes, features.table)

    def _put_levels(self, planes: np.ndarray, level: np.ndarray) -> None:
        planes[:, STEPS] = np.clip(level / self.spread, -8, 8)
        planes[:, STEPS + 1] = np.arcsinh(level / 2) / 2


def _or_zero(levels: np.ndarray) -> np.ndarray:
    """Zero for NaN. Clearing the bits is several times quicker than `np.where`."""
    return (levels.view(np.int32) * (levels == levels)).view(np.float32)


def _table(means: np.ndarray) -> np.ndarray:
    now, recent = means[:, 0], (means[:, 0] + means[:, 1] + means[:, 2]) / 3
    settled = (recent + means[:, 3] + means[:, 4]) / 3
    columns = [now, settled, now - means[:, 3], recent - means[:, 5], settled - means[:, 7]]
    return np.concatenate(columns, axis=1)
