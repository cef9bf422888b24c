"""The network unrolled over time: the hypotheses (a fault and its onset) still in the running."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from monitor.models.severity.network import Network, Slices, log_factors

WIDEST, NARROWEST = 256, 32
LEADERS = 12
BLOCK = 768  # hypotheses x slices that are weighed together; more would not fit the cache
CAUTION = 6  # the errors of different leaves and slices go together, so each counts for less
LOST_CAUSE = 30  # nats behind the leader


class Beam(Struct):
    """One transient's hypotheses."""

    faults: np.ndarray
    onsets: np.ndarray  # ticks
    log_prior: np.ndarray
    log_likelihood: np.ndarray

    def crowded(self, temper: float) -> bool:
        """Whether the beam is full of near equals, so that others like them were left out."""
        scores = self.log_prior + temper * self.log_likelihood
        return len(scores) == WIDEST and bool(np.ptp(scores) < LOST_CAUSE / 3)


class Beams:
    """Several transients' beams, end to end. No result for one depends on the others."""

    def __init__(self, lengths: np.ndarray, *columns: np.ndarray) -> None:
        self.lengths, self.columns = lengths, columns
        self.faults, self.onsets, self.log_prior, self.log_likelihood = columns
        self.owners = np.arange(len(lengths)).repeat(lengths)
        self.firsts = lengths.cumsum() - lengths

    @classmethod
    def of(cls, beams: Sequence[Beam]) -> "Beams":
        columns = map(np.concatenate, zip(*map(astuple, beams), strict=True))
        return cls(np.array([len(beam.faults) for beam in beams]), *columns)

    def __iter__(self) -> Iterator[Beam]:
        """Copies, since a view would keep the whole batch in memory."""
        for span in self._spans():
            yield Beam(*[column[span].copy() for column in self.columns])

    def _spans(self) -> Iterator[slice]:
        return (slice(*ends) for ends in pairwise([*self.firsts.tolist(), None]))

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.firsts)

    def behind(self, scores: np.ndarray) -> np.ndarray:
        """How far each hypothesis trails its own beam's leader."""
        return np.maximum.reduceat(scores, self.firsts)[self.owners] - scores

    def scores(self, tempers: np.ndarray) -> np.ndarray:
        return self.log_prior + tempers[self.owners] * self.log_likelihood

    def weights(self, scores: np.ndarray) -> np.ndarray:
        weights = np.exp(-self.behind(scores))
        return weights / self.sums(weights)[self.owners]

    def best(self, scores: np.ndarray, least: int, most: int) -> "Beams":
        """Drop the lost causes, within limits on how many stay. The best come first."""
        behind = self.behind(scores)
        close = self.sums((behind < LOST_CAUSE).astype(int))
        lengths = np.minimum(np.maximum(close, least), np.minimum(self.lengths, most))
        spans = zip(self._spans(), lengths.tolist(), strict=True)
        kept = np.concatenate([behind[span].argsort()[:length] for span, length in spans])
        kept += self.firsts.repeat(lengths)
        return Beams(lengths, *[column[kept] for column in self.columns])

    def shared_error(self, network: Network, seen: Slices, tempers: np.ndarray) -> np.ndarray:
        """The leaves' error variance in each slice, averaged over the leading hypotheses.

        One slip in a fitted trip time moves most leaves together. If each hypothesis kept its own
        variance, the product over leaves would reward the confident ones, right or wrong.
        """
        leaders = self.best(self.scores(tempers), LEADERS, LEADERS)
        errors = network.error(leaders.faults[:, None], seen.ages(leaders.owners, leaders.onsets))
        weights = CAUTION * leaders.weights(leaders.scores(tempers) / 4)
        errors *= weights.astype(np.float32)[:, None, None]
        return leaders.sums(errors)

    def fits(self, network: Network, seen: Slices, error: np.ndarray | None) -> np.ndarray:
        """Each hypothesis's log-likelihood, given a shared error, or else each with its own."""
        fits, step = np.empty(len(self.faults)), BLOCK // seen.ticks.shape[1]
        floor = seen.noise if error is None else seen.noise + error
        for start in range(0, len(fits), step):
            span = slice(start, start + step)
            owners, faults, onsets = self.owners[span], self.faults[span], self.onsets[span]
            residuals = network.residuals(owners, faults, onsets, seen)
            variance = floor if len(floor) == 1 else floor.take(owners, axis=0)
            if error is None:
                spread = network.error(faults[:, None], seen.ages(owners, onsets))
                spread *= CAUTION / variance
                spread += 1
                factors = log_factors(residuals, spread * variance) - np.log(spread) / 2
            else:
                factors = log_factors(residuals, variance)
            fits[span] = np.einsum("hsi->h", factors)
        return fits
