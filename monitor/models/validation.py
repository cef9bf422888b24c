"""Instrument validation: which readings to doubt, and what the others imply for the rest.

A reading is out of range when no offset explains it, and stuck when a gauge that jittered as noise
does repeats itself. It is suspect when a small neural network, trained on injected faults, finds
that the other instruments contradict it. The network is asked only about units that have left
their normal, since a reading that agrees with the normal needs no other witness.
"""

import math

import numpy as np

from monitor.bundle import Bundle
from monitor.compiled import compiled, inner
from monitor.messages import SensorState
from monitor.models import calibration, tuning
from monitor.models.windows import STEPS, WINDOW, Features, Scaling
from monitor.plant import Plant

GOOD, MISSING, OUT_OF_RANGE, STUCK, SUSPECT = range(5)
STATES: dict[int, SensorState] = {
    MISSING: "missing",
    OUT_OF_RANGE: "out-of-range",
    STUCK: "stuck",
    SUSPECT: "suspect",
}
# The rows of a unit's table. TRUSTED counts the ticks since an instrument was last in doubt.
# ON_COURSE is 1 where the open transient's hypothesis foretold its last slice.
LAST_STEP, JITTER, REPEATS, SUSPICION, TRUSTED, ON_COURSE, ROWS = range(7)
ERROR_CODES = (99.0, 99.9, 99.99, 999.0, 999.9, 9999.0, 9999.9, 99999.0, 32767.0, 32768.0, 65535.0)
QUANTUM = 1 / 32  # deviations; levels are rounded to it, which lets checkpoints compress


def blank_table(instruments: int) -> np.ndarray:
    table = np.zeros((ROWS, instruments), np.float32)
    table[TRUSTED] = np.inf
    return table


@compiled
def rounded(levels: np.ndarray) -> np.ndarray:
    found = np.empty(levels.shape, np.float32)
    for row in range(len(levels)):
        for i, level in enumerate(levels[row]):
            level = math.copysign(1e30, level) if abs(level) > 1e30 else level
            found[row, i] = np.rint(level / QUANTUM) * QUANTUM
    return found


def by_range(plant: Plant, values: np.ndarray) -> np.ndarray:
    """Each reading's state, where only the end stops judge."""
    outside = (values < plant.bounds[0]) | (values > plant.bounds[1])
    return np.where(outside, OUT_OF_RANGE, np.isnan(values) * MISSING).astype(np.int8)


@compiled
def distrust(tables: np.ndarray, doubted: np.ndarray) -> np.ndarray:
    """Note the doubted readings. Returns the units that have any in their windows."""
    touched = np.zeros(len(tables), np.bool_)
    for unit in range(len(tables)):
        for i in range(doubted.shape[1]):
            tables[unit, TRUSTED, i] = 0 if doubted[unit, i] else tables[unit, TRUSTED, i]
            touched[unit] |= tables[unit, TRUSTED, i] < WINDOW
    return touched.nonzero()[0]


def trusted_part(windows: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """An instrument is caught some time after it fails, so all that it read before is in doubt."""
    lags = np.arange(WINDOW)[::-1, None]
    return np.where(lags < tables[:, None, TRUSTED], windows, np.float32(np.nan))


class Validator:
    def __init__(self, bundle: Bundle, scaling: Scaling) -> None:
        self.plant, self.scaling = bundle.plant, scaling
        self.model = bundle.model("validator") if bundle.has("validator") else None
        self.stops = self.plant.to_levels(self.plant.stops).astype(np.float32)

    def accuse(
        self,
        tables: np.ndarray,
        learnt: np.ndarray,
        levels: np.ndarray,
        planes: np.ndarray,
        far: np.ndarray,
        rows: np.ndarray,
    ) -> np.ndarray:
        """Bring the suspicion of some rows' readings up to date, and return the suspects."""
        suspicion = tables[rows, SUSPICION]
        if not self.model:
            return suspicion > 0
        odds, implied = self.model(planes[rows])
        if odds.max() < tuning.ACQUIT and not suspicion.any():
            return suspicion > 0
        seen = levels[rows] - learnt[rows, calibration.OFFSET] - self.scaling.centre
        # A drift passes for noise that persists, so only the steps' scatter counts.
        scatter = np.sqrt(np.maximum(learnt[rows, calibration.STEP_VARIANCE], 1))
        miss, step = seen - implied, tables[rows, LAST_STEP] * (tables[rows, REPEATS] == 0)
        innocent = (np.abs(miss) < tuning.AGREEMENT * scatter) | ~far[rows] & (miss == miss)
        lately = np.abs(planes[rows, STEPS // 2 : STEPS]).max(axis=1)  # as asinh(change) / 2
        still = lately < np.arcsinh(tuning.AGREEMENT * scatter) / 2
        innocent |= still & (tables[rows, ON_COURSE] > 0) & (suspicion == 0)
        fallen = planes[rows, :STEPS].max(axis=1) > 1.3  # by over six deviations
        innocent |= self.plant.believed & (seen > 0) & (~fallen | (miss > 0))
        jumped = np.abs(step) > tuning.JUMP * scatter
        jumped &= jumped.sum(axis=1, keepdims=True) <= tuning.MOST_LIARS
        jumped &= miss * step > step**2 / 3
        accused = (odds > np.where(jumped, tuning.ACQUIT, tuning.ACCUSE)) & (miss == miss)
        suspicion -= (innocent | (odds < tuning.ACQUIT)) & (suspicion > 0)
        suspicion[accused & ~innocent] = tuning.SUSPICION_READINGS
        tables[rows, SUSPICION], suspect = suspicion, suspicion > 0
        return suspect & (suspect.sum(axis=1, keepdims=True) <= tuning.MOST_LIARS)

    def filled(self, features: Features) -> Features:
        """Features that leave the bad readings out, with estimates in their place."""
        model = self.model
        return self.scaling.filled(features, lambda planes: model(planes)[1]) if model else features


@inner
def screen(
    table: np.ndarray,
    learnt: np.ndarray,
    levels: np.ndarray,
    elapsed: int,
    stops: np.ndarray,
    states: np.ndarray,
) -> int:
    """Fill in each reading's state by itself, and count the good. One out of range becomes lost."""
    good = 0
    for i in range(len(levels)):
        table[TRUSTED, i] += elapsed
        level = levels[i]
        own = level - learnt[calibration.OFFSET, i]
        states[i] = GOOD if level == level else MISSING
        if (
            max(level, own) < stops[0, i] - tuning.FAR_OUT
            or min(level, own) > stops[1, i] + tuning.FAR_OUT
        ):
            states[i], levels[i] = OUT_OF_RANGE, np.nan
        step = levels[i] - learnt[calibration.LAST, i]
        if step == 0:
            table[REPEATS, i] += 1
            # A gauge at an end stop, or a stopped pump at zero, rightly repeats itself.
            resting = min(abs(own), abs(own - stops[0, i]), abs(own - stops[1, i])) < 3
            if table[REPEATS, i] >= tuning.STUCK_READINGS and not resting:
                states[i] = STUCK if table[JITTER, i] > 0.3 else GOOD
        elif step == step:
            # A gauge with a deadband, or with no noise, never builds up a record of jitter.
            fine = learnt[calibration.DEADBAND, i] < 0.2 and table[REPEATS, i] < 3
            jittered = step * table[LAST_STEP, i] < 0 and 0.1 < abs(step) < 20
            jitter = table[JITTER, i]
            table[JITTER, i] = jitter + (jittered - jitter) / 16 if fine else 0
            table[REPEATS, i], table[LAST_STEP, i] = 0, step
        good += states[i] == GOOD
    return good
