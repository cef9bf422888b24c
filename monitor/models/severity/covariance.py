"""The leaves' covariance on a variant of the plant, in a form that needs no matrix inverted.

It does not depend on the hypothesis. If each kept its own course error, the product over leaves
would reward the confident ones, right or wrong, so all share the leader's. In a manoeuvre the
plant's state is first followed along its modes, which ties the leaves together.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.compiled import inner, nested
from monitor.models import motion, tuning
from monitor.models.severity.evidence import Evidence
from monitor.models.severity.network import Courses, Traits, trace
from monitor.models.tuning import Variant

VARIANTS = tuple(Variant(*map(float, each)) for each in (*tuning.HELD, *tuning.MOVING))
TWIN, SIMILAR = VARIANTS.index(tuning.TWIN), VARIANTS.index(tuning.SIMILAR)
SUMS = 3  # rows of scratch, each with a place for every instrument


class Covariance(NamedTuple):
    weights: np.ndarray  # slices x instruments: one over the standard error
    noise: np.ndarray  # the part of that variance that is no movement
    shared: np.ndarray  # 2 x slices x instruments: what the baseline and the gain can explain
    modes: np.ndarray  # slices x modes x instruments, for the last slices, in which the plant moves
    mode_shrinks: np.ndarray  # slices x modes
    degrees: np.ndarray  # by instrument. Lost slices add to them, so all leaves have one power
    power: float
    log_scale: float  # the part of the log-likelihood that no hypothesis changes


@nested
def course_error(
    courses: Courses, seen: Evidence, families: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """The variance of a hypothesis's course, by slice and instrument."""
    error = np.empty((1, *seen.changes.shape), "f4")
    trace(courses, courses.variances, families, parameters, seen.ticks, error, False)
    for k, tick in enumerate(seen.ticks):
        age = max(tick - seen.opened, 0)
        factor = np.float32(tuning.VARIANCE_INFLATION * (1 + age / tuning.INFLATION_TICKS))
        for i in range(error.shape[2]):
            error[0, k, i] *= factor
    return error[0]


@nested
def baseline_error(seen: Evidence, variant: int) -> np.ndarray:
    if variant == TWIN and not seen.has_baseline:
        return np.full(len(seen.start), tuning.TWIN_OFFSETS, "f4")
    return seen.baseline_error


@nested
def covariance(traits: Traits, seen: Evidence, error: np.ndarray, variant: int) -> Covariance:
    """On that variant of the plant, with that `error` of the course."""
    (slices, count), own = seen.changes.shape, VARIANTS[variant]
    baseline = baseline_error(seen, variant)
    # A slow ramp goes on for some time before it is noticed.
    reached, still = seen.last_normal - 1 / math.sqrt(own.speed) if own.speed else np.inf, 0
    while still < slices and seen.ticks[still] <= reached:
        still += 1
    weights, noise = np.empty((slices, count), "f4"), np.empty((slices, count), "f4")
    shared, degrees = np.empty((2, slices, count), "f4"), np.full(count, tuning.DEGREES, "f4")
    vectors = np.empty((slices - still, len(traits.modes), count), "f4")
    shrinks, sums = np.empty(vectors.shape[:2], "f4"), np.empty((SUMS, count), "f4")
    _clear_changes(seen, baseline, shared[1])
    _own_noise(traits, seen, shared[1], error, own, noise)
    _shared_errors(traits, seen, baseline, own, shared)

    product, log_determinant, zero, one = np.ones(count), 0.0, np.float32(0), np.float32(1)
    for k, tick in enumerate(seen.ticks):
        far, reached = np.float32(own.speed * max(tick - reached, 0)), max(tick, reached)
        for i in range(count):
            deviation = np.sqrt(noise[k, i] + far * far * traits.leftover[i])
            weights[k, i] = one / deviation
            product[i] *= deviation if deviation < np.inf else one
            degrees[i] += zero if deviation < np.inf else one
        if k >= still:
            factors = vectors[k - still], shrinks[k - still]
            log_determinant += motion.factorise(traits.modes, far, weights[k], *factors)
    power = (tuning.DEGREES + slices) / 2
    spread = Covariance(weights, noise, shared, vectors, shrinks, degrees, power, 0.0)
    for factor in shared:
        decorrelate(factor, spread, sums)
    _orthogonalise(shared, product, sums)
    return Covariance(*spread[:-1], -log_determinant / 2 - log_product(product))


