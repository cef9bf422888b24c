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

from monitor.models import motion
from monitor.models.compiled import compiled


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
    shared: np.ndarray  # 2 x slices x instruments: the baseline's and the gain's factor
    shrinks: np.ndarray  # 2 x instruments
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
    reach: np.ndarray,
    modes: np.ndarray,
    leftover: np.ndarray,
    degrees: float,
) -> Covariance:
    """`reach` is how many fast steps of a manoeuvre each slice may be from the one before.

    `growth` is the noise of the instruments whose level is a logarithm, and 0 for the others. Such
    an offset may be a `background` that adds, so it is in doubt once the reading has risen.
    """
    slices, count = seen.changes.shape
    y = np.empty((slices, count), np.float32)
    for k in range(
        slices
    ):  # the changes that stand out from the noise, which must not excuse itself
        for i in range(count):
            change = seen.changes[k, i] - seen.rest[i]
            excess = change**2 - 9 * (seen.noise[k, i] + baseline[i] ** 2)
            y[k, i] = excess / change if excess > 0 else 0
    moving = slices if len(reach) else 0
    weights, shared = (
        np.empty((slices, count), np.float32),
        np.empty((2, slices, count), np.float32),
    )
    shrinks, freedom = np.empty((2, count), np.float32), np.empty(count, np.float32)
    vectors = np.empty((moving, len(modes), count), np.float32)
    mode_shrinks = np.empty((moving, len(modes)), np.float32)
    noise = np.empty((slices, count), np.float32)
    product, log_determinant = np.empty(count), 0.0
    for i in range(count):
        product[i], freedom[i] = 1, degrees
    for k in range(slices):
        before, after = max(k - 1, 0), min(k + 1, slices - 1)
        back = np.float32(lag / max(seen.ticks[k] - seen.ticks[before], 1))
        ahead = np.float32(lag / max(seen.ticks[after] - seen.ticks[k], 1))
        far = np.float32(reach[k] if moving else 0)
        for i in range(count):
            slip = abs(y[k, i] - y[before, i]) * back if seen.noise[before, i] < np.inf else 0
            slip = max(
                slip, abs(y[after, i] - y[k, i]) * ahead / 2 if seen.noise[after, i] < np.inf else 0
            )
            slip *= 3 if growth[i] else 1
            variance = seen.noise[k, i] + error[k, i] + slip * slip
            variance += (gain * y[k, i] / 5) ** 2 if not growth[i] else 0
            noise[k, i] = variance
            variance += far * far * leftover[i]
            weights[k, i] = 1 / math.sqrt(variance)
            product[i] *= math.sqrt(variance) if variance < np.inf else 1
            freedom[i] += variance == np.inf
            shared[0, k, i] = baseline[i]
            shared[1, k, i] = gain * y[k, i]
        for i in range(count):
            if growth[i]:
                risen = 1 - math.exp(-growth[i] * max(y[k, i], 0))
                shared[1, k, i] = (gain / growth[i] + background[i]) * risen
        if moving:
            log_determinant += motion.factorise(modes, far, weights[k], vectors[k], mode_shrinks[k])
    power = (degrees + slices) / 2
    spread = Covariance(weights, noise, shared, shrinks, vectors, mode_shrinks, freedom, power, 0.0)
    for factor in range(2):
        decorrelate(shared[factor], spread)
        if factor:
            _shrink(shared[1], shared, shrinks, 0, np.empty(count, np.float32))
        for i in range(count):
            shrinks[factor, i] = 1
        for k in range(slices):
            for i in range(count):
                shrinks[factor, i] += shared[factor, k, i] ** 2
        for i in range(count):
            root = math.sqrt(shrinks[factor, i])
            product[i] *= root
            shrinks[factor, i] = 1 / (shrinks[factor, i] + root)
    for i in range(count):
        log_determinant += 2 * math.log(product[i])
    return Covariance(*spread[:-1], -log_determinant / 2)


@compiled
def decorrelate(rows: np.ndarray, spread: Covariance) -> None:
    """Turn slices x instruments into standard errors. A manoeuvre is followed slice by slice."""
    slices, count = rows.shape
    if not len(spread.modes):
        for k in range(slices):
            for i in range(count):
                rows[k, i] *= spread.weights[k, i]
        return
    moved, steps = np.zeros(count, np.float32), np.empty(count, np.float32)
    for k in range(slices):
        for i in range(count):
            rows[k, i] -= moved[i]
        given = spread.weights[k], spread.noise[k], spread.modes[k], spread.mode_shrinks[k]
        motion.follow(rows[k], *given, steps)
        for i in range(count):
            moved[i] += steps[i]


@compiled
def _shrink(
    rows: np.ndarray, shared: np.ndarray, shrinks: np.ndarray, factor: int, along: np.ndarray
) -> None:
    """Whiten along one factor, for each instrument's column."""
    slices, count = rows.shape
    for i in range(count):
        along[i] = 0
    for k in range(slices):
        for i in range(count):
            along[i] += rows[k, i] * shared[factor, k, i]
    for k in range(slices):
        for i in range(count):
            rows[k, i] -= along[i] * shrinks[factor, i] * shared[factor, k, i]


@compiled
def standardise(rows: np.ndarray, spread: Covariance, scratch: np.ndarray) -> None:
    """Whiten slices x instruments in place."""
    decorrelate(rows, spread)
    for factor in range(2):
        _shrink(rows, spread.shared, spread.shrinks, factor, scratch)


@compiled
def log_likelihood(residuals: np.ndarray, spread: Covariance, bases: np.ndarray) -> float:
    """Whitens `residuals`. Each leaf's factor is left in `bases`, to be raised to -`power`."""
    standardise(residuals, spread, bases)
    slices, count = residuals.shape
    for i in range(count):
        bases[i] = 0
    for k in range(slices):
        for i in range(count):
            bases[i] += residuals[k, i] * residuals[k, i]
    for i in range(count):
        bases[i] = 1 + bases[i] / spread.degrees[i]
    total = 0.0
    for first in range(0, count, 16):  # a logarithm costs more than the rest of a leaf
        product = 1.0
        for i in range(first, min(first + 16, count)):
            product *= bases[i]
        total += math.log(product)
    return spread.log_scale - spread.power * total
