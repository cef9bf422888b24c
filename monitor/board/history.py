"""A bounded history of rows, each stamped with the plant's clock and with ours."""

import numpy as np

HUGE = 1e30  # out of any instrument's range, and within float32's


class History:
    def __init__(self, width: int, capacity: int) -> None:
        self._capacity = capacity
        self._rows = np.zeros(0, [("time", "f8"), ("heard", "f8"), ("values", "f4", (width,))])
        self._count = 0

    def append(self, time: float, heard: float, values: list[float | None]) -> None:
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

    def between(self, start: float, end: float) -> np.ndarray:
        """The rows from `start` to `end` in order of time. Of two at one time, the newer stays."""
        rows = self._rows[: self._count]
        rows = rows[(rows["time"] >= start) & (rows["time"] <= end)]
        rows = rows[np.argsort(-rows["heard"], kind="stable")]
        return rows[np.unique(rows["time"], return_index=True)[1]]

    def first_from(self, time: float) -> np.void | None:
        """The row at `time` or, if that has given way, the next that is still here."""
        if (latest := self.latest) is None or latest["time"] == time:
            return latest
        later = self.between(time, np.inf)
        return later[0] if len(later) else None
