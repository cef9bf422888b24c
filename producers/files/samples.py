"""Readings in order of time. NaN is no sample of an instrument in a row, and LOST a bad one."""

import tempfile
import weakref
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from monitor.errors import InputError
from producers.files.clock import CLOCK_CHANGE, Clock, direction, usual

MAX_ROWS = 20_000_000
SPOOL_BYTES = 8_000_000
BLOCK_ROWS = 4096
SET_BACK = 5  # usual steps; a row that is out of order by less was only delivered late


class WideSamples:
    """Rows of all instruments. They wait on disk, and only their order is kept in memory."""

    def __init__(self, width: int) -> None:
        self.width, self.series = width, list[np.ndarray]()  # none has times of its own
        self.changes = False  # whether an instrument with no sample has not changed
        self._spool = tempfile.SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115
        self.add = self._spool.write
        weakref.finalize(self, self._spool.close)

    def sort(self, clock: Clock, rows: np.ndarray) -> None:
        times = clock.seconds([slice(None)])
        self._order = _in_order(times, rows, self._fetch, clock)
        self.times = times[self._order]

    def block(self, start: int, stop: int) -> np.ndarray:
        return self._fetch(self._order[start:stop])

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), self.width))
        for start, stop in pairwise([*np.flatnonzero(np.diff(rows, prepend=-2) != 1), len(rows)]):
            self._spool.seek(int(rows[start]) * values[0].nbytes)
            self._spool.readinto(values[start:stop].data)
        return values


class LongSamples:
    """A historian's records: one instrument's reading each."""

    def __init__(self, width: int) -> None:
        self.width, self.changes, self.parts = width, True, list[tuple[np.ndarray, np.ndarray]]()

    def sort(self, clock: Clock, rows: np.ndarray) -> None:
        instruments, values = map(np.concatenate, zip(*self.parts, strict=True))
        self.parts.clear()
        ends = np.bincount(instruments, minlength=self.width).cumsum()
        series = np.split(np.argsort(instruments, kind="stable"), ends[:-1])
        tag_by_tag = np.count_nonzero(np.diff(instruments)) < len(np.unique(instruments))
        times = clock.seconds(series if tag_by_tag else [slice(None)])
        order = [s[_in_order(times[s], rows[s], values[s].take, clock)] for s in series]
        self.series = [np.unique(times[each]) for each in order]
        merged = np.concatenate(order)
        merged = merged[np.argsort(times[merged], kind="stable")]
        self._instruments, self._values = instruments[merged], values[merged]
        self.times, self._rows = np.unique(times[merged], return_inverse=True)

    def block(self, start: int, stop: int) -> np.ndarray:
        records = slice(*np.searchsorted(self._rows, [start, stop]))
        values = np.full((len(self.times[start:stop]), self.width), np.nan)
        values[self._rows[records] - start, self._instruments[records]] = self._values[records]
        return values


Samples = WideSamples | LongSamples


def _in_order(times: np.ndarray, rows: np.ndarray, fetch: Callable, clock: Clock) -> np.ndarray:
    """One series by time. Sorting must not weave two runs, or two hours, into one."""
    if (np.diff(times) > 0).all():
        return np.arange(len(times))
    advice = f"expected one run of one unit, on a clock that shows seconds. {CLOCK_CHANGE}"
    written = np.arange(len(times))[:: direction(times)]
    order = written[np.argsort(times[written], kind="stable")]
    repeats = np.flatnonzero(np.diff(times[order]) == 0)
    # A solver may write a time twice running, and then means the second. Others clash.
    superseded = not clock.dial_s and 3 * len(repeats) <= len(times)
    rivals = repeats[abs(np.diff(order))[repeats] > superseded]
    for at in np.array_split(rivals, len(rivals) // BLOCK_ROWS + 1):
        one, other = fetch(order[at]), fetch(order[at + 1])
        for clash in at[np.nonzero((one < other) | (one > other))[0]]:
            both = " and ".join(map(str, rows[order[clash : clash + 2]]))
            raise InputError(f"rows {both} have the same time and different readings; {advice}")
    written = written[~np.isin(written, order[repeats + 1])]
    steps, local = np.diff(times[written]), bool(clock.dial_s and not clock.zone)
    woven = (times[written[1:]] > times[written[0]]) | (local & (steps >= -3600))
    for back in np.flatnonzero(woven & (steps < -SET_BACK * usual(abs(steps)))):
        row = rows[written[back + 1]]
        raise InputError(f"the time goes back by {-steps[back]:g} s at row {row}; {advice}")
    return order
