"""Finds a hypothesis's size, onset and pace, and integrates over them.

A grid search finds the peak's neighbourhood, Gauss-Newton steps climb it, and its curvature gives
the evidence and the size's variance (Laplace's approximation). The parameters are the logarithm of
the pace, then each fault's place among its family's sizes and its onset in ticks.
"""

import math

import numpy as np

from monitor.compiled import compiled, inner
from monitor.models.severity.leaves import BASE, SUMS, Covariance, Evidence, log_likelihood, project
from monitor.models.severity.network import Courses, add_course

STEPS = 8
CLOSE_ENOUGH = 0.05  # nats that another step would gain
FIRST_STEP, LAST_STEP = 0.2, 0.3  # in closing in on an onset: of its age, and in ticks
ONSET_SPREAD = 100  # ticks; it bounds the integral where the readings say nothing of the onset


@inner
def expect(
    courses: Courses,
    seen: Evidence,
    families: np.ndarray,
    parameters: np.ndarray,
    out: np.ndarray,
    slopes: bool,
) -> None:
    """The expected changes in `out[0]`, and with `slopes` their derivatives in the rest."""
    depth, slices, count = out.shape
    for k in range(slices):
        if len(families) and not seen.has_baseline:
            for i in range(count):
                out[0, k, i] = courses.starts[families[0], i] - seen.start[i]
        else:
            for i in range(count):
                out[0, k, i] = seen.rest[i]
        for layer in range(1, depth if slopes else 1):
            for i in range(count):
                out[layer, k, i] = 0
    pace = math.exp(parameters[0])
    for n in range(len(families)):
        place, onset = parameters[1 + 2 * n], parameters[2 + 2 * n]
        layer = 2 + 2 * n if slopes else 0
        add_course(courses, courses.means, families[n], place, onset, pace, seen.ticks, out, layer)
    for k in range(slices):
        for layer in range(1, depth if slopes else 1):
            for i in range(count):
                free = (seen.stops[0, i] <= out[0, k, i]) & (out[0, k, i] <= seen.stops[1, i])
                out[layer, k, i] *= np.float32(free)
        for i in range(count):
            out[0, k, i] = min(max(out[0, k, i], seen.stops[0, i]), seen.stops[1, i])


@inner
def _weigh(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
    work: np.ndarray,
    sums: np.ndarray,
) -> float:
    """A hypothesis's log-likelihood. `work` has a layer, and one for each derivative wanted."""
    expect(courses, seen, families, parameters, work, len(work) > 1)
    for k in range(work.shape[1]):
        for i in range(work.shape[2]):
            work[0, k, i] = seen.changes[k, i] - work[0, k, i]
    return log_likelihood(work[0], spread, sums)


@compiled
def weigh(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
) -> tuple[float, np.ndarray]:
    """A hypothesis's log-likelihood, and each leaf's factor in it, to be raised to -`power`."""
    slices, count = seen.changes.shape
    work, sums = np.empty((1, slices, count), "f4"), np.empty((SUMS, count), "f4")
    fit = _weigh(courses, seen, spread, families, parameters, work, sums)
    return fit, sums[BASE]


@compiled
def expected(
    courses: Courses, seen: Evidence, families: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    work = np.empty((1, *seen.changes.shape), "f4")
    expect(courses, seen, families, parameters, work, False)
    return work[0]


@compiled
def course_error(
    courses: Courses,
    ticks: np.ndarray,
    families: np.ndarray,
    parameters: np.ndarray,
    opened: int,
    inflation: tuple[float, float],
) -> np.ndarray:
    """Its variance, inflated by a factor at first, and as much again in each so many ticks."""
    error, pace = np.zeros((1, len(ticks), courses.means.shape[2]), "f4"), math.exp(parameters[0])
    for n in range(len(families)):
        place, onset = parameters[1 + 2 * n], parameters[2 + 2 * n]
        add_course(courses, courses.variances, families[n], place, onset, pace, ticks, error, 0)
    for k in range(len(ticks)):
        factor = np.float32(inflation[0] * (1 + max(ticks[k] - opened, 0) / inflation[1]))
        for i in range(error.shape[2]):
            error[0, k, i] *= factor
    return error[0]


@compiled
def search(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
    places: np.ndarray,
    onsets: np.ndarray,
) -> float:
    """Move the last fault to the best of `places` and `onsets`, and return its log-likelihood.

    With no onset in view, the peaks are narrow ridges across the grid, so each place's best onset
    is then closed in on by halving.
    """
    slices, count = seen.changes.shape
    work, sums = np.empty((1, slices, count), "f4"), np.empty((SUMS, count), "f4")
    best, best_place, best_onset, pair = -np.inf, places[0], onsets[0], np.empty(2)
    for place in places:
        parameters[-2], own, own_onset = place, -np.inf, onsets[0]
        trials, step = onsets, 0.0
        while True:
            for onset in trials:
                parameters[-1] = onset
                fit = _weigh(courses, seen, spread, families, parameters, work, sums)
                if fit > own:
                    own, own_onset = fit, onset
            step = step / 2 or (seen.ticks[0] - own_onset) * FIRST_STEP
            if seen.has_baseline or step <= LAST_STEP:
                break
            trials, pair[0], pair[1] = pair, own_onset - step, own_onset + step
        if own > best:
            best, best_place, best_onset = own, place, own_onset
    parameters[-2], parameters[-1] = best_place, best_onset
    return best


@compiled
def climb(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
    variances: np.ndarray,
    pace_spread: float,
    temper: float,
) -> float:
    """Move `parameters` to the peak, and fill their `variances`.

    Returns the log of the tempered likelihood's integral over places, onsets and the pace's prior.
    """
    (slices, count), size = seen.changes.shape, len(parameters)
    work, sums = np.empty((1 + size, slices, count), "f4"), np.empty((1 + size, SUMS, count), "f4")
    scratch, normal = np.empty(count, "f4"), np.empty((size, size + 1))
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
        fit = temper * _weigh(courses, seen, spread, families, trial, work, sums[0])
        fit -= prior[0] * trial[0] ** 2 / 2
        if fit <= best:
            share *= 0.3
            if share < 0.05:
                break
            continue
        gained, best, share = fit - best, fit, min(2 * share, 1)
        for i in range(count):  # each leaf's weight under the Student t
            sums[0, BASE, i] = np.float32(2 * temper * spread.power) / (
                spread.degrees[i] * sums[0, BASE, i]
            )
        for p in range(size):
            parameters[p] = trial[p]
            project(work[1 + p], spread, sums[1 + p])
            for q in range(-1, p + 1):
                for i in range(count):
                    scratch[i] = (
                        -sums[1 + p, 0, i] * sums[1 + q, 0, i]
                        - sums[1 + p, 1, i] * sums[1 + q, 1, i]
                    )
                for k in range(slices):
                    for i in range(count):
                        scratch[i] += work[1 + p, k, i] * work[1 + q, k, i]
                total = 0.0
                for i in range(count):
                    total += scratch[i] * sums[0, BASE, i]
                normal[p, q] = total  # the last column takes the gradient
                if q >= 0:
                    normal[q, p] = total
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
