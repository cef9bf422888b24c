"""The safety functions and the stage: plain rules over the readings, with no model behind them."""

import numpy as np

from monitor.alarms.rules import TRUE, UNSURE, Rules
from monitor.messages import UNKNOWN, SafetyStatus
from monitor.plant import Plant

STATUSES: tuple[SafetyStatus, ...] = ("green", "yellow", "orange", "red", "unknown")
COLOURS = STATUSES[1:4]


class Safety:
    def __init__(self, plant: Plant) -> None:
        texts = [getattr(each, colour) for each in plant.safety_functions for colour in COLOURS]
        self.rules = Rules([plant.rule(text) if text else None for text in texts])
        self.stage_rules = Rules([plant.rule(stage.when) for stage in plant.stages])
        self.stage_names = [None, *(stage.name for stage in plant.stages), UNKNOWN]

    def truths(self, values: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray:
        """Rows x functions x colours."""
        return self.rules(values, slack).reshape(len(values), -1, len(COLOURS))

    def stages(self, values: np.ndarray) -> list[str | None]:
        """The last stage that holds, unless lost readings could hide a later one."""
        truths = self.stage_rules(values)
        last, hidden = _last(truths == TRUE), _last(truths == UNSURE)
        return [self.stage_names[index] for index in np.where(hidden > last, -1, last).tolist()]


def statuses(truths: np.ndarray) -> np.ndarray:
    """Indices into STATUSES. Green and yellow need every worse rule to be known false."""
    worst, hidden = _last(truths == TRUE), _last(truths == UNSURE)
    return np.where((hidden > worst) & (worst < 2), STATUSES.index("unknown"), worst)


def _last(flags: np.ndarray) -> np.ndarray:
    """The place of the last flag that is set, counted from 1; 0 where none is."""
    return (flags * np.arange(1, flags.shape[-1] + 1)).max(axis=-1, initial=0)
