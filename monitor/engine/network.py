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

    def leaves(self, faults: np.ndarray, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected change of each instrument, and the variance of the model's error."""
        nodes = len(self.ages)
        place = np.interp(ages, self.ages, np.arange(nodes))
        lower = np.minimum(place.astype(int), nodes - 2)
        rows = faults * nodes + lower
        before, change = self.means.take(rows, axis=0), self.means.take(rows + 1, axis=0)
        change -= before
        change *= (place - lower).astype(np.float32)[..., None]
        change += before
        return change, self.variances.take(rows + (place > lower), axis=0)

    def residuals(
        self, faults: np.ndarray, onsets: np.ndarray, seen: Slice, reference: Reference
    ) -> tuple[np.ndarray, np.ndarray]:
        """Seen minus expected, and its variance: (slices x) hypotheses x instruments."""
        change, variance = self.leaves(faults, seen.tick[..., None] - onsets)
        change += reference.levels[self.family[faults]]
        variance += (1 / np.maximum(seen.counts, 1) + reference.variance)[..., None, :]
        return seen.levels[..., None, :] - change, variance

    def log_factors(
        self, faults: np.ndarray, onsets: np.ndarray, seen: Slice, reference: Reference
    ) -> np.ndarray:
        """Each leaf's log-likelihood, up to a constant; 0 for a lost one."""
        residual, variance = self.residuals(faults, onsets, seen, reference)
        variance = variance.astype(residual.dtype, copy=False)
        residual *= residual
        residual += DEGREES * variance
        factors = DEGREES / 2 * np.log(DEGREES * variance) - (DEGREES + 1) / 2 * np.log(residual)
        np.copyto(factors, 0, where=(seen.counts == 0)[..., None, :])
        return factors


def normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _expand(basis: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """A spline over sizes, as a table with one row for each fault and age."""
    table = basis @ coefficients.reshape(len(coefficients), -1)
    return table.reshape(-1, coefficients.shape[-1])
