"""Calibration: each unit's own normal, learnt as it runs.

A healthy instrument reads `state + offset + noise`. The state is the training plant's, and moves
only in manoeuvres. The offset is the site's, and drifts slowly. The noise has a scatter, a
correlation from one reading to the next and, behind a historian, a deadband.

Each snapshot is first compared with the normal. A departure opens a transient, and the network
says whether it is a fault, a manoeuvre or nothing. Only a unit that is judged normal learns, no
outlier is learnt, and offsets are bounded, so a leak that grows over hours cannot become normal.
In a manoeuvre the state follows the readings along the plant's modes, and the offsets stand still.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.compiled import compiled, inner
from monitor.models import motion
from monitor.models.tuning import LEARNING, TOLERANCE
from monitor.plant import Plant

# The rows of a unit's table, each with a value for every instrument.
(
    NORMAL,  # the level that it should read now
    OFFSET,  # that level less the training plant's
    READINGS,  # behind the noise's figures
    VARIANCE,  # of one reading about the normal, allowing for how little is known
    DEADBAND,
    PERSISTENCE,  # how many readings are worth one independent one
    SCORE,  # over 1, it has departed
    DISMISSED,  # the score that the network has already found harmless
    ANCHOR,  # the offset when it was first learnt
    COUNT,  # the readings behind the normal
    RESIDUAL_VARIANCE,
    STEP_VARIANCE,
    LAST,  # reading
    FAST,  # running means of the residual, in scatters
    SLOW,
    VELOCITY,  # of the state in a manoeuvre
    STEP,  # by which the normal would follow this snapshot in one
    ROWS,
) = range(18)
SHOWN = ANCHOR  # the rows before it are for the assessment
WORK_ROWS = 5  # of scratch for `compare`, and one more for each mode
FAST_RATE, SLOW_RATE = 1 / 6, 1 / 30


class Normal(NamedTuple):
    """Normal operation of the training plant, in levels."""

    starts: np.ndarray  # steady states x instruments
    modes: np.ndarray  # the directions in which it moves, each as long as a fast step
    leftover: np.ndarray  # the variance of such a step beside them
    swing: np.ndarray  # how far a manoeuvre takes each instrument from a steady state
    steps: np.ndarray  # how far a fast step moves each instrument
    spread: np.ndarray  # of the offsets between sites
    lows: np.ndarray  # of the offsets within a healthy range; infinite where there is none
    highs: np.ndarray

    @classmethod
    def of(cls, plant: Plant, tables: dict[str, np.ndarray]) -> "Normal":
        spans = [each.healthy or (np.nan, np.nan) for each in plant.instruments]
        lows, highs = plant.to_levels(np.transpose(spans)) - tables["centre"]
        spread = np.hypot(LEARNING.calibration, np.nan_to_num(np.maximum(highs, -lows) / 2))
        spread = np.where(plant.relative, LEARNING.background / plant.noise, spread)
        lows = np.where(plant.relative, -np.inf, np.nan_to_num(lows, nan=np.inf))
        starts, modes, leftover, swing = (tables[name] for name in cls._fields[:4])
        # Another plant moves each instrument somewhat more or less.
        steps = np.sqrt((modes**2).sum(axis=0) + leftover)
        moves = steps > LEARNING.slightest_step
        modes, steps = modes * moves, steps * moves
        leftover = leftover * moves + (TOLERANCE.share * steps) ** 2
        swing = 1.25 * swing + TOLERANCE.share * np.ptp(starts, axis=0) * moves
        arrays = (
            starts,
            modes,
            leftover,
            swing,
            steps,
            spread,
            lows,
            np.nan_to_num(highs, nan=-np.inf),
        )
        return cls(*(np.ascontiguousarray(each, np.float32) for each in arrays))

    def nearest(self, levels: np.ndarray) -> np.ndarray:
        return self.starts[_nearest_start(self.starts, self.spread, levels.astype(np.float32))]

    def outside(self, levels: np.ndarray, scatter: np.ndarray) -> np.ndarray:
        """Which of the training plant's levels no manoeuvre would reach."""
        return np.abs(levels - self.nearest(levels)) > self.swing + LEARNING.drift * scatter


