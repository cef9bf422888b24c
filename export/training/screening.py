"""Which inputs matter: correlations between features, and permutation scores."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata


def pearson(rows: np.ndarray) -> np.ndarray:
    """Features x features, from rows x features. A feature that never moves gives NaN."""
    moves = np.ptp(rows, axis=0) > 0  # rounding leaves a constant with a deviation near 1e-17
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.atleast_2d(np.corrcoef(rows, rowvar=False))
    return np.where(np.outer(moves, moves), matrix, np.nan)


def spearman(rows: np.ndarray) -> np.ndarray:
    return pearson(rankdata(rows, axis=0))


def permutation_scores(
    error: Callable[[np.ndarray], float], inputs: np.ndarray, seed: int = 0
) -> np.ndarray:
    """For each feature on the last axis, how far `error` rises when samples swap that feature."""
    order = np.random.default_rng(seed).permutation(len(inputs))
    intact = error(inputs)
    shuffled = inputs.copy()
    scores = np.empty(inputs.shape[-1])
    for feature in range(len(scores)):
        shuffled[..., feature] = inputs[order, ..., feature]
        scores[feature] = error(shuffled) - intact
        shuffled[..., feature] = inputs[..., feature]
    return scores
