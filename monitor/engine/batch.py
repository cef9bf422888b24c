"""A batch of snapshots laid out for the engine's stages.

Models see all rows at once. Recursions walk `rounds`: round r holds the r-th snapshot of each
unit that has one. Units are sorted busiest first, so every round's units are a prefix of `state`.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

import numpy as np
from msgspec import Struct
from numba import njit

from monitor.engine.unit import Unit
from monitor.messages import Snapshot
from monitor.models.windows import WINDOW


class Arrival(Struct, gc=False):
    unit: Unit
    snapshot: Snapshot
    row: bytes  # its readings
    tick: int
    elapsed: int  # ticks since the unit's last
    stale: bool  # the readings may be old ones
    adrift: bool  # they may be from another time than its tick
    place: int  # in the caller's list
    others: tuple[Unit, ...] = ()  # the same unit in its other live runs
    replaced: tuple[Unit, ...] = ()  # and in those that this snapshot puts an end to
    former: Unit | None = None  # and in the run before, if this snapshot takes over from one


class Batch:
    def __init__(self, arrivals: Sequence[Arrival], dtype: np.dtype, period_s: float) -> None:
        queues: dict[Unit, list[Arrival]] = {}
        for arrival in arrivals:
            queues.setdefault(arrival.unit, []).append(arrival)
        ordered = sorted(queues.values(), key=len, reverse=True)
        self.units = units = [queue[0].unit for queue in ordered]
        self.arrivals = rows = [each for turn in zip_longest(*ordered) for each in turn if each]
        self.state = np.frombuffer(bytearray().join([unit.state for unit in units]), dtype)
        self.timers = _stacked([unit.timers for unit in units])
        self.values = _stacked([each.row for each in rows])  # as sent
        self.ticks = np.array([each.tick for each in rows])
        self.elapsed = np.array([each.elapsed for each in rows])
        self.stale = np.array([each.stale for each in rows])
        self.adrift = np.array([each.adrift for each in rows])
        self.steps_s = self.elapsed * float(period_s)
        counts = np.array([len(queue) for queue in ordered])
        self.owner, self.ends, self._stops, starts = _lay_out(counts, self.elapsed)
        self._starts = starts.tolist()

    def rounds(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Each round's rows, and the state of their units."""
        for start, stop in pairwise(self._starts):
            yield slice(start, stop), self.state[: stop - start]

    def tape(self, field: str, rows: np.ndarray, blank: float) -> np.ndarray:
        """Append `rows` to a window in the state, and return the tape that they lie on.

        A tape holds each unit's history, then its new ticks, with blank rows for any gaps.
        """
        tape = np.full((self._stops[-1], rows.shape[1]), blank, rows.dtype)
        _record(tape, self.state[field], rows, self.ends, self._stops)
        return tape

    def store(self) -> None:
        states, size = self.state.data.cast("B"), self.state.itemsize
        for index, unit in enumerate(self.units):
            unit.state = bytes(states[index * size : (index + 1) * size])
            unit.timers = self.timers[index].tobytes()


def _stacked(rows: list[bytes]) -> np.ndarray:
    return np.ndarray((len(rows), len(rows[0]) // 8), float, bytearray().join(rows))


@njit(cache=True)
def _lay_out(counts: np.ndarray, elapsed: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's unit and place on a tape, where each unit's stretch stops, and rounds start."""
    owner, ends = np.empty_like(elapsed), np.empty_like(elapsed)
    lengths, starts = np.full(len(counts), WINDOW), np.zeros(counts[0] + 1, np.int64)
    row = 0
    for turn in range(counts[0]):
        for unit in range(len(counts)):
            if counts[unit] <= turn:
                break
            lengths[unit] += min(elapsed[row], WINDOW)
            owner[row], ends[row] = unit, lengths[unit] - 1
            row += 1
        starts[turn + 1] = row
    stops = lengths.cumsum()
    for row in range(len(ends)):
        ends[row] += stops[owner[row]] - lengths[owner[row]]
    return owner, ends, stops, starts


@njit(cache=True)
def _record(
    tape: np.ndarray, windows: np.ndarray, rows: np.ndarray, ends: np.ndarray, stops: np.ndarray
) -> None:
    for row, end in enumerate(ends):
        for i in range(rows.shape[1]):
            tape[end, i] = rows[row, i]
    for unit, stop in enumerate(stops):
        start = stops[unit - 1] if unit else 0
        for age in range(WINDOW):
            for i in range(rows.shape[1]):
                tape[start + age, i] = windows[unit, age, i]
        for age in range(WINDOW):
            for i in range(rows.shape[1]):
                windows[unit, age, i] = tape[stop - WINDOW + age, i]
