"""A bounded history of rows, each stamped with the plant's clock and with ours."""

import numpy as np
from numpy.typing import ArrayLike

HUGE = 1e30  # out of any instrument's range, and within float32's


class Rows:
    def __init__(self, width: int, capacity: int) -> None:
        self._capacity = capacity
        self._rows = np.zeros(0, [("time", "f8"), ("heard", "f8"), ("values", "f4", (width,))])
        self._count = 0

    def append(self, time: float, heard: float, values: ArrayLike) -> None:
        """None is kept as NaN. Past the capacity, the oldest row gives way."""
        if self._count == len(self._rows) < self._capacity:
            self._rows = np.resize(self._rows, min(2 * self._count + 8, self._capacity))
        row = np.array(values, dtype=float).clip(-HUGE, HUGE)
        self._rows[self._count % self._capacity] = time, heard, row
        self._count += 1

    def clear(self) -> None:
        self._count = 0

    @property
    def latest(self) -> np.void | None:
        """The row that came last."""
        return self._rows[(self._count - 1) % self._capacity] if self._count else None

    @property
    def rows(self) -> np.ndarray:
        """In no particular order."""
        return self._rows[: self._count]

    def between(self, start: float, end: float) -> np.ndarray:
        """The rows from `start` to `end` in order of time. Of two at one time, the newer stays."""
        times = self.rows["time"]
        places = np.flatnonzero((times >= start) & (times <= end))
        places = places[np.argsort(-self.rows["heard"][places], kind="stable")]
        return self.rows[places[np.unique(times[places], return_index=True)[1]]]

    def near(self, time: float, within_s: float) -> np.void | None:
        """The nearest row, if any lies so near."""
        if (latest := self.latest) is not None and latest["time"] == time:
            return latest
        rows = self.between(time - within_s, time + within_s)
        return rows[np.abs(rows["time"] - time).argmin()] if len(rows) else None