@inner
def _clear_changes(seen: Evidence, baseline: np.ndarray, y: np.ndarray) -> None:
    """Those that stand out from the noise, which must not excuse itself."""
    for k in range(len(y)):
        for i in range(len(baseline)):
            change, variance = seen.changes[k, i] - seen.rest[i], seen.noise[k, i]
            excess = change * change - np.float32(9) * (variance + baseline[i] * baseline[i])
            y[k, i] = excess / change if excess > 0 else np.float32(0)


@inner
def _own_noise(
    traits: Traits, seen: Evidence, y: np.ndarray, error: np.ndarray, own: Variant, out: np.ndarray
) -> None:
    """Each slice's: of the readings, of the course, and from a lag or an uneven gain."""
    (slices, count), zero, uneven = y.shape, np.float32(0), np.float32(own.gain / 5)
    for k in range(slices):
        before, after = max(k - 1, 0), min(k + 1, slices - 1)
        back = np.float32(own.lag / max(seen.ticks[k] - seen.ticks[before], 1))
        ahead = np.float32(own.lag / max(seen.ticks[after] - seen.ticks[k], 1) / 2)
        for i in range(count):
            since, until = abs(y[k, i] - y[before, i]) * back, abs(y[after, i] - y[k, i]) * ahead
            since = since if seen.noise[before, i] < np.inf else zero
            slip = max(since, until if seen.noise[after, i] < np.inf else zero)
            stray = uneven * y[k, i]
            added = np.float32(9) * slip * slip if traits.growth[i] else slip * slip + stray * stray
            out[k, i] = seen.noise[k, i] + error[k, i] + added


@inner
def _shared_errors(
    traits: Traits, seen: Evidence, baseline: np.ndarray, own: Variant, shared: np.ndarray
) -> None:
    """The baseline's and the gain's, in place of the changes in `shared[1]`."""
    y, gain, growth = shared[1], np.float32(own.gain), traits.growth
    for k in range(len(y)):
        for i in range(len(baseline)):
            shared[0, k, i] = baseline[i]
            y[k, i] *= np.float32(1) if growth[i] else gain
    for i in range(len(baseline)):
        for k in range(len(y) if growth[i] else 0):
            risen = 1 - math.exp(-growth[i] * y[k, i]) if y[k, i] > 0 else 0
            y[k, i] = (gain / growth[i] + seen.background[i]) * risen


@inner
def _orthogonalise(shared: np.ndarray, product: np.ndarray, sums: np.ndarray) -> None:
    """Turn each instrument's two factors U into P, where inverse(I + UU') is I - PP' (Woodbury).

    `product` is multiplied by the root of the determinant.
    """
    _, slices, count = shared.shape
    for i in range(count):
        sums[0, i], sums[1, i], sums[2, i] = 1, 0, 1
    for k in range(slices):
        for i in range(count):
            sums[0, i] += shared[0, k, i] * shared[0, k, i]
            sums[1, i] += shared[0, k, i] * shared[1, k, i]
            sums[2, i] += shared[1, k, i] * shared[1, k, i]
    for i in range(count):  # Cholesky's factor of I + U'U
        first, along = np.sqrt(sums[0, i]), sums[1, i] / sums[0, i]
        second = np.sqrt(max(sums[2, i] - along * sums[1, i], np.float32(1)))
        sums[0, i], sums[1, i], sums[2, i] = np.float32(1) / first, along, np.float32(1) / second
        product[i] *= first * second
    for k in range(slices):
        for i in range(count):
            shared[1, k, i] = (shared[1, k, i] - sums[1, i] * shared[0, k, i]) * sums[2, i]
            shared[0, k, i] *= sums[0, i]


@inner
def decorrelate(rows: np.ndarray, spread: Covariance, scratch: np.ndarray) -> None:
    """Turn slices x instruments into standard errors. A manoeuvre is followed slice by slice."""
    (slices, count), still = rows.shape, len(rows) - len(spread.modes)
    for k in range(still):
        for i in range(count):
            rows[k, i] *= spread.weights[k, i]
    moved, steps = scratch[0], scratch[1]
    for i in range(count):
        moved[i] = 0
    for k in range(still, slices):
        for i in range(count):
            rows[k, i] -= moved[i]
        factors = spread.modes[k - still], spread.mode_shrinks[k - still]
        motion.follow(rows[k], spread.weights[k], spread.noise[k], *factors, steps, scratch[2])
        for i in range(count):
            moved[i] += steps[i]


@inner
def log_product(factors: np.ndarray) -> float:
    """A logarithm costs more than the rest of a leaf, so one serves all that do not overflow."""
    product = 1.0
    for i in range(len(factors)):
        product *= factors[i]
    if 1e-200 < product < 1e200:
        return math.log(product)
    total = 0.0
    for factor in factors:
        total += math.log(factor)
    return total
