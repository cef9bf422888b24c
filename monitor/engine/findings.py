"""What the models found for each row of a batch. Where one is absent, its part says nothing."""

from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Batch
from monitor.engine.diagnosis import Diagnosis
from monitor.models.forecast.forecaster import Outlook
from monitor.models.validation import GOOD, MISSING, OUT_OF_RANGE
from monitor.plant import Plant


class Findings(NamedTuple):
    batch: Batch
    values: np.ndarray  # the good readings, in plant units
    states: np.ndarray  # of each reading
    estimates: np.ndarray  # for the readings that are not good, on the unit's own scale
    implied: np.ndarray  # by event: whether the readings show it, with estimates for the rest
    labels: np.ndarray  # the likeliest; 0 is normal, and the last is unknown
    abnormal: np.ndarray  # the models see a transient, or too few readings to rule one out
    unexplained: np.ndarray  # a fault that is not named cannot be ruled out
    changes: np.ndarray  # of each reading from the unit's normal, in deviations
    faults: np.ndarray  # the probability that each scenario is present
    inferred: np.ndarray  # quantities x (median, low, high)
    trusted: np.ndarray  # the forecaster has been trained on something like it
    windows: np.ndarray | None = None  # as the models saw them
    diagnosis: Diagnosis | None = None
    outlook: Outlook | None = None


def without_models(plant: Plant, batch: Batch) -> Findings:
    """Only the end stops judge the readings, and nothing can be called normal."""
    values, rows = batch.values, len(batch.values)
    outside = (values < plant.bounds[0]) | (values > plant.bounds[1])
    states = np.where(outside, OUT_OF_RANGE, np.isnan(values) * MISSING).astype(np.int8)
    return Findings(
        batch=batch,
        values=np.where(states == GOOD, values, np.nan),
        states=states,
        estimates=np.full(values.shape, np.nan),
        implied=np.zeros((rows, len(plant.events)), bool),
        labels=np.full(rows, len(plant.labels)),
        abnormal=np.zeros(rows, bool),
        unexplained=np.ones(rows, bool),
        changes=np.full(values.shape, np.nan, np.float32),
        faults=np.full((rows, len(plant.scenarios)), np.nan),
        inferred=np.full((rows, len(plant.inferred), 3), np.nan),
        trusted=np.zeros(rows, bool),
    )
