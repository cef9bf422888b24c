"""The leaves' likelihood: each instrument's slices under a multivariate Student t.

For instrument i, with changes y from its baseline and an expected course m,

    y - m ~ t(0, diag(noise + course error + (lag dy/dt)^2) + baseline^2 1 1' + gain^2 y y')

The covariance does not depend on the hypothesis. If each kept its own course error, the product
over leaves would reward the confident ones, right or wrong, so all share the leader's. In a
manoeuvre the plant's state is first followed along its modes, which ties the leaves together.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.compiled import inner, nested
from monitor.models import motion, tuning
from monitor.models.severity.network import Courses, Traits, trace

SUMS, BASE = 3, 2  # the rows that `log_likelihood` needs, and the one for its result
VARIANTS = tuple(tuning.Variant(*map(float, each)) for each in (*tuning.HELD, *tuning.MOVING))
TWIN, SIMILAR = VARIANTS.index(tuning.TWIN), VARIANTS.index(tuning.SIMILAR)


class Evidence(NamedTuple):
    """What a transient has shown. A slice is each instrument's mean over some ticks."""

    ticks: np.ndarray  # of the slices, oldest first
    changes: np.ndarray  # slices x instruments, from the baseline; 0 where lost
    noise: np.ndarray  # their variance; infinite where lost
    stops: np.ndarray  # the least and the greatest change that each instrument can show
    rest: np.ndarray  # the change to expect with no fault
    start: np.ndarray  # the baseline, as the training plant would read it
    baseline_error: np.ndarray
    background: np.ndarray  # offsets, which may add to a logarithm's reading and not multiply it
    has_baseline: bool  # if not, it is only a guess, and a fault begins where its family did
    last_normal: int  # see `Transient`
    opened: int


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
    (growth, _, modes, leftover), baseline = traits, baseline_error(seen, variant)
    own, degrees = VARIANTS[variant], tuning.DEGREES
    lag, speed = own.lag, own.speed
    slices, count = seen.changes.shape
    # A slow ramp goes on for some time before it is noticed.
    reached, still = seen.last_normal - 1 / math.sqrt(speed) if speed else np.inf, 0
    while still < slices and seen.ticks[still] <= reached:
        still += 1
    moving, zero, one = slices - still, np.float32(0), np.float32(1)
    weights, noise = np.empty((slices, count), "f4"), np.empty((slices, count), "f4")
    shared, freedom = np.empty((2, slices, count), "f4"), np.full(count, degrees, "f4")
    vectors, shrinks = (
        np.empty((moving, len(modes), count), "f4"),
        np.empty((moving, len(modes)), "f4"),
    )
    product, sums, log_determinant = np.ones(count), np.empty((SUMS, count), "f4"), 0.0
    y, gain = shared[1], np.float32(own.gain)
    for k in range(slices):  # the changes that stand out from noise, which must not excuse itself
        for i in range(count):
            change = seen.changes[k, i] - seen.rest[i]
            excess = change * change - np.float32(9) * (
                seen.noise[k, i] + baseline[i] * baseline[i]
            )
            y[k, i] = excess / change if excess > 0 else zero
    for k in range(slices):
        before, after = max(k - 1, 0), min(k + 1, slices - 1)
        back = np.float32(lag / max(seen.ticks[k] - seen.ticks[before], 1))
        ahead = np.float32(lag / max(seen.ticks[after] - seen.ticks[k], 1) / 2)
        far, reached = (
            np.float32(speed * max(seen.ticks[k] - reached, 0)),
            max(seen.ticks[k], reached),
        )
        for i in range(count):
            since, until = abs(y[k, i] - y[before, i]) * back, abs(y[after, i] - y[k, i]) * ahead
            since = since if seen.noise[before, i] < np.inf else zero
            slip = max(since, until if seen.noise[after, i] < np.inf else zero)
            stray = np.float32(0.2) * gain * y[k, i]
            added = np.float32(9) * slip * slip if growth[i] else slip * slip + stray * stray
            noise[k, i] = seen.noise[k, i] + error[k, i] + added
        for i in range(count):
            deviation = np.sqrt(noise[k, i] + far * far * leftover[i])
            weights[k, i] = one / deviation
            product[i] *= deviation if deviation < np.inf else one
            freedom[i] += zero if deviation < np.inf else one
        if k >= still:
            factors = vectors[k - still], shrinks[k - still]
            log_determinant += motion.factorise(modes, far, weights[k], *factors)
    for k in range(slices):
        for i in range(count):
            shared[0, k, i] = baseline[i]
            y[k, i] *= one if growth[i] else gain
    for i in range(count):
        for k in range(slices if growth[i] else 0):
            risen = 1 - math.exp(-growth[i] * y[k, i]) if y[k, i] > 0 else 0
            y[k, i] = (gain / growth[i] + seen.background[i]) * risen
    spread = Covariance(
        weights, noise, shared, vectors, shrinks, freedom, (degrees + slices) / 2, 0.0
    )
    decorrelate(shared[0], spread, sums)
    decorrelate(shared[1], spread, sums)
    _orthogonalise(shared, product, sums)
    return Covariance(*spread[:-1], -log_determinant / 2 - _log_product(product))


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
        given = (
            spread.weights[k],
            spread.noise[k],
            spread.modes[k - still],
            spread.mode_shrinks[k - still],
        )
        motion.follow(rows[k], *given, steps, scratch[2])
        for i in range(count):
            moved[i] += steps[i]


