"""Runs each snapshot past a detector that was learnt from normal operation alone.

A departure is `unknown`, unless the bundle can name it as a lasting change of state.
"""

import numpy as np

from monitor.bundle import Bundle
from monitor.engine.batch import Batch
from monitor.engine.findings import Findings
from monitor.models import tuning
from monitor.models.detection import Detector, state_fields
from monitor.models.naming import Namer
from monitor.models.validation import ERROR_CODES, GOOD, STUCK, by_range
from monitor.models.verdict import Finding, Verdict
from monitor.models.windows import WINDOW, Features, Scaling, slide_all


class Detection:
    def __init__(self, bundle: Bundle) -> None:
        self.plant = plant = bundle.plant
        self.detector = Detector.of(bundle.arrays("detection"))
        self.fields = state_fields(len(plant.tags)) | {"departed": np.array(np.nan)}
        self.namer = self.scaling = None
        if bundle.has("naming"):
            self.namer = Namer.of(bundle.arrays("naming"))
            self.fields |= self.namer.fields
        if bundle.has("normal"):
            self.scaling = Scaling.of(bundle.arrays("normal"))
            self.fields["window"] = np.full((WINDOW, len(plant.tags)), np.nan, np.float32)

    def __call__(self, batch: Batch) -> Findings:
        plant, states = self.plant, by_range(self.plant, batch.values)
        # A drafted range is no real end stop, so a reading beyond it is at least that far.
        is_code = (states != GOOD) & np.isin(np.abs(batch.values), ERROR_CODES)
        levels = plant.to_levels(np.where(is_code, np.nan, np.clip(batch.values, *plant.bounds)))
        seen = self.detector(batch.state, batch.owner, batch.ticks, levels)
        states[seen.stuck & (states == GOOD)] = STUCK
        blind = np.isfinite(levels).mean(axis=1) < tuning.FEWEST_READINGS
        verdicts = self._verdicts(batch, levels, seen.score > 1)
        found = Findings.of(batch, states, blind, verdicts, len(plant.labels))
        found.scores, found.normal = seen.score, seen.expected
        found.changes = np.nan_to_num(levels - seen.expected) * (seen.shares > 1)
        found.partners = lambda row, at: self.detector.partners(at, seen.checks[row, at])
        bad = (states != GOOD) & ~blind[:, None]
        found.estimates[bad] = np.clip(plant.from_levels(seen.expected), *plant.stops)[bad]
        if self.scaling:
            found.features = _features(self.scaling, batch, levels.astype(np.float32))
        return found

    def _verdicts(
        self, batch: Batch, levels: np.ndarray, departed: np.ndarray
    ) -> list[Verdict | None]:
        beliefs = np.zeros((len(levels), len(self.plant.labels) + 1))
        beliefs[:, 0] = 1
        if self.namer:
            beliefs[:, :-1] = self.namer(batch.state, batch.owner, levels)
        beliefs[departed] = beliefs[departed][:, [-1, *range(1, len(self.plant.labels)), 0]]
        since, verdicts = batch.state["departed"], list[Verdict | None]()
        rows = zip(batch.owner.tolist(), batch.ticks.tolist(), beliefs.argmax(axis=1), strict=True)
        for row, (unit, tick, label) in enumerate(rows):
            since[unit] = np.fmin(since[unit], tick - 1) if label else np.nan
            verdicts.append(_verdict(beliefs[row], float(since[unit])) if label else None)
        return verdicts


def _verdict(probabilities: np.ndarray, onset: float) -> Verdict:
    label, probability = int(probabilities.argmax()), float(probabilities.max())
    if label == len(probabilities) - 1:
        return Verdict(probabilities.tolist(), label, onset, [], [])
    sure = probability > tuning.SURE
    faults = [Finding(label, probability, onset)]
    return Verdict(probabilities.tolist(), label, onset, faults, [label] * sure, undecided=not sure)


def _features(scaling: Scaling, batch: Batch, levels: np.ndarray) -> Features:
    windows, rounds = np.ascontiguousarray(batch.state["window"]), []
    for rows, units in batch.rounds():
        slide_all(windows[units], levels[rows], batch.elapsed[rows])
        rounds.append(scaling.features(windows[units]))
    batch.state["window"] = windows
    return Features(*map(np.concatenate, zip(*rounds, strict=True)))
