"""Finds the few terms that predict each instrument, by forward selection across blocks of time."""

import numpy as np

from monitor.models.detection.kernels import CHECKS, LAST, RATE, RELATION, STEP, TERMS, TRAILING

FOLDS = 5
TIED = 0.9  # the share of its variance that an instrument has in common with another
MOST_TERMS = 8
LEAST_GAIN = 0.03  # of the held-back squared error, in most folds. Less is taken for coincidence
LEAST_WANDERERS_GAIN = 0.5  # for any two slow drifts look a little alike


class Relations:
    """The terms of every check. Their weights can be fitted to any of the folds."""

    def __init__(
        self, terms: np.ndarray, stream: np.ndarray, folds: np.ndarray, wandering: np.ndarray
    ) -> None:
        self.width = width = terms.shape[1] // len(TERMS)
        usable, complete = _complete(terms, width)
        terms, stream, folds = np.nan_to_num(terms[complete]), stream[complete], folds[complete]
        self.tied = _tied(terms[:, :width])
        # Recordings are few, and so what tells them apart would seem related by chance.
        for own in np.split(terms, np.flatnonzero(np.diff(stream)) + 1):
            own -= own.sum(axis=0, dtype=float) / max(len(own), 1)
        # Terms are chosen on parts of every recording, so one that holds the only ramp has a say.
        parts = (FOLDS * _share_gone(stream)).astype(int) + stream
        self.grams, self.parts = (
            np.array([_gram(terms[each % FOLDS == fold]) for fold in range(FOLDS)])
            for each in (folds, parts)
        )
        self.spread = _centred(self.grams.sum(axis=0))
        self.least_gains = np.tile(
            np.where(wandering, LEAST_WANDERERS_GAIN, LEAST_GAIN), len(TERMS)
        )
        self.chosen = chosen = [list[int]() for _ in range(len(CHECKS) * width)]
        self.differences = set()  # the checks whose one term has the weight 1
        for at in range(width):
            others = np.tile(usable & usable[at] & (np.arange(width) != at), len(TERMS))
            chosen[RELATION * width + at] = self._select(at, others)
            if wandering[at] or not usable[at]:  # a fit would pull it back to where it was seen
                chosen[STEP * width + at] = [LAST * width + at]
                self.differences.add(STEP * width + at)
            else:
                others[at + width :: width] = True
                chosen[STEP * width + at] = self._select(at, others)
            chosen[RATE * width + at] = [TRAILING * width + at]
            self.differences.add(RATE * width + at)
        self.starts = np.cumsum([0, *map(len, chosen)])
        self.sources = np.array([term for each in chosen for term in each])

    def weights(self, without: int | None = None) -> np.ndarray:
        gram = self.grams.sum(axis=0) - (0 if without is None else self.grams[without])
        return np.concatenate(
            [
                [1]
                if check in self.differences
                else _regression(gram, check % self.width, terms)[:-1]
                for check, terms in enumerate(self.chosen)
            ]
        )

    def _select(self, target: int, allowed: np.ndarray) -> list[int]:
        """Take the term that explains most of what is left, for as long as the folds agree."""
        spread = self.spread
        left, shared = spread.diagonal().copy(), spread[target].copy()
        chosen: list[int] = []
        basis = np.empty((0, len(left)))
        errors = self._errors(target, chosen)
        while len(chosen) < MOST_TERMS:
            new = allowed & (left > 1e-9 * spread.diagonal())
            gains = np.divide(shared**2, left, out=np.zeros_like(left), where=new)
            gains *= gains > self.least_gains * left[target]
            best = int(gains.argmax())
            if not gains[best]:
                break
            trial = self._errors(target, [*chosen, best])
            if np.mean(trial < (1 - self.least_gains[best]) * errors) <= 0.5:
                break
            direction = (spread[best] - basis[:, best] @ basis) / np.sqrt(left[best])
            shared -= direction * direction[target]
            left -= direction**2
            basis, chosen, errors = np.vstack([basis, direction]), [*chosen, best], trial
        return chosen

    def _errors(self, target: int, terms: list[int]) -> np.ndarray:
        """The squared error in each fold, of weights that were fitted to the others."""
        used = [*terms, target, -1]
        grams = self.parts[np.ix_(range(FOLDS), used, used)]
        fitted = _regression(grams.sum(axis=0) - grams, len(terms), list(range(len(terms))))
        weights = np.insert(fitted, len(terms), -1, axis=1)
        return np.einsum("fi,fij,fj->f", weights, grams, weights)


def _complete(terms: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Instruments that enough rows have all together, and those rows. The patchiest go first."""
    known = np.isfinite(terms).reshape(len(terms), len(TERMS), width).all(axis=1)
    usable, complete = np.zeros(width, bool), np.ones(len(terms), bool)
    for at in np.argsort(-known.sum(axis=0), kind="stable"):
        if (complete & known[:, at]).mean() >= 1 / 3:
            usable[at] = True
            complete &= known[:, at]
    return usable, complete


def _share_gone(stream: np.ndarray) -> np.ndarray:
    """How far through its stream each row is."""
    firsts = np.searchsorted(stream, stream)
    return (np.arange(len(stream)) - firsts) / np.bincount(stream)[stream]


def _tied(levels: np.ndarray) -> np.ndarray:
    """The instruments that move with another."""
    products = _centred(_gram(levels))
    squares = products.diagonal()
    return (products**2 > TIED * np.outer(squares, squares)).sum(axis=0) > 1


def _gram(terms: np.ndarray) -> np.ndarray:
    """The products of the terms and, last, a constant."""
    table = np.column_stack([terms, np.ones(len(terms))])
    return table.T @ table


def _centred(gram: np.ndarray) -> np.ndarray:
    return (gram - np.outer(gram[-1], gram[-1]) / gram[-1, -1])[:-1, :-1]


def _regression(gram: np.ndarray, target: int, terms: list[int]) -> np.ndarray:
    """The terms' weights, and last the intercept. The ridge is for a fold that leaves no rows."""
    used = [*terms, -1]
    products = gram[..., used, :]
    matrix = products[..., used] * (1 + 1e-12 * np.eye(len(used))) + 1e-6 * np.eye(len(used))
    return np.linalg.solve(matrix, products[..., [target]])[..., 0]
