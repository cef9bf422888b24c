"""A batch of snapshots laid out for the engine's stages.

Models see all rows at once. Recursions walk `rounds`: round r holds the r-th snapshot of each
unit that has one. Units are sorted busiest first, so every round's units are a prefix of `state`.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, zip_longest

import numpy as np
from msgspec import Struct

from monitor.engine.unit import Unit
from monitor.messages import Snapshot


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
    calibrated: Unit | None = None  # the run whose normal this one starts from


class Batch:
    def __init__(self, arrivals: Sequence[Arrival], dtype: np.dtype, period_s: float) -> None:
        queues: dict[Unit, list[Arrival]] = {}
        for arrival in arrivals:
            queues.setdefault(arrival.unit, []).append(arrival)
        ordered = sorted(queues.values(), key=len, reverse=True)
        self.units = units = [queue[0].unit for queue in ordered]
        turns = [[each for each in turn if each] for turn in zip_longest(*ordered)]
        self.arrivals = rows = [each for turn in turns for each in turn]
        self.state = np.frombuffer(bytearray().join([unit.state for unit in units]), dtype)
        self.timers = _stacked([unit.timers for unit in units])
        self.values = _stacked([each.row for each in rows])  # as sent
        self.ticks = np.array([each.tick for each in rows])
        self.elapsed = np.array([each.elapsed for each in rows])
        self.stale = np.array([each.stale for each in rows])
        self.adrift = np.array([each.adrift for each in rows])
        self.steps_s = self.elapsed * float(period_s)
        self.owner = np.array([unit for turn in turns for unit in range(len(turn))])
        self._starts = [0, *accumulate(map(len, turns))]

    def rounds(self) -> Iterator[tuple[slice, slice]]:
        """Each round's rows, and their units."""
        for start, stop in pairwise(self._starts):
            yield slice(start, stop), slice(stop - start)

    def store(self) -> None:
        states, size = self.state.data.cast("B"), self.state.itemsize
        for index, unit in enumerate(self.units):
            unit.state = bytes(states[index * size : (index + 1) * size])
            unit.timers = self.timers[index].tobytes()


def _stacked(rows: list[bytes]) -> np.ndarray:
    return np.ndarray((len(rows), len(rows[0]) // 8), float, bytearray().join(rows))
