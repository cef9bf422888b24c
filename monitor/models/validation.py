"""Instrument validation: which readings to believe, and what the others imply for the rest."""

import numpy as np

from monitor.bundle import Bundle
from monitor.engine.batch import Batch
from monitor.messages import SensorState
from monitor.models.windows import STEPS, Features, Scaling, windows_at
from monitor.plant import Plant

GOOD, MISSING, OUT_OF_RANGE, STUCK, SUSPECT = range(5)
STATES: dict[int, SensorState] = {
    MISSING: "missing",
    OUT_OF_RANGE: "out-of-range",
    STUCK: "stuck",
    SUSPECT: "suspect",
}

STUCK_TICKS = 12
ACCUSE, ACQUIT = 4.0, 1.0  # the validator's log-odds that a reading is false
AGREEMENT = 5  # deviations; a reading this close to its estimate is never accused
SUSPICION_TICKS = 6
MOST_LIARS = 3  # when more disagree at once, the plant is doing something new


def screen(plant: Plant, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels of the readings that are present and in range, and each reading's state."""
    low, high = plant.bounds
    outside = (values < low) | (values > high)
    states = np.where(outside, OUT_OF_RANGE, np.isnan(values) * MISSING).astype(np.int8)
    return plant.to_levels(np.where(outside, np.nan, values)).astype(np.float32), states


class Validator:
    def __init__(self, bundle: Bundle, scaling: Scaling) -> None:
        self.plant, self.scaling, self.centre = bundle.plant, scaling, scaling.centre
        self.model = bundle.model("validator")
        # A gauge at an end stop, or a stopped pump at zero, rightly repeats itself.
        rests = np.vstack([self.plant.stops, np.zeros(len(self.plant.tags))])
        self.rests = self.plant.to_levels(rests).astype(np.float32)

    def __call__(self, batch: Batch, values: np.ndarray) -> tuple[np.ndarray, Features, np.ndarray]:
        """The windows and their features with every bad reading left out, and each one's state."""
        levels, states = screen(self.plant, values)
        windows = windows_at(batch.tape("window", levels, np.nan), batch.ends)
        features = self.scaling.features(windows)
        self._judge(batch, levels, states, features)

        if (states >= STUCK).any() or batch.state["doubted"].any():
            doubted = batch.tape("doubted", states >= STUCK, False)
            # An instrument is caught some time after it fails, so its whole window is in doubt.
            masks = windows_at(doubted, batch.ends) | (states >= STUCK)[:, None]
            rows = np.flatnonzero(masks.any(axis=(1, 2)))
            windows[masks] = np.nan
            for whole, part in zip(features, self.scaling.features(windows[rows]), strict=True):
                whole[rows] = part
        return windows, features, states

    def _judge(
        self, batch: Batch, levels: np.ndarray, states: np.ndarray, features: Features
    ) -> None:
        """Mark, in `states`, the readings that are stuck or that the others contradict."""
        odds, implied = self.model(features.planes)
        odds[np.abs(levels - self.centre - implied) < AGREEMENT] = -np.inf
        fallen = features.planes[:, :STEPS].max(axis=1) > 1.3  # by over six deviations
        odds[self.plant.believed & (levels > self.centre) & ~fallen] = -np.inf
        stuck, suspect = np.zeros((2, *levels.shape), bool)
        accused = (odds > ACCUSE).any() or batch.state["suspicion"].any()
        for rows, state in batch.rounds():
            stuck[rows] = _stuck(state, levels[rows])
            if accused:
                suspect[rows] = _suspect(state, odds[rows])
        good = states == GOOD
        states[good & suspect] = SUSPECT
        if stuck.any():
            resting = (np.abs(levels - self.rests[:, None]) < 3).any(axis=0)
            states[good & stuck & ~resting] = STUCK

    def filled(self, features: Features) -> Features:
        """Features that leave the bad readings out, with estimates in their place."""
        return self.scaling.filled(features, lambda planes: self.model(planes)[1])


def _stuck(state: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A reading is stuck when it repeats itself after jittering as noise does."""
    step = levels - state["last_level"]
    size, repeats, jitter = np.abs(step), state["repeats"], state["jitter"]
    moved = size > 0
    jittered = (step * state["last_step"] < 0) & (size > 0.05) & (size < 6)
    # Any repeat wipes the record, so a coarse or noise-free gauge never builds one up.
    np.copyto(jitter, (jitter + (jittered - jitter) / 16) * (repeats == 0), where=moved)
    repeats += size == 0
    repeats *= ~moved
    np.copyto(state["last_step"], step, where=moved)
    np.copyto(state["last_level"], levels, where=levels == levels)
    return (repeats >= STUCK_TICKS) & (jitter > 0.3)


def _suspect(state: np.ndarray, odds: np.ndarray) -> np.ndarray:
    suspicion = state["suspicion"]
    suspicion -= (odds < ACQUIT) & (suspicion > 0)
    suspicion[odds > ACCUSE] = SUSPICION_TICKS
    suspect = suspicion > 0
    return suspect & (suspect.sum(axis=1, keepdims=True) <= MOST_LIARS)
