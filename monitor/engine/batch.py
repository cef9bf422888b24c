"""A batch of snapshots laid out for the engine's stages.

Models see all rows at once. Recursions walk `rounds`: round r holds the r-th snapshot of each
unit that has one. Units are sorted busiest first, so every round's units are a prefix of `state`.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from monitor.engine.unit import Unit
from monitor.messages import Snapshot
from monitor.models.windows import WINDOW, windows_at


class Arrival(Struct):
    unit: Unit
    snapshot: Snapshot
    tick: int
    place: int  # in the caller's list


class Batch:
    def __init__(self, arrivals: Sequence[Arrival], dtype: np.dtype) -> None:
        queues: dict[Unit, list[Arrival]] = {}
        for arrival in arrivals:
            queues.setdefault(arrival.unit, []).append(arrival)
        self.units = sorted(queues, key=lambda unit: -len(queues[unit]))
        self.state = np.frombuffer(bytearray().join(unit.state for unit in self.units), dtype)

        counts = np.array([len(queues[unit]) for unit in self.units])
        turn, self.owner = np.nonzero(np.arange(counts[0])[:, None] < counts)
        self._starts = np.searchsorted(turn, np.arange(counts[0] + 1)).tolist()
        pairs = zip(self.owner.tolist(), turn.tolist(), strict=True)
        self.arrivals = [queues[self.units[unit]][nth] for unit, nth in pairs]
        self.ticks = np.array([arrival.tick for arrival in self.arrivals])

        # A tape holds each unit's history, then its new ticks, with empty rows for any gaps.
        ticks = np.full((len(counts), counts[0] + 1), -1)
        ticks[:, 0], ticks[self.owner, turn + 1] = self.state["tick"], self.ticks
        reach = np.minimum(np.maximum(ticks[:, 1:] - ticks[:, :-1], 0), WINDOW).cumsum(axis=1)
        self._stops = np.cumsum(WINDOW + reach[:, -1])
        firsts = self._stops - reach[:, -1] - WINDOW
        self.ends = firsts[self.owner] + WINDOW - 1 + reach[self.owner, turn]
        self._histories = firsts[:, None] + np.arange(WINDOW)
        self.state["tick"] = ticks.max(axis=1)

    def rounds(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Each round's rows, and the state of their units."""
        for start, stop in pairwise(self._starts):
            yield slice(start, stop), self.state[: stop - start]

    def tape(self, field: str, rows: np.ndarray, blank: float) -> np.ndarray:
        """Append `rows` to a window in the state, and return the tape that they lie on."""
        tape = np.full((self._stops[-1], rows.shape[1]), blank, rows.dtype)
        tape[self._histories] = self.state[field]
        tape[self.ends] = rows
        self.state[field] = windows_at(tape, self._stops - 1)
        return tape

    def store(self) -> None:
        for index, unit in enumerate(self.units):
            unit.state = self.state[index : index + 1].tobytes()
