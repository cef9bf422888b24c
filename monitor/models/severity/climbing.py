"""Gauss-Newton steps to a hypothesis's peak, and Laplace's approximation of the mass around it."""

import math

import numpy as np

from monitor.compiled import inner, nested
from monitor.models.severity import leaves
from monitor.models.severity.covariance import Covariance
from monitor.models.severity.evidence import Evidence, shown
from monitor.models.severity.leaves import FACTOR
from monitor.models.severity.network import Courses, trace
from monitor.models.tuning import TEMPER

STEPS = 8
CLOSE_ENOUGH = 0.05  # nats that another step would gain
ONSET_SPREAD = 100  # ticks; it bounds the integral where the readings say nothing of the onset


@nested
def climb(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
    variances: np.ndarray,
    pace_spread: float,
) -> float:
    """Move `parameters` to the peak, and fill their `variances`. Returns the score."""
    size = len(parameters)
    base, work, sums = leaves.workspace(courses, seen, families, size)
    scratch, normal = np.empty(len(base), "f4"), np.empty((size, size + 1))
    trial, step = np.empty(size), np.empty(size)
    lows, highs, prior = np.empty(size), np.empty(size), np.empty(size)
    lows[0], highs[0], prior[0] = -3 * pace_spread, 3 * pace_spread, pace_spread**-2
    for n in range(len(families)):
        lows[1 + 2 * n], highs[1 + 2 * n] = courses.bounds[families[n]]
        prior[1 + 2 * n] = 2 * math.pi / (highs[1 + 2 * n] - lows[1 + 2 * n] + 1) ** 2
        lows[2 + 2 * n], highs[2 + 2 * n] = -np.inf, seen.ticks[-1] - 0.05
        prior[2 + 2 * n] = ONSET_SPREAD**-2.0
    for p in range(size):
        step[p] = 0
    best, log_volume, share = -np.inf, 0.0, 1.0
    for _ in range(STEPS):
        for p in range(size):
            trial[p] = min(max(parameters[p] + share * step[p], lows[p]), highs[p])
        trace(courses, courses.means, families, trial, seen.ticks, work, True)
        fit = TEMPER * leaves.log_likelihood(seen, spread, base, work[0], work[-1], sums[-1])
        fit -= prior[0] * trial[0] ** 2 / 2
        if fit <= best:
            share *= 0.3
            if share < 0.05:
                break
            continue
        gained, best, share = fit - best, fit, min(2 * share, 1)
        _normal_equations(seen, spread, base, work, sums, scratch, normal)
        for p in range(size):
            parameters[p] = trial[p]
            normal[p, p] += prior[p]
        normal[0, -1] -= prior[0] * trial[0]
        for p in range(size):
            step[p] = normal[p, -1]
        log_volume = ((size - 1) * math.log(2 * math.pi) + math.log(prior[0]) - _sweep(normal)) / 2
        promised = 0.0
        for p in range(size):
            promised += step[p] * normal[p, -1] / 2
            step[p], variances[p] = normal[p, -1], normal[p, p]
        if min(promised, gained) < CLOSE_ENOUGH:
            break
    return best + log_volume


@inner
def _normal_equations(
    seen: Evidence,
    spread: Covariance,
    base: np.ndarray,
    work: np.ndarray,
    sums: np.ndarray,
    scratch: np.ndarray,
    normal: np.ndarray,
) -> None:
    """From the slopes and the misses in `work`. The last column of `normal` takes the gradient."""
    (_, slices, count), free, weights = work.shape, work[0], sums[-1, FACTOR]
    for k in range(slices):
        for i in range(count):  # a reading at its end stop has no slope
            change = base[i] + work[0, k, i]
            free[k, i] = shown(seen, i, change) == change
    for i in range(count):  # each leaf's under the Student t
        weights[i] = np.float32(2 * TEMPER * spread.power) / (spread.degrees[i] * weights[i])
    for p in range(len(normal)):
        leaves.project(work[1 + p], free, spread, sums[p])
        for q in range(-1, p + 1):
            one, other = work[1 + p], work[1 + q if q >= 0 else -1]
            for i in range(count):
                scratch[i] = -sums[p, 0, i] * sums[q, 0, i] - sums[p, 1, i] * sums[q, 1, i]
            for k in range(slices):
                for i in range(count):
                    scratch[i] += one[k, i] * other[k, i]
            total = np.float32(0)
            for i in range(count):
                total += scratch[i] * weights[i]
            normal[p, q] = total
            if q >= 0:
                normal[q, p] = total


@inner
def _sweep(system: np.ndarray) -> float:
    """Gauss-Jordan in place: [A b] becomes [inverse(A) solution]. Returns log det A."""
    log_determinant = 0.0
    for p in range(len(system)):
        pivot = max(system[p, p], 1e-9)
        log_determinant += math.log(pivot)
        system[p, p] = 1
        for column in range(system.shape[1]):
            system[p, column] /= pivot
        for row in range(len(system)):
            if row != p:
                factor, system[row, p] = system[row, p], 0
                for column in range(system.shape[1]):
                    system[row, column] -= factor * system[p, column]
    return log_determinant
