"""Whether a hypothesis explains the readings at all, on any plant that is like the simulator.

The likelihood only says which hypothesis is best. This test gives the best one every benefit of
the doubt: an earlier or later course, and a share of each change. What remains is its misfit.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.models.compiled import compiled
from monitor.models.severity.fitting import expect
from monitor.models.severity.leaves import Covariance, Evidence, decorrelate
from monitor.models.severity.network import Courses
from monitor.models.tuning import Tolerance


class Fit(NamedTuple):
    misfits: np.ndarray  # by slice; over 1, the hypothesis is untenable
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
    tolerance: Tolerance,
) -> tuple[np.ndarray, bool]:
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
    decorrelate(outside, spread)
    misfits, running = np.empty(slices), np.zeros(count, np.float32)
    violent, risen = False, 0.0
    for k in range(slices):
        thrown = 0
        for i in range(count):
            thrown += (3 * (abs(seen.changes[k, i]) > tolerance.violent) - 1) * (
                spread.weights[k, i] > 0
            )
        violent = violent or thrown > 0
        share = tolerance.erratic if violent else tolerance.share
        worst, second, risen = 0.0, 0.0, 0.0
        for i in range(count):
            weight = spread.weights[k, i]
            if weight > 0:
                change = min(abs(seen.changes[k, i]), abs(bounds[1, k, i]))
                leeway = share * change
                if growth[i]:
                    leeway = (3 * share / growth[i] + background[i]) * -math.expm1(
                        -growth[i] * change
                    )
                z = outside[k, i] / math.sqrt(1 + (baseline[i] ** 2 + leeway**2) * weight**2)
                running[i] += (min(max(z / tolerance.errors, -2.5), 2.5) - running[i]) / 2
            # The very worst may be a failed instrument, unless its rise is to be believed.
            second = max(second, min(abs(running[i]), worst))
            worst = max(worst, abs(running[i]))
            risen = max(risen, running[i] / 1.5 * believed[i])
        misfits[k] = max(second if count > 2 else worst, risen)
    return misfits, violent and risen <= 1