def blank_table(instruments: int) -> np.ndarray:
    table = np.zeros((ROWS, instruments), np.float32)
    table[[NORMAL, LAST]] = np.nan
    table[DEADBAND], table[[VARIANCE, PERSISTENCE]] = LEARNING.deadband, 1
    return table


def settle(table: np.ndarray, state: np.ndarray, levels: np.ndarray) -> None:
    """Take the plant to be at a steady state, with the offsets that `levels` show there."""
    known = ~np.isnan(levels + table[LAST])
    table[OFFSET] = table[ANCHOR] = np.where(known, levels - state, table[OFFSET])
    table[NORMAL] = state + table[OFFSET]
    table[COUNT, known] = 1
    table[[FAST, SLOW, SCORE, DISMISSED, STEP]] = 0


def rebase(table: np.ndarray, normal: Normal) -> None:
    """Measure the offsets afresh, from the steady states of other models."""
    known = table[COUNT] > 0
    if known.any():
        state = normal.nearest(np.where(known, table[NORMAL], np.nan))
        table[NORMAL] = np.where(known, table[NORMAL], state)
        table[OFFSET] = table[ANCHOR] = table[NORMAL] - state


def move(table: np.ndarray, levels: np.ndarray, normal: Normal) -> None:
    """Catch up with a manoeuvre that has just been recognised."""
    moved = np.abs(levels - table[NORMAL]) < 60 * normal.steps
    table[NORMAL, moved] = levels[moved]
    table[np.ix_([FAST, SLOW, DISMISSED], moved)] = 0
    table[STEP] = 0


def scatter(table: np.ndarray) -> np.ndarray:
    return np.sqrt(table[..., VARIANCE, :] + table[..., DEADBAND, :] ** 2 / 3)


@compiled
def changes(
    levels: np.ndarray, normal: np.ndarray, scatter: np.ndarray, states: np.ndarray
) -> np.ndarray:
    """Of the good readings from the normal, in scatters."""
    found = np.zeros(levels.shape, np.float32)
    for row in range(len(levels)):
        for i in range(levels.shape[1]):
            moved = (levels[row, i] - normal[row, i]) / scatter[row, i]
            found[row, i] = moved if states[row, i] == 0 and moved == moved else 0
    return found


@inner
def has_wandered(table: np.ndarray, i: int, level: float, moving: bool, normal: Normal) -> bool:
    """Whether a reading is farther from its first calibration than drift and noise explain."""
    miss, reach = level - table[NORMAL, i], float(LEARNING.drift)
    if normal.highs[i] == -np.inf:  # it has no healthy range, in which to trail a drift
        miss += table[OFFSET, i] - table[ANCHOR, i]
        reach *= max(1, math.sqrt(table[VARIANCE, i]) / 2)
    return abs(miss) > reach + normal.swing[i] * moving


def progress(tables: np.ndarray) -> np.ndarray:
    return np.minimum(tables[:, READINGS].max(axis=1) / LEARNING.readings, 1)


def correlation_readings(table: np.ndarray) -> np.ndarray:
    """The noise's time constant, from its persistence (1 + r) / (1 - r)."""
    return (table[PERSISTENCE] - 1) / 2


@inner
def _nearest(starts: np.ndarray, spread: np.ndarray, levels: np.ndarray) -> int:
    best, least = 0, np.inf
    for state in range(len(starts)):
        distance = np.float32(0)
        for i in range(len(levels)):
            miss = abs(levels[i] - starts[state, i]) / spread[i]
            distance += miss * min(miss, np.float32(2)) if miss == miss else np.float32(0)
        if distance < least:
            best, least = state, float(distance)
    return best


@compiled
def _nearest_start(starts: np.ndarray, spread: np.ndarray, levels: np.ndarray) -> int:
    return _nearest(starts, spread, levels)


@inner
def begin(table: np.ndarray, levels: np.ndarray, normal: Normal, scratch: np.ndarray) -> bool:
    """Start a new unit from the nearest steady state. Returns whether it stands far from it."""
    for i in range(len(levels)):
        if table[COUNT, i]:
            return False
        scratch[i] = levels[i] - table[OFFSET, i]
    far = False
    for i, state in enumerate(normal.starts[_nearest(normal.starts, normal.spread, scratch)]):
        table[NORMAL, i] = state + table[OFFSET, i]
        far |= abs(levels[i] - table[NORMAL, i]) > LEARNING.outlier
    return far


