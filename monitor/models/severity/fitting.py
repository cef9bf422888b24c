"""Finds a hypothesis's size, onset and pace, and integrates over them.

A grid search finds the peak's neighbourhood, and `climbing` does the rest. A call from Python costs
as much as a climb, so hypotheses come together, as the rows of a table.
"""

import math

import numpy as np

from monitor.compiled import compiled, inner, nested
from monitor.models.severity import leaves
from monitor.models.severity.climbing import climb
from monitor.models.severity.covariance import VARIANTS, Covariance, course_error, covariance
from monitor.models.severity.evidence import Evidence
from monitor.models.severity.leaves import FACTOR
from monitor.models.severity.network import Courses, Traits, trace
from monitor.models.tuning import LIAR_ODDS, LIAR_SHARE, TEMPER

FIRST_STEP, LAST_STEP = 0.2, 0.3  # in closing in on an onset: of the time unseen, and in ticks
# The columns of a hypothesis, with room for two faults. `network.trace` explains the parameters.
VARIANT, FAULTS, FAMILIES, PARAMETERS, WIDTH = 0, 1, 2, 4, 9
SCORE, VARIANCES = WIDTH, WIDTH + 1  # and those that a fit adds

# `Courses`, `Traits` and `Evidence` as plain tuples, which numba takes in twice as fast.
Given = tuple[tuple, tuple, tuple]


@compiled
def fit(known: Given, hypotheses: np.ndarray, places: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    """Fits each of the hypotheses after the first, which only lends them the error of its course.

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
        spread = covariance(traits, seen, error, variant)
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
            found[row, SCORE] = climb(*given, found[row, VARIANCES:], VARIANTS[variant].pace)
    return found


@compiled
def costs(known: Given, hypotheses: np.ndarray) -> np.ndarray:
    """What each instrument takes from the scores of hypotheses on one variant, as they stand."""
    courses, traits, seen, error = unpacked(known, hypotheses[0])
    spread = covariance(traits, seen, error, int(hypotheses[1, VARIANT]))
    found = np.empty((len(hypotheses) - 1, len(seen.start)))
    for row in range(len(found)):
        for i, factor in enumerate(_weigh(courses, seen, spread, *parts(hypotheses[1 + row]))[1]):
            found[row, i] = TEMPER * spread.power * math.log(factor)
    return found


@nested
def unpacked(known: Given, lender: np.ndarray) -> tuple[Courses, Traits, Evidence, np.ndarray]:
    """With the error of the lender's course."""
    courses, traits, seen = Courses(*known[0]), Traits(*known[1]), Evidence(*known[2])
    return courses, traits, seen, course_error(courses, seen, *parts(lender))


@nested
def parts(hypothesis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its families, and a view of its parameters."""
    families = np.empty(int(hypothesis[FAULTS]), np.int64)
    for nth in range(len(families)):
        families[nth] = hypothesis[FAMILIES + nth]
    return families, hypothesis[PARAMETERS : PARAMETERS + 1 + 2 * len(families)]


@nested
def _weigh(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
) -> tuple[float, np.ndarray]:
    """A hypothesis's log-likelihood, and each leaf's factor in it."""
    base, work, sums = leaves.workspace(courses, seen, families, np.int64(0))
    trace(courses, courses.means, families, parameters, seen.ticks, work, False)
    return leaves.log_likelihood(seen, spread, base, work[0], work[-1], sums[-1]), sums[-1, FACTOR]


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

    Where the onset was not seen, the peaks are narrow ridges across the grid, so each place's best
    onset is then closed in on by halving.
    """
    base, work, sums = leaves.workspace(courses, seen, families, np.int64(0))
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
            step = step / 2 or _unseen(seen, own_onset) * FIRST_STEP
            if step <= LAST_STEP:
                break
            trials, pair[0], pair[1] = pair, own_onset - step, own_onset + step
        if own > best:
            best, best_place, best_onset = own, place, own_onset
    parameters[-2], parameters[-1] = best_place, best_onset


@inner
def _unseen(seen: Evidence, onset: float) -> float:
    """The ticks with no snapshot in which an onset would lie."""
    if not seen.has_baseline:
        return seen.ticks[0] - onset
    return seen.opened - seen.last_normal - 1
