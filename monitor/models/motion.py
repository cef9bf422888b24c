"""One step of a manoeuvre: a Kalman update for a plant that moves along its modes.

The covariance of a step is diagonal plus a factor for each mode. It is whitened one factor at a
time (Potter's square root), so that no matrix is ever inverted.
"""

import math

import numpy as np

from monitor.compiled import inner
from monitor.models.tuning import STEADINESS


@inner
def factorise(
    modes: np.ndarray, reach: float, weights: np.ndarray, vectors: np.ndarray, shrinks: np.ndarray
) -> float:
    """Fill `vectors` and `shrinks` for a step of that `reach`. Returns its log-determinant.

    `weights` are one over the standard errors of the diagonal, and 0 for a lost reading.
    """
    for mode in range(len(modes)):
        for i in range(len(weights)):
            vectors[mode, i] = modes[mode, i] * np.float32(reach) * weights[i]
    log_determinant = 0.0
    for mode in range(len(modes)):
        square = np.float32(1)
        for i in range(len(weights)):
            square += vectors[mode, i] * vectors[mode, i]
        shrinks[mode] = 1 / (square + math.sqrt(square))
        log_determinant += math.log(square) - STEADINESS * math.log((square + 3) / 4)
        for later in range(mode + 1, len(modes)):
            _shrink(vectors[later], vectors[mode], shrinks[mode])
    return log_determinant


@inner
def follow(
    misses: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    vectors: np.ndarray,
    shrinks: np.ndarray,
    steps: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Whiten `misses`, and put in `steps` all of each but the part that is `noise` (a variance)."""
    for i in range(len(misses)):
        steps[i] = misses[i]
        misses[i] *= weights[i]
    for mode in range(len(shrinks)):
        _shrink(misses, vectors[mode], shrinks[mode])
    for i in range(len(misses)):
        scratch[i] = misses[i]
    for mode in range(len(shrinks) - 1, -1, -1):  # the transposed map
        _shrink(scratch, vectors[mode], shrinks[mode])
    for i in range(len(misses)):
        steps[i] = steps[i] - scratch[i] * weights[i] * noise[i] if weights[i] else 0


@inner
def _shrink(row: np.ndarray, vector: np.ndarray, shrink: float) -> None:
    along = np.float32(0)
    for i in range(len(row)):
        along += row[i] * vector[i]
    along *= shrink
    for i in range(len(row)):
        row[i] -= along * vector[i]
