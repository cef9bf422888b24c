"""What the engine's stages found for each row of a batch."""

from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch
from monitor.engine.diagnosis import Diagnosis
from monitor.models.forecast.forecaster import Outlook


class Findings(NamedTuple):
    batch: Batch
    windows: np.ndarray  # as the models saw them
    values: np.ndarray  # the good readings, in plant units
    states: np.ndarray  # of each reading
    estimates: np.ndarray  # for the readings that are not good
    diagnosis: Diagnosis
    labels: np.ndarray  # the likeliest; 0 is normal, and the last is unknown
    outlook: Outlook
    happened: np.ndarray  # rows x events
    presumed: np.ndarray  # happened, or so the estimates for lost readings imply
    safety: np.ndarray  # the rules' truths: rows x functions x colours

    @property
    def trusted(self) -> np.ndarray:
        """Whether the forecaster has been trained on anything like the row."""
        return self.diagnosis.familiar & (self.labels < self.diagnosis.probabilities.shape[1] - 1)
