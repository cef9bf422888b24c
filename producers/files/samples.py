"""A recording's readings in order of time, at the file's own rate.

In both forms NaN means that an instrument has no sample in a row, and LOST that it has a bad one.
"""

import tempfile
import weakref
from itertools import pairwise
from typing import NoReturn

import numpy as np

from monitor.errors import InputError

SPOOL_BYTES = 8_000_000
BLOCK_ROWS = 4096


class WideSamples:
    """Rows of all instruments. They wait on disk, and only their order is kept in memory."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._spool = tempfile.SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)

    def add(self, values: np.ndarray) -> None:
        self._spool.write(values.tobytes())

    def sort(self, times: np.ndarray, rows: np.ndarray) -> None:
        order = np.argsort(times, kind="stable")
        times = times[order]
        repeats = np.flatnonzero(times[1:] == times[:-1])
        for start in range(0, len(repeats), BLOCK_ROWS):
            at = repeats[start : start + BLOCK_ROWS]
            one, other = self._fetch(order[at]), self._fetch(order[at + 1])
            for clash in at[~_same(one, other).all(axis=1)][:1]:
                _refuse_clash(rows[order[clash]], rows[order[clash + 1]])
        self.times, self._order = np.delete(times, repeats), np.delete(order, repeats)

    def block(self, start: int, stop: int) -> np.ndarray:
        return self._fetch(self._order[start:stop])

    def times_by_instrument(self) -> None:
        """An empty cell in a row is a lost reading, so no instrument has a rate of its own."""

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), self.width))
        breaks = np.flatnonzero(np.diff(rows) != 1) + 1
        for start, stop in pairwise([0, *breaks.tolist(), len(rows)]):
            self._spool.seek(int(rows[start]) * values[0].nbytes)
            self._spool.readinto(values[start:stop].data)
        return values


class LongSamples:
    """A historian's records: one instrument's reading each."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, instruments: np.ndarray, values: np.ndarray) -> None:
        self._parts.append((instruments.astype(np.int16), values))

    def sort(self, times: np.ndarray, rows: np.ndarray) -> None:
        instruments, values = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        order = np.lexsort((instruments, times))
        times, self._instruments, self._values = times[order], instruments[order], values[order]
        repeats = (np.diff(times) == 0) & (np.diff(self._instruments) == 0)
        for clash in np.flatnonzero(repeats & ~_same(self._values[1:], self._values[:-1]))[:1]:
            _refuse_clash(rows[order[clash]], rows[order[clash + 1]])
        self.times, self._rows = np.unique(times, return_inverse=True)

    def block(self, start: int, stop: int) -> np.ndarray:
        records = slice(*np.searchsorted(self._rows, [start, stop]))
        values = np.full((len(self.times[start:stop]), self.width), np.nan)
        values[self._rows[records] - start, self._instruments[records]] = self._values[records]
        return values

    def times_by_instrument(self) -> list[np.ndarray]:
        rows = (np.unique(self._rows[self._instruments == at]) for at in range(self.width))
        return [self.times[each] for each in rows]


Samples = WideSamples | LongSamples


def _same(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one == other) | (np.isnan(one) & np.isnan(other))


def _refuse_clash(row: int, other: int) -> NoReturn:
    raise InputError(
        f"rows {row} and {other} have the same time and different readings; expected one run of "
        "one unit, on a clock that shows seconds and is never set back"
    )
