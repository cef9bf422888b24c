"""What the rules make of a reading that validation doubts. Only an error code is taken for lost."""

import math

import numpy as np

from monitor.compiled import exact
from monitor.engine.findings import Findings
from monitor.models.validation import ERROR_CODES, GOOD, MISSING, OUT_OF_RANGE, STUCK
from monitor.site import Site

# AGREEING is still suspect, but no longer contradicted. WORSE would mean a worse plant.
SOUND, AGREEING, LOST, DOUBTED, WORSE = range(5)
AGREEMENT = 5  # deviations from what the other instruments imply
# So many times its range past an end stop is no reading. A range that was drafted from normal
# operation is no real one, and an accident may leave it far behind.
BEYOND_REAL, BEYOND_DRAFTED = 1, 10_000


class Doubts:
    def __init__(self, site: Site, drafted: bool) -> None:
        plant = self.plant = site.plant
        low, high = plant.to_levels(plant.stops)
        beyond = (high - low) * (BEYOND_DRAFTED if drafted else BEYOND_REAL)
        with np.errstate(over="ignore"):
            self._readable = plant.from_levels(np.array([low - beyond, high + beyond]))
        self._worse = np.array([[tag in each for tag in plant.tags] for each in site.worse])

    def __call__(self, found: Findings) -> tuple[np.ndarray, np.ndarray]:
        """The readings as sent, less error codes, and the doubt about each."""
        plant = self.plant
        readings = found.batch.values, found.states, found.estimates, found.abnormal
        return _weigh(*readings, plant.noise, plant.relative, self._readable, self._worse)


@exact
def _weigh(
    values: np.ndarray,
    states: np.ndarray,
    estimates: np.ndarray,
    abnormal: np.ndarray,
    noise: np.ndarray,
    relative: np.ndarray,
    readable: np.ndarray,
    worse: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    sent, doubts = values.copy(), np.full(values.shape, SOUND, np.int8)
    for row in range(len(values)):
        for i in range(values.shape[1]):
            value, state = values[row, i], states[row, i]
            if state == GOOD:
                continue
            is_code = abs(value) in ERROR_CODES or not readable[0, i] <= value <= readable[1, i]
            if state == MISSING or (state == OUT_OF_RANGE and is_code):
                sent[row, i], doubts[row, i] = np.nan, LOST
                continue
            estimate = estimates[row, i]
            miss = (math.log(value / estimate) if relative[i] else value - estimate) / noise[i]
            either = abnormal[row] and not (worse[0, i] or worse[1, i])
            if state == STUCK or np.isnan(miss):
                doubts[row, i] = DOUBTED
            elif abs(miss) < AGREEMENT:
                doubts[row, i] = DOUBTED if state == OUT_OF_RANGE else AGREEING
            else:
                doubts[row, i] = WORSE if either or worse[int(miss > 0), i] else DOUBTED
    return sent, doubts
