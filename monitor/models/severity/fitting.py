"""Finds a hypothesis's size, onset and pace, and integrates over them.

A grid search finds the peak's neighbourhood, Gauss-Newton steps climb it, and its curvature gives
the evidence and the size's variance (Laplace's approximation). A call costs as much as a climb, so
hypotheses come together, as the rows of a table.
"""

import math

import numpy as np

from monitor.compiled import compiled, inner, nested
from monitor.models.severity import leaves
from monitor.models.severity.leaves import BASE, SUMS, VARIANTS, Covariance, Evidence
from monitor.models.severity.network import Courses, Traits, trace
from monitor.models.tuning import LIAR_ODDS, LIAR_SHARE, TEMPER

STEPS = 8
CLOSE_ENOUGH = 0.05  # nats that another step would gain
FIRST_STEP, LAST_STEP = 0.2, 0.3  # in closing in on an onset: of its age, and in ticks
ONSET_SPREAD = 100  # ticks; it bounds the integral where the readings say nothing of the onset
# The columns of a hypothesis, with room for two faults. `network.trace` explains the parameters.
VARIANT, FAULTS, FAMILIES, PARAMETERS, WIDTH = 0, 1, 2, 4, 9
SCORE, VARIANCES = WIDTH, WIDTH + 1  # and those that a fit adds

# `Courses`, `Traits` and `Evidence` as plain tuples, which numba takes in twice as fast.
Given = tuple[tuple, tuple, tuple]


@compiled
def fit(known: Given, hypotheses: np.ndarray, places: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    """Each of the hypotheses after the first, which only lends them the error of its course.

    With `onsets`, each one's last fault is first searched for at those, and at its row of `places`.
    A score is the log of the tempered likelihood's integral over places, onsets and the pace.
    """
    courses, traits, seen, error = unpacked(known, hypotheses[0])
    found = np.zeros((len(hypotheses) - 1, VARIANCES + WIDTH - PARAMETERS))
    for variant in range(len(VARIANTS)):
        wanted = False
        for row in range(len(found)):
            wanted |= hypotheses[1 + row, VARIANT] == variant
        if not wanted:
            continue
        spread = leaves.covariance(traits, seen, error, variant)
        for row in range(len(found)):
            if hypotheses[1 + row, VARIANT] != variant:
                continue
            for column in range(WIDTH):
                found[row, column] = hypotheses[1 + row, column]
            families, parameters = parts(found[row])
            given = courses, seen, spread, families, parameters
            if not len(families):
                found[row, SCORE] = _without_fault(traits, spread, *_weigh(*given))
                continue
            if len(onsets):
                _search(*given, places[row], onsets)
            found[row, SCORE] = _climb(*given, found[row, VARIANCES:], VARIANTS[variant].pace)
    return found


@compiled
def costs(known: Given, hypotheses: np.ndarray) -> np.ndarray:
    """What each instrument takes from the scores of hypotheses on one variant, as they stand."""
    courses, traits, seen, error = unpacked(known, hypotheses[0])
    spread = leaves.covariance(traits, seen, error, int(hypotheses[1, VARIANT]))
    found = np.empty((len(hypotheses) - 1, len(seen.start)))
    for row in range(len(found)):
        for i, factor in enumerate(_weigh(courses, seen, spread, *parts(hypotheses[1 + row]))[1]):
            found[row, i] = TEMPER * spread.power * math.log(factor)
    return found


@nested
def unpacked(known: Given, lender: np.ndarray) -> tuple[Courses, Traits, Evidence, np.ndarray]:
    """With the error of the lender's course."""
    courses, traits, seen = Courses(*known[0]), Traits(*known[1]), Evidence(*known[2])
    return courses, traits, seen, leaves.course_error(courses, seen, *parts(lender))


@nested
def parts(hypothesis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its families, and a view of its parameters."""
    families = np.empty(int(hypothesis[FAULTS]), np.int64)
    for nth in range(len(families)):
        families[nth] = hypothesis[FAMILIES + nth]
    return families, hypothesis[PARAMETERS : PARAMETERS + 1 + 2 * len(families)]


@nested
def _workspace(
    courses: Courses, seen: Evidence, families: np.ndarray, slopes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The course's origin; layers for the course, its slopes and the misses; and sums for each."""
    slices, count = seen.changes.shape
    base, sums = np.empty(count, "f4"), np.empty((1 + slopes, SUMS, count), "f4")
    leaves.origin(courses, seen, families, base)
    return base, np.empty((2 + slopes, slices, count), "f4"), sums


@nested
def _weigh(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
) -> tuple[float, np.ndarray]:
    """A hypothesis's log-likelihood, and each leaf's factor in it."""
    base, work, sums = _workspace(courses, seen, families, np.int64(0))
    trace(courses, courses.means, families, parameters, seen.ticks, work, False)
    return leaves.log_likelihood(seen, spread, base, work[0], work[-1], sums[-1]), sums[-1, BASE]


@inner
def _without_fault(traits: Traits, spread: Covariance, fit: float, factors: np.ndarray) -> float:
    """One instrument that has not been caught may be all that is wrong."""
    worst = 1.0
    for i, factor in enumerate(factors):
        worst = worst if traits.believed[i] else max(worst, factor)
    return TEMPER * fit + max(LIAR_SHARE * TEMPER * spread.power * math.log(worst) + LIAR_ODDS, 0)


@nested
def _search(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
    places: np.ndarray,
    onsets: np.ndarray,
) -> None:
    """Move the last fault to the best of `onsets`, and of the `places` before the first NaN.

    With no onset in view, the peaks are narrow ridges across the grid, so each place's best onset
    is then closed in on by halving.
    """
    base, work, sums = _workspace(courses, seen, families, np.int64(0))
    course, misses, own_sums = work[0], work[-1], sums[-1]
    best, best_place, best_onset, pair = -np.inf, places[0], onsets[0], np.empty(2)
    for place in places:
        if np.isnan(place):
            break
        parameters[-2], own, own_onset = place, -np.inf, onsets[0]
        trials, step = onsets, 0.0
        while True:
            for onset in trials:
                parameters[-1] = onset
                trace(courses, courses.means, families, parameters, seen.ticks, work, False)
                fit = leaves.log_likelihood(seen, spread, base, course, misses, own_sums)
                if fit > own:
                    own, own_onset = fit, onset
            step = step / 2 or (seen.ticks[0] - own_onset) * FIRST_STEP
            if seen.has_baseline or step <= LAST_STEP:
                break
            trials, pair[0], pair[1] = pair, own_onset - step, own_onset + step
        if own > best:
            best, best_place, best_onset = own, place, own_onset
    parameters[-2], parameters[-1] = best_place, best_onset


@nested
def _climb(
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
    base, work, sums = _workspace(courses, seen, families, size)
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
    (_, slices, count), free, weights = work.shape, work[0], sums[-1, BASE]
    for k in range(slices):
        for i in range(count):  # a reading at its end stop has no slope
            change = base[i] + work[0, k, i]
            free[k, i] = leaves.shown(seen, i, change) == change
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
