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

from monitor.compiled import compiled, inner
from monitor.models import motion

SUMS, BASE = 3, 2  # the rows that `log_likelihood` needs, and the one for its result


class Evidence(NamedTuple):
    """What a transient has shown. A slice is each instrument's mean over some ticks."""

    ticks: np.ndarray  # of the slices, oldest first
    changes: np.ndarray  # slices x instruments, from the baseline; 0 where lost
    noise: np.ndarray  # their variance; infinite where lost
    stops: np.ndarray  # the least and the greatest change that each instrument can show
    rest: np.ndarray  # the change to expect with no fault
    start: np.ndarray  # the baseline, as the training plant would read it
    has_baseline: bool  # if not, it is only a guess, and a fault begins where its family did


class Covariance(NamedTuple):
    weights: np.ndarray  # slices x instruments: one over the standard error
    noise: np.ndarray  # the part of that variance that is no movement
    shared: np.ndarray  # 2 x slices x instruments: what the baseline and the gain can explain
    modes: np.ndarray  # slices x modes x instruments, or no slices for a plant that holds
    mode_shrinks: np.ndarray  # slices x modes
    degrees: np.ndarray  # by instrument. Lost slices add to them, so all leaves have one power
    power: float
    log_scale: float  # the part of the log-likelihood that no hypothesis changes


@compiled
def covariance(
    seen: Evidence,
    error: np.ndarray,
    baseline: np.ndarray,
    gain: float,
    lag: float,
    growth: np.ndarray,
    background: np.ndarray,
    speed: float,
    last_normal: int,
    modes: np.ndarray,
    leftover: np.ndarray,
    degrees: float,
) -> Covariance:
    """Unless `speed` is 0, a manoeuvre has made that share of a fast step in each tick since.

    `growth` is the noise of the instruments whose level is a logarithm, and 0 for the others. Such
    an offset may be a `background` that adds, so it is in doubt once the reading has risen.
    """
    slices, count = seen.changes.shape
    moving, zero, one = slices if speed else 0, np.float32(0), np.float32(1)
    weights, noise = np.empty((slices, count), "f4"), np.empty((slices, count), "f4")
    shared, freedom = np.empty((2, slices, count), "f4"), np.full(count, degrees, "f4")
    vectors, shrinks = (
        np.empty((moving, len(modes), count), "f4"),
        np.empty((moving, len(modes)), "f4"),
    )
    product, sums, log_determinant = np.ones(count), np.empty((SUMS, count), "f4"), 0.0
    y, gain = shared[1], np.float32(gain)
    # A slow ramp goes on for some time before it is noticed.
    reached = last_normal - 1 / math.sqrt(speed) if speed else np.inf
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
            own = np.float32(9) * slip * slip if growth[i] else slip * slip + stray * stray
            noise[k, i] = seen.noise[k, i] + error[k, i] + own
        for i in range(count):
            deviation = np.sqrt(noise[k, i] + far * far * leftover[i])
            weights[k, i] = one / deviation
            product[i] *= deviation if deviation < np.inf else one
            freedom[i] += zero if deviation < np.inf else one
        if moving:
            log_determinant += motion.factorise(modes, far, weights[k], vectors[k], shrinks[k])
    for k in range(slices):
        for i in range(count):
            shared[0, k, i] = baseline[i]
            y[k, i] *= one if growth[i] else gain
    for i in range(count):
        for k in range(slices if growth[i] else 0):
            risen = 1 - math.exp(-growth[i] * y[k, i]) if y[k, i] > 0 else 0
            y[k, i] = (gain / growth[i] + background[i]) * risen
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
    slices, count = rows.shape
    if not len(spread.modes):
        for k in range(slices):
            for i in range(count):
                rows[k, i] *= spread.weights[k, i]
        return
    moved, steps = scratch[0], scratch[1]
    for i in range(count):
        moved[i] = 0
    for k in range(slices):
        for i in range(count):
            rows[k, i] -= moved[i]
        given = spread.weights[k], spread.noise[k], spread.modes[k], spread.mode_shrinks[k]
        motion.follow(rows[k], *given, steps, scratch[2])
        for i in range(count):
            moved[i] += steps[i]


@inner
def project(rows: np.ndarray, spread: Covariance, sums: np.ndarray) -> None:
    """Decorrelate `rows`. `sums` takes their parts along the shared factors, and their squares."""
    decorrelate(rows, spread, sums)
    slices, count = rows.shape
    for i in range(count):
        sums[0, i] = sums[1, i] = sums[2, i] = 0
    for k in range(slices):
        for i in range(count):
            sums[0, i] += rows[k, i] * spread.shared[0, k, i]
            sums[1, i] += rows[k, i] * spread.shared[1, k, i]
            sums[2, i] += rows[k, i] * rows[k, i]


@inner
def log_likelihood(residuals: np.ndarray, spread: Covariance, sums: np.ndarray) -> float:
    """Projects `residuals`. Each leaf's factor goes to `sums[BASE]`, to be raised to -`power`."""
    project(residuals, spread, sums)
    for i in range(residuals.shape[1]):
        square = sums[2, i] - sums[0, i] * sums[0, i] - sums[1, i] * sums[1, i]
        sums[BASE, i] = np.float32(1) + max(square, np.float32(0)) / spread.degrees[i]
    return spread.log_scale - spread.power * _log_product(sums[BASE])


@inner
def _log_product(factors: np.ndarray) -> float:
    """A logarithm costs more than the rest of a leaf, so it is taken only before an overflow."""
    total, product = 0.0, 1.0
    for factor in factors:
        product *= factor
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)
