"""The network unrolled over time: the hypotheses (a fault and its onset) still in the running."""

import numpy as np
from msgspec import Struct

from monitor.engine.network import Network, Reference, Slice

WIDEST, NARROWEST = 256, 32
LOST_CAUSE = 30  # nats behind the leader
FRESH_ODDS = np.log(1e-4)  # of an onset in a given tick, against a steady plant

# The ages at which an onset is sought, in ticks: finely where transients move fastest.
AGES = np.concatenate(
    [np.arange(0.25, 4, 0.25), np.arange(4, 8, 0.5), np.arange(8, 40), 40 * 1.025 ** np.arange(160)]
)


class Beam(Struct):
    faults: np.ndarray
    onsets: np.ndarray  # ticks
    log_prior: np.ndarray
    log_likelihood: np.ndarray

    def scores(self, temper: float) -> np.ndarray:
        return self.log_prior + temper * self.log_likelihood

    def only(self, chosen: np.ndarray) -> "Beam":
        return Beam(
            self.faults[chosen],
            self.onsets[chosen],
            self.log_prior[chosen],
            self.log_likelihood[chosen],
        )

    def absorb(self, network: Network, seen: Slice, reference: Reference) -> None:
        factors = network.log_factors(self.faults, self.onsets, seen, reference).sum(axis=-1)
        self.log_likelihood = self.log_likelihood + np.atleast_2d(factors).sum(axis=0)

    def pruned(self, temper: float, most: int = WIDEST, least: int = NARROWEST) -> "Beam":
        scores = self.scores(temper)
        count = min(max(np.count_nonzero(scores > scores.max() - LOST_CAUSE), least), most)
        if count >= len(scores):
            return self
        return self.only(np.sort(np.argpartition(-scores, count)[:count]))


def candidates(network: Network, labels: np.ndarray, onsets: np.ndarray) -> Beam:
    """Every size of some scenarios at each of some onsets, and a steady plant."""
    faults = np.flatnonzero(labels[network.label] & (network.label > 0))
    spans = np.gradient(onsets) if len(onsets) > 1 else np.ones(1)
    odds = FRESH_ODDS + network.log_prior[faults, None] + np.log(np.abs(spans))
    steady = network.steady
    return Beam(
        np.append(np.repeat(faults, len(onsets)), steady),
        np.append(np.tile(onsets, len(faults)), np.zeros(len(steady))),
        np.append(odds, network.log_prior[steady]),
        np.zeros(odds.size + len(steady)),
    )


def search(network: Network, beam: Beam, slices: Slice, reference: Reference) -> Beam:
    """Weigh many candidates against a window's slices, newest first, dropping the hopeless."""
    narrow = slices._replace(levels=slices.levels.astype(np.float32))
    for first, stop, most in ((0, 1, 4096), (1, 3, 1024), (3, 7, 512), (7, None, WIDEST)):
        beam.absorb(network, Slice(*(each[first:stop] for each in narrow)), reference)
        beam = beam.pruned(0.5, most, most // 8)
    return beam