@inner
def compare(
    table: np.ndarray,
    levels: np.ndarray,
    reach: float,
    normal: Normal,
    period_s: float,
    work: np.ndarray,
) -> tuple[bool, float]:
    """Score a snapshot, `reach` steps of a manoeuvre on. Is a departure new, and how large?"""
    count, memory, score = len(levels), LEARNING.memory_s / period_s, 0.0
    residual, weight, noise, scratch = work[0], work[1], work[2], work[3]
    shrinks, vectors = work[4, : len(normal.modes)], work[WORK_ROWS:]
    for i in range(count):
        variance = table[VARIANCE, i] + table[DEADBAND, i] ** 2 / 3
        noise[i] = variance + (
            variance / table[COUNT, i] if table[COUNT, i] else normal.spread[i] ** 2
        )
        miss = levels[i] - table[NORMAL, i]
        weight[i] = 1 / math.sqrt(noise[i] + reach * normal.leftover[i]) if miss == miss else 0
        residual[i] = miss * (1 if reach else weight[i]) if miss == miss else 0
    if reach:
        motion.factorise(normal.modes, reach, weight, vectors, shrinks)
        motion.follow(residual, weight, noise, vectors, shrinks, table[STEP], scratch)
    news, outliers = 0, 0
    for i in range(count):
        if weight[i]:
            clipped = min(max(residual[i], -2 * LEARNING.departure), 2 * LEARNING.departure)
            table[FAST, i] += FAST_RATE * (clipped - table[FAST, i])
            table[SLOW, i] += SLOW_RATE * (clipped - table[SLOW, i])
            persistence, behind = table[PERSISTENCE, i], max(table[COUNT, i], 1)
            trailing = LEARNING.wander * behind / memory * weight[i] * (normal.highs[i] > -np.inf)
            # A running mean takes lasting noise, and the normal's own error, for a change.
            shared = persistence / behind + trailing**2 + (table[DEADBAND, i] * weight[i]) ** 2 / 3
            fast = table[FAST, i] ** 2 / (1 / (1 + 2 / FAST_RATE / persistence) + shared)
            slow = table[SLOW, i] ** 2 / (1 / (1 + 2 / SLOW_RATE / persistence) + shared)
            table[SCORE, i] = math.sqrt(max(fast, slow, residual[i] ** 2 / 4)) / LEARNING.departure
            table[DISMISSED, i] *= 1 - SLOW_RATE / 3
            news += table[SCORE, i] > max(1, table[DISMISSED, i])
            outliers += abs(residual[i]) > LEARNING.outlier and table[DISMISSED, i] < 1
            score = max(score, table[SCORE, i])
    astray = 0
    if reach:  # a fault may follow the modes too, but not for ever
        for i in range(count):
            scratch[i] = table[NORMAL, i] - table[OFFSET, i]
        for i, state in enumerate(normal.starts[_nearest(normal.starts, normal.spread, scratch)]):
            slack = normal.swing[i] + LEARNING.drift * math.sqrt(table[VARIANCE, i])
            astray += abs(scratch[i] - state) > slack
    return news > 0 or outliers > 1 or astray > 1, score


@inner
def is_restless(table: np.ndarray) -> bool:
    """Whether two instruments of a new unit have moved by more than the profile's noise explains.

    It would learn a small fault as its own noise before any score rose. One may be a controller.
    """
    learnt, moved = False, 0
    for i in range(table.shape[1]):
        variance = table[VARIANCE, i] + table[DEADBAND, i] ** 2 / 3
        moved += table[FAST, i] ** 2 * variance > LEARNING.restless**2
        learnt |= table[READINGS, i] >= LEARNING.readings
    return moved > 1 and not learnt


