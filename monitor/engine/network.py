"""The Bayesian network: scenario -> fault (a family of runs and a size) and age -> instruments.

Each leaf is a Student t on the instrument's change from before the onset, so one false reading
costs a hypothesis little. A lost leaf sums to one, and its factor drops out.
"""

from typing import NamedTuple

import numpy as np

DEGREES = 4


class Slice(NamedTuple):
    """The mean level of each instrument over a few ticks. Stacks on a leading axis too."""

    tick: np.ndarray
    levels: np.ndarray
    counts: np.ndarray


class Reference(NamedTuple):
    """The levels before the onset, for each family of runs, and the variance of their error."""

    levels: np.ndarray
    variance: np.ndarray


class Network:
    def __init__(self, tables: dict[str, np.ndarray]) -> None:
        self.ages = tables["ages"]  # the nodes of the leaves' tables, in ticks
        self._nodes = np.arange(len(self.ages), dtype=float)
        self.starts = tables["starts"]  # by family; the rest are by fault
        self.family, self.label = tables["family"], tables["label"]
        self.size, self.size_step = tables["size"], tables["size_step"]
        self.means = _expand(tables["mean_basis"], tables["mean"])
        self.variances = _expand(tables["scale_basis"], tables["scale"] ** 2)
        self.log_prior = -np.log(np.bincount(self.label)[self.label])  # given the scenario
        self.steady = np.flatnonzero(self.label == 0)

    def reference(self, baseline: np.ndarray, counts: np.ndarray) -> Reference:
        """The unit's own baseline; failing that, the training runs', off by a calibration bias."""
        levels = np.where(counts > 0, baseline, self.starts)
        return Reference(levels, 1 / np.maximum(counts, 1))

    def change(self, faults: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """The expected change of each instrument. Faults and ages broadcast together."""
        place = np.interp(ages, self.ages, self._nodes)
        lower = np.minimum(place.astype(int), len(self.ages) - 2)
        rows = faults * len(self.ages) + lower
        before, change = self.means.take(rows, axis=0), self.means.take(rows + 1, axis=0)
        change -= before
        change *= (place - lower).astype(np.float32)[..., None]
        change += before
        return change

    def error(self, faults: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """The variance of `change`'s error."""
        node = np.minimum(np.searchsorted(self.ages, ages), len(self.ages) - 1)
        return self.variances.take(faults * len(self.ages) + node, axis=0)

    def residuals(
        self, faults: np.ndarray, onsets: np.ndarray, seen: Slice, reference: Reference
    ) -> np.ndarray:
        """Seen minus expected: (slices x) hypotheses x instruments."""
        expected = self.change(faults, seen.tick[..., None] - onsets)
        expected += reference.levels[self.family[faults]]
        return seen.levels[..., None, :] - expected

    def log_factors(
        self,
        faults: np.ndarray,
        onsets: np.ndarray,
        seen: Slice,
        reference: Reference,
        error: np.ndarray,
    ) -> np.ndarray:
        """Each leaf's log-likelihood, up to a constant; 0 for a lost one."""
        factors = self.residuals(faults, onsets, seen, reference)
        variance = (error + noise(seen, reference)).astype(factors.dtype)
        factors *= factors
        factors *= 1 / (DEGREES * variance)
        factors += 1
        np.log(factors, out=factors)
        factors *= -(DEGREES + 1) / 2
        factors -= np.log(variance) / 2
        np.copyto(factors, 0, where=(seen.counts == 0)[..., None, :])
        return factors


def noise(seen: Slice, reference: Reference) -> np.ndarray:
    """The variance that the instruments' noise puts into a residual."""
    return (1 / np.maximum(seen.counts, 1) + reference.variance)[..., None, :]


def normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _expand(basis: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """A spline over sizes, as a table with one row for each fault and age."""
    table = basis @ coefficients.reshape(len(coefficients), -1)
    return table.reshape(-1, coefficients.shape[-1])
