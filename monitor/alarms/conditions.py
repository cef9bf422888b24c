"""When each alarm should be on, and when off. The columns follow `alarms_of`."""

import numpy as np

from monitor.alarms.lifecycle import FULFILLED
from monitor.alarms.rules import FALSE, TRUE, Rules
from monitor.alarms.safety import Safety
from monitor.engine.findings import Findings
from monitor.models.validation import GOOD, MISSING
from monitor.plant import Plant

DEADBAND = 6  # deviations of an instrument's noise
MOST_LOST = 5  # more lost instruments than this share one alarm
FIRST_DOUBT, LAST_DOUBT = 0.004, 0.1  # what may be left when a scenario is named, early and late
FAINT_TICKS = 18  # a fault that leaves the readings within normal operation must last so long
LIKELY, UNLIKELY = 0.6, 0.15

Pair = tuple[np.ndarray, np.ndarray]


class Conditions:
    def __init__(self, plant: Plant, safety: Safety) -> None:
        self.plant, self.safety = plant, safety
        self.limits = Rules([plant.rule(limit.when) for limit in plant.limits])

    def __call__(self, found: Findings) -> Pair:
        slack = DEADBAND * self.plant.noise * np.where(self.plant.relative, found.values, 1)
        pairs = [
            _scenarios(found),
            _events(found),
            self._limits(found, np.fmax(slack, 0)),
            self._safety_functions(found, slack),
            _sensors(found.states),
        ]
        on, off = (np.hstack(each) for each in zip(*pairs, strict=True))
        return on, off

    def _limits(self, found: Findings, slack: np.ndarray) -> Pair:
        medians = found.outlook.bands[:, 0].transpose(0, 2, 1)
        rows, horizons, _ = medians.shape
        ahead = np.repeat(found.values, horizons, axis=0)
        ahead[:, self.plant.forecast_columns] = medians.reshape(rows * horizons, -1)
        medians, slack = ahead, np.repeat(slack, horizons, axis=0)
        shape = rows, horizons, len(self.limits.roots)
        on = (self.limits(medians) == TRUE).reshape(shape).any(axis=1)
        off = (self.limits(medians, slack) == FALSE).reshape(shape).all(axis=1)
        return on & found.trusted[:, None], off & found.trusted[:, None]

    def _safety_functions(self, found: Findings, slack: np.ndarray) -> Pair:
        """Orange and red each have an alarm. A red one spares the operator a new orange one."""
        on = found.safety[..., 1:] == TRUE
        on[..., 0] &= ~on[..., 1]
        off = self.safety.truths(found.values, slack)[..., 1:] == FALSE
        return on.reshape(len(on), -1), off.reshape(len(on), -1)


def _scenarios(found: Findings) -> Pair:
    """A name waits for near certainty, less so as time passes. Until then, say what is in doubt."""
    diagnosis = found.diagnosis
    opened = [each.opened if each else np.inf for each in diagnosis.transients]
    age = np.maximum(found.batch.ticks - opened, 0)
    doubt = np.minimum(FIRST_DOUBT * (1 + (age / 60) ** 2), LAST_DOUBT)
    probabilities = diagnosis.probabilities
    normal, named, unknown = probabilities[:, :1], probabilities[:, 1:-1], probabilities[:, -1:]
    # Among the trained scenarios: whether any of them fits at all is the unknown alarm's question.
    shares = named / np.maximum(1 - unknown, 1e-12)
    plain = (~diagnosis.usual | (age >= FAINT_TICKS) & ~diagnosis.calm)[:, None]
    sure = (shares > 1 - doubt[:, None]) & (unknown < 0.1) & plain
    decided = sure.any(axis=1, keepdims=True)
    torn = shares.max(axis=1, keepdims=True) < 1 - 2.5 * doubt[:, None]
    undecided = torn & (normal < FIRST_DOUBT) & (unknown < 0.5) & plain
    seeing = ~diagnosis.blind[:, None]
    on = [sure, unknown > 0.5, undecided]
    off = [(shares < 0.2) & (unknown < 0.5), unknown < 0.2, (decided | (normal > 0.5)) & seeing]
    return np.hstack(on), np.hstack(off)


def _events(found: Findings) -> Pair:
    chances, trusted = found.outlook.chances, found.trusted[:, None]
    on = (chances > LIKELY) & trusted & (found.labels > 0)[:, None] & ~found.presumed
    off = ((chances < UNLIKELY) | (found.labels == 0)[:, None]) & trusted | found.presumed
    return on, np.where(found.happened, FULFILLED, off)


def _sensors(states: np.ndarray) -> Pair:
    missing = states == MISSING
    lost = missing.sum(axis=1, keepdims=True)
    most = min(MOST_LOST, states.shape[1] - 1)
    on = [(states != GOOD) & ~(missing & (lost > most)), lost > most]
    return np.hstack(on), np.hstack([states == GOOD, lost <= most])
