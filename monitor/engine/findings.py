"""What the models found for each row of a batch. Where one is absent, its part says nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.engine.batch import Batch
from monitor.models import tuning
from monitor.models.forecast.forecaster import Outlook, Quirks
from monitor.models.validation import GOOD
from monitor.models.verdict import Verdict
from monitor.models.windows import Features


@dataclass(slots=True)
class Findings:
    batch: Batch
    states: np.ndarray  # of each reading
    values: np.ndarray  # the good readings, in plant units
    estimates: np.ndarray  # for the readings that are not good, on the unit's own scale
    blind: np.ndarray  # there is no model, or too few readings to judge
    verdicts: Sequence[Verdict | None]  # of the rows that are in a transient
    labels: np.ndarray  # of the leading fault; 0 is normal, and the last unknown
    probabilities: np.ndarray  # that each label is present
    abnormal: np.ndarray  # the models see a transient, or too few readings to rule one out
    unexplained: np.ndarray  # a fault that is not named cannot be ruled out
    trusted: np.ndarray  # the forecaster has been trained on something like it
    # From detection:
    scores: np.ndarray | None = None  # over 1, the unit has left normal operation
    normal: np.ndarray | None = None  # the level that each instrument should read
    changes: np.ndarray | None = None  # from there, in the instrument's own scatter
    partners: Callable[[int, int], list[int]] | None = None  # whom a row's instrument contradicts
    learnt: np.ndarray | None = None  # the first rows of each calibration table
    features: Features | None = None  # of the good readings, less the unit's offsets
    quirks: Quirks | None = None
    # From the forecaster and the inference network:
    outlook: Outlook | None = None
    implied: np.ndarray | None = None  # whether each event shows, with lost readings estimated
    inferred: np.ndarray | None = None  # quantities x (median, low, high)

    @classmethod
    def of(
        cls,
        batch: Batch,
        states: np.ndarray,
        blind: np.ndarray,
        verdicts: Sequence[Verdict | None],
        unknown: int,
    ) -> "Findings":
        """`unknown` is that label's number."""
        probabilities, labels = np.zeros((len(blind), unknown + 1)), np.zeros(len(blind), int)
        probabilities[:, 0] = tuning.UNDISTURBED
        unexplained, trusted = np.zeros(len(blind), bool), ~blind
        if judged := {row: verdict for row, verdict in enumerate(verdicts) if verdict}:
            rows, own = np.array(list(judged)), judged.values()
            probabilities[rows] = [each.probabilities for each in own]
            labels[rows] = [each.label for each in own]
            unexplained[rows] = [each.unexplained for each in own]
            trusted[rows] &= [each.familiar for each in own]
        if np.count_nonzero(blind):
            probabilities[blind], labels[blind] = np.arange(unknown + 1) == unknown, unknown
            verdicts = [None if lost else each for each, lost in zip(verdicts, blind, strict=True)]
        return cls(
            batch=batch,
            states=states,
            values=np.where(states == GOOD, batch.values, np.nan),
            estimates=np.full(states.shape, np.nan),
            blind=blind,
            verdicts=verdicts,
            labels=labels,
            probabilities=probabilities,
            abnormal=labels > 0,
            unexplained=unexplained | (labels == unknown),
            trusted=trusted,
        )
