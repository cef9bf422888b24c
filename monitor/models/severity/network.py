"""The Bayesian network: scenario -> fault (a family of runs and a size) and age -> instruments.

Each leaf is a Student t on the instrument's change from before the onset, so one false reading
costs a hypothesis little. A lost leaf sums to one, and its factor drops out.

Many transients are weighed at once. A hypothesis's owner is the place of its transient among them.
"""

import math
from typing import NamedTuple

import numpy as np

DEGREES = 4


class Slices(NamedTuple):
    """What some transients have shown. A slice is each instrument's mean over a few ticks."""

    ticks: np.ndarray  # transients x slices, newest first
    changes: np.ndarray  # transients x families x slices x instruments; 0 where lost
    noise: np.ndarray  # transients x slices x instruments: a change's variance; inf where lost
    starts: np.ndarray  # transients x families x instruments: the levels before the onset

    def only(self, transients: list[int]) -> "Slices":
        return Slices(*(each.take(transients, axis=0) for each in self))

    def newest(self, count: int) -> "Slices":
        changes = np.ascontiguousarray(self.changes[:, :, :count])
        return Slices(self.ticks[:, :count], changes, self.noise[:, :count], self.starts)

    def ages(self, owners: np.ndarray, onsets: np.ndarray) -> np.ndarray:
        """Hypotheses x slices."""
        return self.ticks.take(owners, axis=0) - onsets[..., None]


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

    def before(self, baseline: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """For each family, the unit's own baseline; failing that, the training runs'."""
        return np.where(counts[..., None, :] > 0, baseline[..., None, :], self.starts)

    def slices(
        self,
        ticks: np.ndarray,
        levels: np.ndarray,
        counts: np.ndarray,
        baseline: np.ndarray,
        baseline_counts: np.ndarray,
    ) -> Slices:
        """From each slice's mean levels, and the number of readings behind them."""
        starts, lost = self.before(baseline, baseline_counts), counts == 0
        changes = levels[:, None] - starts[:, :, None]
        # Without a baseline, the start is off by a calibration bias as large as the noise.
        noise = 1 / np.maximum(counts, 1) + 1 / np.maximum(baseline_counts[:, None], 1)
        if lost.any():
            np.copyto(changes, 0, where=lost[:, None])
            noise[lost] = np.inf
        return Slices(ticks, changes, noise, starts)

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
        node = np.minimum(self.ages.searchsorted(ages), len(self.ages) - 1)
        return self.variances.take(faults * len(self.ages) + node, axis=0)

    def residuals(
        self, owners: np.ndarray, faults: np.ndarray, onsets: np.ndarray, seen: Slices
    ) -> np.ndarray:
        """Seen minus expected: hypotheses x slices x instruments."""
        changes = seen.changes.reshape(-1, *seen.noise.shape[1:])
        residuals = changes.take(owners * len(self.starts) + self.family[faults], axis=0)
        residuals -= self.change(faults[..., None], seen.ages(owners, onsets))
        return residuals


def log_factors(residuals: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Turn residuals into each leaf's log-likelihood, less the term in its variance alone."""
    residuals *= residuals
    residuals /= DEGREES * variance
    residuals += 1
    np.log2(residuals, out=residuals)  # a third quicker than the natural logarithm
    residuals *= -math.log(2) * (DEGREES + 1) / 2
    return residuals


def normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _expand(basis: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """A spline over sizes, as a table with one row for each fault and age."""
    table = basis @ coefficients.reshape(len(coefficients), -1)
    return table.reshape(-1, coefficients.shape[-1])
