"""Whether a hypothesis explains the readings at all, on any plant that is like the simulator.

The likelihood only says which hypothesis is best. This test gives the best one every benefit of
the doubt: an earlier or later course, and a share of each change. What remains is its misfit.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.compiled import compiled, nested
from monitor.models import tuning
from monitor.models.severity.covariance import (
    SUMS,
    Covariance,
    baseline_error,
    covariance,
    decorrelate,
)
from monitor.models.severity.evidence import Evidence, origin, shown
from monitor.models.severity.fitting import VARIANT, Given, parts, unpacked
from monitor.models.severity.network import Courses, Traits, trace
from monitor.models.tuning import TOLERANCE


class Fit(NamedTuple):
    """Over 1, a misfit makes the hypothesis untenable."""

    latest: float  # the newest slice's misfit
    worst: float  # of any slice that counts
    violent: bool  # the plant has been thrown so far that runs of one size differ
    foretold: np.ndarray  # the newest slice's changes
    on_course: np.ndarray  # the instruments that show them
    plain: bool  # some instrument has left no doubt that it has moved
    elsewhere: bool  # the unit began far from where the training runs did


@compiled
def judge(
    known: Given, hypotheses: np.ndarray, variant: int, scatter: np.ndarray, since: float
) -> tuple:
    """The fields of the second hypothesis's `Fit` on a variant. The first lends its error.

    The slices that count are those after the tick `since`.
    """
    courses, traits, seen, error = unpacked(known, hypotheses[0])
    spread = covariance(traits, seen, error, variant)
    families, parameters = parts(hypotheses[1])
    bounds = _bounds(courses, seen, families, parameters)
    baseline = baseline_error(seen, int(hypotheses[1, VARIANT]))
    latest, worst, violent = _misfits(traits, seen, spread, bounds, baseline, since)
    foretold, on_course, plain, far = bounds[1, -1], np.empty(len(scatter), np.bool_), False, 0
    for i, change in enumerate(seen.changes[-1]):
        slack = tuning.AGREEMENT * scatter[i] + tuning.COURSE_SHARE * abs(change)
        on_course[i] = abs(change - foretold[i]) < slack and seen.noise[-1, i] < np.inf
        plain |= abs(change - seen.rest[i]) > tuning.PLAIN * scatter[i]
        for family in families:
            far += abs(courses.starts[family, i] - seen.start[i]) > TOLERANCE.violent
    return latest, worst, violent, foretold, on_course, plain, far > 2


@nested
def _bounds(
    courses: Courses, seen: Evidence, families: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """The changes on a plant that is slower and later, as fitted, and faster and earlier."""
    slices, count = seen.changes.shape
    bounds, shifted = np.empty((3, slices, count), "f4"), np.empty(len(parameters))
    base = np.empty(count, "f4")
    origin(courses, seen, families, base)
    for side in range(3):
        for p in range(len(parameters)):
            shifted[p] = parameters[p] - (side - 1) * TOLERANCE.ticks * (p > 0 and p % 2 == 0)
        shifted[0] += (side - 1) * TOLERANCE.share
        trace(courses, courses.means, families, shifted, seen.ticks, bounds[side:], False)
        for k in range(slices):
            for i in range(count):
                bounds[side, k, i] = shown(seen, i, base[i] + bounds[side, k, i])
    return bounds


@nested
def _misfits(
    traits: Traits,
    seen: Evidence,
    spread: Covariance,
    bounds: np.ndarray,
    baseline: np.ndarray,
    since: float,
) -> tuple[float, float, bool]:
    (slices, count), (growth, believed, _, _) = seen.changes.shape, traits
    outside = np.empty((slices, count), np.float32)
    for k in range(slices):
        for i in range(count):
            y, slow, m, fast = seen.changes[k, i], bounds[0, k, i], bounds[1, k, i], bounds[2, k, i]
            outside[k, i] = y - min(max(y, min(slow, m, fast)), max(slow, m, fast))
    decorrelate(outside, spread, np.empty((SUMS, count), np.float32))
    running, leeways = np.zeros(count, np.float32), np.empty(count, np.float32)
    logarithmic = [i for i in range(count) if growth[i]]
    violent, risen, misfit, most = False, 0.0, 0.0, 0.0
    for k in range(slices):
        thrown = 0
        for i in range(count):
            far = abs(seen.changes[k, i]) > TOLERANCE.violent
            thrown += (3 * far - 1) * (spread.weights[k, i] > 0)
        violent = violent or thrown > 0
        share = np.float32(TOLERANCE.erratic if violent else TOLERANCE.share)
        for i in range(count):
            leeways[i] = share * min(abs(seen.changes[k, i]), abs(bounds[1, k, i]))
        for i in logarithmic:
            rise = -math.expm1(-growth[i] * leeways[i] / share)
            leeways[i] = (3 * share / growth[i] + seen.background[i]) * rise
        for i in range(count):
            weight, leeway = spread.weights[k, i], leeways[i]
            doubt = (baseline[i] * baseline[i] + leeway * leeway) * weight * weight
            z = outside[k, i] / (np.sqrt(np.float32(1) + doubt) * np.float32(TOLERANCE.errors))
            step = min(max(z, np.float32(-2.5)), np.float32(2.5)) - running[i]
            running[i] += step / np.float32(2) if weight > 0 else np.float32(0)
        if seen.ticks[k] <= since and k < slices - 1:
            continue
        worst, second, risen = 0.0, 0.0, 0.0
        for i in range(count):
            # The very worst may be a failed instrument, unless its rise is to be believed.
            second = max(second, min(abs(running[i]), worst))
            worst = max(worst, abs(running[i]))
            risen = max(risen, running[i] / 1.5) if believed[i] else risen
        misfit = max(second if count > 2 else worst, risen)
        most = max(most, misfit)
    return misfit, most, violent and risen <= 1