@inner
def learn(
    table: np.ndarray,
    levels: np.ndarray,
    doubted: np.ndarray,
    elapsed: int,
    moving: float,
    healthy: bool,
    normal: Normal,
    period_s: float,
) -> float:
    """Learn from a unit that is `healthy`. Returns the ticks that its manoeuvre has left."""
    memory, speed = LEARNING.memory_s / period_s / elapsed, 0.0
    for i in range(len(levels)):
        level = levels[i]
        step, miss = level - table[LAST, i], level - table[NORMAL, i]
        if level == level:
            table[LAST, i] = level
        if step == step:  # the finest step, forgotten while the gauge repeats itself
            wider = min(table[DEADBAND, i] + 0.02, LEARNING.deadband)
            table[DEADBAND, i] = min(abs(step), table[DEADBAND, i]) if step else wider
        at_rest = abs(level) + abs(table[NORMAL, i] - table[OFFSET, i]) < LEARNING.outlier
        if at_rest and table[OFFSET, i] > 2 * LEARNING.outlier:  # it was a flow, now stopped
            table[NORMAL, i] -= table[OFFSET, i]
            table[OFFSET, i] = table[ANCHOR, i] = 0
            continue
        lead = table[OFFSET, i] - table[ANCHOR, i]
        if doubted[i] and lead * miss > 0 and abs(lead) < 2 * LEARNING.drift:
            table[OFFSET, i] -= lead  # it was drifting already
            table[NORMAL, i] -= lead
        if doubted[i] or not (healthy and miss == miss):
            continue
        variance = table[VARIANCE, i] + table[DEADBAND, i] ** 2 / 3
        if moving > 0:
            table[NORMAL, i] += table[STEP, i]
            table[VELOCITY, i] += FAST_RATE / 2 * (table[STEP, i] - table[VELOCITY, i])
            speed += table[VELOCITY, i] ** 2 / variance
            miss, step = miss - table[STEP, i], step - table[VELOCITY, i]
        first = table[COUNT, i] == 0
        if not first and miss**2 > LEARNING.outlier**2 * variance:
            continue
        table[COUNT, i] = min(table[COUNT, i] + 1, max(memory, 1))
        low, high = -4 * normal.spread[i], 4 * normal.spread[i]
        learning = table[READINGS, i] < LEARNING.readings
        if not learning:
            low = min(table[ANCHOR, i], normal.lows[i]) - LEARNING.drift
            high = max(table[ANCHOR, i], normal.highs[i]) + LEARNING.drift
        shift = miss / table[COUNT, i]
        if table[COUNT, i] >= memory:
            shift = min(max(shift, -LEARNING.creep / memory), LEARNING.creep / memory)
        shift = min(max(shift, min(low - table[OFFSET, i], 0)), max(high - table[OFFSET, i], 0))
        table[OFFSET, i] += shift
        table[NORMAL, i] += shift
        if learning:
            table[ANCHOR, i] = table[OFFSET, i]
        # A trend must not pass for noise, until the network has found it harmless.
        plain = table[SCORE, i] < max(0.5, min(table[DISMISSED, i], 2), 1 - table[READINGS, i] / 60)
        if step == step and plain and not first and (learning or moving <= 0):
            if moving > 0:  # only the steps tell the noise from the manoeuvre
                miss = math.sqrt(min(step**2 / 2, 9 * variance))
            table[READINGS, i] += 1
            rate = 1 / min(table[READINGS, i], 3 * LEARNING.readings)
            table[RESIDUAL_VARIANCE, i] += rate * (miss**2 - table[RESIDUAL_VARIANCE, i])
            table[STEP_VARIANCE, i] += rate * (
                min(step**2, 50 * variance) - table[STEP_VARIANCE, i]
            )
        # The profile's white noise counts as two readings, and a young figure is widened.
        seen = min(table[READINGS, i], 3 * LEARNING.readings)
        total, steps = (
            seen * table[RESIDUAL_VARIANCE, i] + 2,
            seen * table[STEP_VARIANCE, i] + 4,
        )
        total = min(total, steps / (1 - LEARNING.correlation))  # more would be a trend
        table[VARIANCE, i] = max(total / (seen + 2), LEARNING.least_variance) * (
            1 + 10 / (seen + 1)
        )
        correlation = min(max(1 - steps / total / 2, 0), LEARNING.correlation)
        table[PERSISTENCE, i] = (1 + correlation) / (1 - correlation)
    if moving > 0 and healthy:
        still = speed < len(normal.modes) * FAST_RATE**2
        moving = moving - elapsed if still else LEARNING.settling_s / period_s
        if moving <= 0:  # the last step's noise is still in the normal
            for i in range(len(levels)):
                table[COUNT, i] = min(table[COUNT, i], 2 if normal.steps[i] else np.inf)
                table[VELOCITY, i] = 0
    return moving
