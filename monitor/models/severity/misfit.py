"""Whether a hypothesis explains the readings at all, on any plant that is like the simulator.

The likelihood only says which hypothesis is best. This test gives the best one every benefit of
the doubt: an earlier or later course, and a share of each change. What remains is its misfit.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.compiled import compiled
from monitor.models.severity.fitting import expect
from monitor.models.severity.leaves import SUMS, Covariance, Evidence, decorrelate
from monitor.models.severity.network import Courses
from monitor.models.tuning import Tolerance


class Fit(NamedTuple):
    """Over 1, a misfit makes the hypothesis untenable."""

    latest: float  # the newest slice's misfit
    worst: float  # of any slice since normal operation
    violent: bool  # the plant has been thrown so far that runs of one size differ


@compiled
def judge(
    courses: Courses,
    seen: Evidence,
    spread: Covariance,
    families: np.ndarray,
    parameters: np.ndarray,
    baseline: np.ndarray,
    growth: np.ndarray,
    background: np.ndarray,
    believed: np.ndarray,
    last_normal: int,
    tolerance: Tolerance,
) -> tuple[float, float, bool]:
    slices, count = seen.changes.shape
    bounds, shifted = np.empty((3, slices, count), np.float32), np.empty(len(parameters))
    for side in range(3):  # slower and later, as fitted, faster and earlier
        for p in range(len(parameters)):
            shifted[p] = parameters[p] - (side - 1) * tolerance.ticks * (p > 0 and p % 2 == 0)
        shifted[0] += (side - 1) * tolerance.share
        expect(courses, seen, families, shifted, bounds[side : side + 1], False)
    outside = np.empty((slices, count), np.float32)
    for k in range(slices):
        for i in range(count):
            y, slow, m, fast = seen.changes[k, i], bounds[0, k, i], bounds[1, k, i], bounds[2, k, i]
            outside[k, i] = y - min(max(y, min(slow, m, fast)), max(slow, m, fast))
    decorrelate(outside, spread, np.empty((SUMS, count), np.float32))
    running, leeways = np.zeros(count, np.float32), np.empty(count, np.float32)
    logarithmic = growth.nonzero()[0]
    violent, risen, misfit, most = False, 0.0, 0.0, 0.0
    for k in range(slices):
        thrown = 0
        for i in range(count):
            far = abs(seen.changes[k, i]) > tolerance.violent
            thrown += (3 * far - 1) * (spread.weights[k, i] > 0)
        violent = violent or thrown > 0
        share = np.float32(tolerance.erratic if violent else tolerance.share)
        for i in range(count):
            leeways[i] = share * min(abs(seen.changes[k, i]), abs(bounds[1, k, i]))
        for i in logarithmic:
            rise = -math.expm1(-growth[i] * leeways[i] / share)
            leeways[i] = (3 * share / growth[i] + background[i]) * rise
        for i in range(count):
            weight, leeway = spread.weights[k, i], leeways[i]
            variance = (
                np.float32(1) + (baseline[i] * baseline[i] + leeway * leeway) * weight * weight
            )
            z = outside[k, i] / (np.sqrt(variance) * np.float32(tolerance.errors))
            step = min(max(z, np.float32(-2.5)), np.float32(2.5)) - running[i]
            running[i] += step / np.float32(2) if weight > 0 else np.float32(0)
        if seen.ticks[k] <= last_normal and k < slices - 1:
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
