"""One step of a manoeuvre: a Kalman update for a plant that moves along its modes.

The covariance of a step is diagonal plus a factor for each mode. It is whitened one factor at a
time (Potter's square root), so that no matrix is ever inverted.
"""

import math

import numpy as np

from monitor.models.compiled import compiled
from monitor.models.tuning import STEADINESS


@compiled
def factorise(
    modes: np.ndarray, reach: float, weights: np.ndarray, vectors: np.ndarray, shrinks: np.ndarray
) -> float:
    """Fill `vectors` and `shrinks` for a step of that `reach`. Returns its log-determinant.

    `weights` are one over the standard errors of the diagonal, and 0 for a lost reading.
    """
    log_determinant = 0.0
    for mode in range(len(modes)):
        vector, square = vectors[mode], np.float32(1)
        for i in range(len(weights)):
            vector[i] = modes[mode, i] * np.float32(reach) * weights[i]
        _whiten(vector, vectors, shrinks, 0, mode, 1)
        for i in range(len(weights)):
            square += vector[i] * vector[i]
        shrinks[mode] = 1 / (square + math.sqrt(square))
        log_determinant += math.log(square) - STEADINESS * math.log((square + 3) / 4)
    return log_determinant


@compiled
def follow(
    misses: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    vectors: np.ndarray,
    shrinks: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Whiten `misses`, and put in `steps` all of each but the part that is `noise` (a variance)."""
    whole = misses.copy()
    for i in range(len(misses)):
        misses[i] *= weights[i]
    _whiten(misses, vectors, shrinks, 0, len(shrinks), 1)
    for i in range(len(misses)):
        steps[i] = misses[i]
    _whiten(steps, vectors, shrinks, len(shrinks) - 1, -1, -1)
    for i in range(len(misses)):
        steps[i] = whole[i] - steps[i] * weights[i] * noise[i] if weights[i] else 0


@compiled
def _whiten(
    row: np.ndarray, vectors: np.ndarray, shrinks: np.ndarray, first: int, stop: int, step: int
) -> None:
    """Shrink `row` along each factor in a range. Backwards, this is the transposed map."""
    for mode in range(first, stop, step):
        along = np.float32(0)
        for i in range(len(row)):
            along += row[i] * vectors[mode, i]
        along *= shrinks[mode]
        for i in range(len(row)):
            row[i] -= along * vectors[mode, i]
