"""Names faults that are a lasting change of state, with no size and no set course.

Under each label, a snapshot's levels lie around a linear function of the snapshot before:

    x[t] ~ t(x[t-1] A + b, S)

That is a quadratic discriminant which also sees how the plant swings. The label is a hidden state
that seldom changes, and only to or from normal, so its probability is carried from one snapshot to
the next. The likelihood is tempered, by the power that suited data held back from the fit.

A fault has few snapshots for so many covariances. So it takes normal operation's, except in the
directions where its own variance is more than sampling explains (the Marchenko-Pastur edge).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.compiled import compiled

SWITCH = 1e-4  # the chance in a snapshot that the label changes
POWERS = (0.05, 0.1, 0.2, 0.4, 0.8)
FOLDS = 4
TAILS = 2  # degrees of freedom for each instrument; a snapshot far from all labels says little


class Namer(NamedTuple):
    centre: np.ndarray
    weights: np.ndarray  # labels x (now, before, 1) x instruments; they give whitened errors
    log_scales: np.ndarray
    power: np.ndarray

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Namer":
        return cls(*(arrays[name] for name in cls._fields))

    @property
    def fields(self) -> dict[str, np.ndarray]:
        """Its part of a unit's state, as it is before the first snapshot."""
        return {"last": np.full(len(self.centre), np.nan), "belief": np.eye(len(self.weights))[0]}

    def __call__(
        self, state: np.ndarray | dict[str, np.ndarray], owner: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """Each label's probability. Row r is of unit `state[owner[r]]`, and rows come in order."""
        given = self.weights, self.log_scales, float(self.power)
        return _filter(state["last"], state["belief"], owner, levels - self.centre, *given)


@compiled
def _filter(
    last: np.ndarray,
    belief: np.ndarray,
    owner: np.ndarray,
    levels: np.ndarray,
    weights: np.ndarray,
    log_scales: np.ndarray,
    power: float,
) -> np.ndarray:
    """A lost reading is taken to be as it last was."""
    found, fits = np.empty((len(levels), len(weights))), np.empty(len(weights))
    count = levels.shape[1]
    for row, unit in enumerate(owner):
        now = np.where(np.isnan(levels[row]), last[unit], levels[row])
        if not np.isnan(last[unit]).all():
            terms = np.concatenate((now, last[unit], np.ones(1)))
            for label in range(len(weights)):
                errors = np.zeros(count)
                for at, term in enumerate(terms):
                    for i in range(count if term == term else 0):
                        errors[i] += term * weights[label, at, i]
                misfit = (TAILS + 1) * count / 2 * np.log1p((errors**2).mean() / TAILS)
                fits[label] = log_scales[label] - misfit
            before = (1 - SWITCH) * belief[unit] + SWITCH / len(fits) * belief[unit, 0]
            before[0] += SWITCH
            after = before * np.exp(power * (fits - fits.max()))
            belief[unit] = after / after.sum()
        last[unit], found[row] = now, belief[unit]
    return found


def fit_namer(streams: Sequence[Sequence[np.ndarray]]) -> Namer:
    """For each label, normal first, its streams of ticks x instruments."""
    centre = np.nanmean(np.concatenate(streams[0]), axis=0)
    pairs = [
        np.nan_to_num(np.vstack([np.hstack([x[1:] - centre, x[:-1] - centre]) for x in own]))
        for own in streams
    ]
    folds = [np.arange(len(each)) * FOLDS // len(each) for each in pairs]
    losses = np.zeros(len(POWERS))
    for fold in range(FOLDS):
        weights = _weights([each[own != fold] for each, own in zip(pairs, folds, strict=True)])
        for k, power in enumerate(POWERS):
            namer = Namer(0 * centre, *weights, np.array(power))
            for label, (each, own) in enumerate(zip(pairs, folds, strict=True)):
                rows = each[own == fold, : len(centre)]
                state = {name: value[None] for name, value in namer.fields.items()}
                beliefs = namer(state, np.zeros(len(rows), int), rows)[:, label]
                losses[k] += ((1 - beliefs) ** 2).mean() * (1 if label else len(pairs) - 1)
    return Namer(centre, *_weights(pairs), np.array(POWERS[int(losses.argmin())]))


def _weights(pairs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """From each label's joint covariance of a snapshot and the one before."""
    width = pairs[0].shape[1]
    count = width // 2
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(pairs[0].T) + 1e-4 * np.eye(width)))
    weights, log_scales = [], []
    for each in pairs:
        variances, directions = np.linalg.eigh(np.cov(whiten @ each.T))
        edge = (1 + np.sqrt(width / len(each) + width / len(pairs[0]))) ** 2
        axes = whiten.T @ directions
        precision = axes / np.where(variances > edge, variances, 1) @ axes.T
        root = np.linalg.cholesky(precision[:count, :count])
        terms = np.linalg.solve(root, precision[:count]).T
        weights.append(np.vstack([terms, -each.mean(axis=0) @ terms]))
        log_scales.append(np.log(root.diagonal()).sum())
    return np.array(weights), np.array(log_scales)
