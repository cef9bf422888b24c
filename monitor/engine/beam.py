"""The network unrolled over time: the hypotheses (a fault and its onset) still in the running."""

import numpy as np
from msgspec import Struct

from monitor.engine.network import Network, Reference, Slice, normalised

WIDEST, NARROWEST = 256, 32
LEADERS = 12
BLOCK = 1024
THRONG, SAMPLE_EVERY, FAMILIES = 60_000, 13, 3
CAUTION = 6  # the errors of different leaves and slices go together, so each counts for less
LOST_CAUSE = 30  # nats behind the leader
FRESH_ODDS = np.log(1e-4)  # of an onset in a given tick, against a steady plant

# The ages at which an onset is sought, in ticks: finely where transients move fastest.
AGES = np.concatenate(
    [
        np.arange(1, 20) / 10,
        np.arange(2, 4, 0.25),
        np.arange(4, 8, 0.5),
        np.arange(8, 40),
        40 * 1.025 ** np.arange(160),
    ]
)


class Beam(Struct):
    faults: np.ndarray
    onsets: np.ndarray  # ticks
    log_prior: np.ndarray
    log_likelihood: np.ndarray

    def scores(self, temper: float) -> np.ndarray:
        return self.log_prior + temper * self.log_likelihood

    def only(self, chosen: np.ndarray | slice) -> "Beam":
        return Beam(
            self.faults[chosen],
            self.onsets[chosen],
            self.log_prior[chosen],
            self.log_likelihood[chosen],
        )

    def shared_error(self, network: Network, seen: Slice, temper: float) -> np.ndarray:
        """The leaves' error variance, averaged over the leading hypotheses.

        One slip in a fitted trip time moves most leaves together. If each hypothesis kept its own
        variance, the product over leaves would reward the confident ones, right or wrong.
        """
        scores = self.scores(temper)
        leaders = np.argsort(-scores, kind="stable")[:LEADERS]
        errors = network.error(self.faults[leaders], seen.tick[..., None] - self.onsets[leaders])
        weights = normalised(scores[leaders] / 4)[:, None]
        return CAUTION * (weights * errors).sum(axis=-2, keepdims=True)

    def fits(
        self, network: Network, seen: Slice, reference: Reference, error: np.ndarray
    ) -> np.ndarray:
        """Each hypothesis's log-likelihood for some slices."""
        factors = network.log_factors(self.faults, self.onsets, seen, reference, error).sum(axis=-1)
        return np.atleast_2d(factors).sum(axis=0, dtype=float)

    def crowded(self, temper: float) -> bool:
        """Whether the beam is full of near equals, so that others like them were left out."""
        return len(self.faults) == WIDEST and bool(np.ptp(self.scores(temper)) < LOST_CAUSE / 3)

    def pruned(self, temper: float) -> "Beam":
        return self.best(self.scores(temper), NARROWEST, WIDEST)

    def best(self, scores: np.ndarray, least: int, most: int) -> "Beam":
        close = int(np.count_nonzero(scores > scores.max() - LOST_CAUSE))
        count = min(max(close, least), most)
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


def search(
    network: Network, beam: Beam, slices: Slice, reference: Reference
) -> tuple[Beam, np.ndarray]:
    """Weigh many candidates against ever more of a window's slices, dropping the hopeless.

    Returns the survivors, and the leaves' error that they were last weighed with.
    """
    slices = slices._replace(levels=slices.levels.astype(np.float32))
    newest = Slice(*(each[0] for each in slices))
    if len(beam.faults) > THRONG:
        beam = _likeliest_families(network, beam, newest, reference)
    beam.log_likelihood = _first_look(network, beam, newest, reference)
    for stop, most in ((2, 1536), (5, 512), (None, WIDEST)):
        # Not by the prior, which is low for an onset only because its neighbours lie close.
        steady = network.label[beam.faults] == 0
        beam = beam.best(beam.log_likelihood / 6 + steady * LOST_CAUSE / 6, most // 4, most)
        seen = Slice(*(each[:stop] for each in slices))
        error = beam.shared_error(network, seen, 0.5)
        beam.log_likelihood = beam.fits(network, seen, reference, error)
    return beam, error


def _likeliest_families(network: Network, beam: Beam, seen: Slice, reference: Reference) -> Beam:
    """A sample of the candidates picks the few families that are worth a full look."""
    sample = beam.only(slice(None, None, SAMPLE_EVERY))
    best = np.full(len(network.starts), -np.inf)
    fits = _first_look(network, sample, seen, reference)
    np.maximum.at(best, network.family[sample.faults], fits)
    worthy = best >= np.sort(best)[-min(FAMILIES, len(best))]
    worthy[network.family[network.steady]] = True
    return beam.only(worthy[network.family[beam.faults]])


def _first_look(network: Network, beam: Beam, seen: Slice, reference: Reference) -> np.ndarray:
    """With no leaders yet, each hypothesis keeps its own error. Blocks stay within the cache."""
    fits = []
    for start in range(0, len(beam.faults), BLOCK):
        block = beam.only(slice(start, start + BLOCK))
        error = CAUTION * network.error(block.faults, seen.tick - block.onsets)
        fits.append(block.fits(network, seen, reference, error))
    return np.concatenate(fits)