@inner
def project(rows: np.ndarray, kept: np.ndarray, spread: Covariance, sums: np.ndarray) -> None:
    """Decorrelate `rows` times `kept`. `sums` takes their parts along the shared factors."""
    (slices, count), held = rows.shape, not len(spread.modes)
    if not held:
        for k in range(slices):
            for i in range(count):
                rows[k, i] *= kept[k, i]
        decorrelate(rows, spread, sums)
    for i in range(count):
        sums[0, i] = sums[1, i] = 0
    for k in range(slices):
        for i in range(count):
            z = rows[k, i] * (kept[k, i] * spread.weights[k, i] if held else np.float32(1))
            rows[k, i] = z
            sums[0, i] += z * spread.shared[0, k, i]
            sums[1, i] += z * spread.shared[1, k, i]


@inner
def origin(courses: Courses, seen: Evidence, families: np.ndarray, out: np.ndarray) -> None:
    """The change from which a hypothesis's course sets out."""
    late = len(families) and not seen.has_baseline
    for i in range(len(out)):
        out[i] = courses.starts[families[0], i] - seen.start[i] if late else seen.rest[i]


@inner
def shown(seen: Evidence, i: int, change: float) -> float:
    return min(max(change, seen.stops[0, i]), seen.stops[1, i])


@inner
def log_likelihood(
    seen: Evidence,
    spread: Covariance,
    base: np.ndarray,
    course: np.ndarray,
    misses: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Of a course from `base`. It leaves `misses` and `sums` as `project` would.

    Each leaf's factor goes to `sums[BASE]`, to be raised to -`power`.
    """
    (slices, count), held = course.shape, not len(spread.modes)
    if not held:
        for k in range(slices):
            for i in range(count):
                misses[k, i] = seen.changes[k, i] - shown(seen, i, base[i] + course[k, i])
        decorrelate(misses, spread, sums)
    for i in range(count):
        sums[0, i] = sums[1, i] = sums[2, i] = 0
    for k in range(slices):
        for i in range(count):  # one pass, since a search does little else
            if held:
                miss = seen.changes[k, i] - shown(seen, i, base[i] + course[k, i])
                misses[k, i] = miss * spread.weights[k, i]
            z = misses[k, i]
            sums[0, i] += z * spread.shared[0, k, i]
            sums[1, i] += z * spread.shared[1, k, i]
            sums[2, i] += z * z
    for i in range(count):
        square = sums[2, i] - sums[0, i] * sums[0, i] - sums[1, i] * sums[1, i]
        sums[BASE, i] = np.float32(1) + max(square, np.float32(0)) / spread.degrees[i]
    return spread.log_scale - spread.power * _log_product(sums[BASE])


@inner
def _log_product(factors: np.ndarray) -> float:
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
