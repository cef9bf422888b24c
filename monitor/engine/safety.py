"""The safety functions and the stage: plain rules over the readings, with no model behind them."""

import numpy as np

from monitor.messages import UNKNOWN, SafetyStatus
from monitor.plant import Plant
from monitor.rules import FALSE, TRUE, UNSURE

STATUSES: tuple[SafetyStatus, ...] = ("green", "yellow", "orange", "red", "unknown")
COLOURS = STATUSES[1:4]


class Safety:
    def __init__(self, plant: Plant) -> None:
        texts = [[getattr(each, colour) for colour in COLOURS] for each in plant.safety_functions]
        self.rules = [[plant.rule(text) if text else None for text in row] for row in texts]
        self.stage_rules = [plant.rule(stage.when) for stage in plant.stages]
        self.stage_names = [None, *(stage.name for stage in plant.stages), UNKNOWN]

    def truths(self, values: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray:
        """Rows x functions x colours."""
        truths = np.full((len(values), len(self.rules), len(COLOURS)), FALSE)
        for function, rules in enumerate(self.rules):
            for colour, rule in enumerate(rules):
                if rule:
                    truths[:, function, colour] = rule(values, slack)
        return truths

    def stages(self, values: np.ndarray) -> list[str | None]:
        """The last stage that holds, unless lost readings could hide a later one."""
        stage = np.zeros(len(values), int)
        for index, rule in enumerate(self.stage_rules, 1):
            truth = rule(values)
            stage = np.where(truth == TRUE, index, np.where(truth == UNSURE, -1, stage))
        return [self.stage_names[index] for index in stage.tolist()]


def statuses(truths: np.ndarray) -> np.ndarray:
    """Indices into STATUSES. Green and yellow need every worse rule to be known false."""
    worst = ((truths == TRUE) * np.arange(1, len(COLOURS) + 1)).max(axis=2)
    hidden = ((truths == UNSURE) * np.arange(1, len(COLOURS) + 1)).max(axis=2)
    return np.where((hidden > worst) & (worst < 2), STATUSES.index("unknown"), worst)
