"""What a snapshot offers to its transient, and the slices that the network takes from it."""

from dataclasses import dataclass

import numpy as np

from monitor.models.severity.network import Network, Slices
from monitor.models.severity.transient import OPENING_TICKS, Transient
from monitor.models.windows import WINDOW, Pooling

REPLAY = Pooling(0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 22, 28, 34, 42, 50)


@dataclass(slots=True)
class Sight:
    transient: Transient
    tick: int
    window: np.ndarray
    evidence: np.ndarray  # the trees' log-probabilities, summed with a leak
    usual: bool  # whether the readings lie within normal operation
    veiled: bool = False  # set by the tracker: they do so because the telling ones are lost

    @property
    def favourite(self) -> int:
        return int(self.evidence.argmax())

    @property
    def calm(self) -> bool:
        return self.usual and self.favourite == 0

    @property
    def age(self) -> int:
        return self.tick - self.transient.opened

    @property
    def out_of_view(self) -> bool:
        """Whether the verdict rests on signs that the window no longer shows."""
        return self.transient.verdict is not None and self.age > self.transient.in_view_ticks

    @property
    def unseen(self) -> int:
        """The rows of the window that the beam has yet to see."""
        return min(self.tick - self.transient.sliced, WINDOW)


def latest(network: Network, sights: list[Sight]) -> Slices:
    """One slice, of all that has come since the last."""
    lengths = np.array([[sight.unseen] for sight in sights])
    rows = _newest_rows(sights, lengths.max(), lengths)
    present = rows == rows
    counts = present.sum(axis=1, keepdims=True, dtype=np.float32)
    sums = np.where(present, rows, 0).sum(axis=1, keepdims=True, dtype=float)
    levels = (sums / np.maximum(counts, 1)).astype(np.float32)
    return _slices(network, sights, (lengths - 1) / 2, levels, counts)


def opening(network: Network, sights: list[Sight]) -> Slices:
    """A slice for each of the transient's first snapshots."""
    rows = _newest_rows(sights, OPENING_TICKS, np.array([[sight.age + 1] for sight in sights]))
    return _slices(network, sights, np.arange(OPENING_TICKS), rows, (rows == rows).astype("f4"))


def replay(network: Network, sights: list[Sight]) -> Slices:
    """The whole window, in slices that lengthen into the past."""
    return _slices(network, sights, REPLAY.lags, *REPLAY(np.array([s.window for s in sights])))


def _newest_rows(sights: list[Sight], count: int, lengths: np.ndarray) -> np.ndarray:
    """Newest first. Those beyond a window's own length are blank."""
    rows = np.array([sight.window[: -count - 1 : -1] for sight in sights])
    rows[np.arange(count) >= lengths] = np.nan
    return rows


def _slices(
    network: Network, sights: list[Sight], lags: np.ndarray, levels: np.ndarray, counts: np.ndarray
) -> Slices:
    return network.slices(
        np.array([[sight.tick] for sight in sights]) - lags,
        levels,
        counts,
        np.array([sight.transient.baseline for sight in sights]),
        np.array([sight.transient.baseline_counts for sight in sights]),
    )
