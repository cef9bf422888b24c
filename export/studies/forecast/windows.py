"""Runs as sliding windows, scaled to 0..1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from export.data.dataset import Run
from export.studies.runs import after_onset
from monitor.errors import InputError
from monitor.plant import Plant

VALIDATION_SHARE, TEST_SHARE = 0.1, 0.2
FEWEST_WINDOWS = 20


@dataclass(frozen=True)
class Windows:
    """The runs lie end to end on one tape. A window goes by the row that follows it."""

    names: list[str]  # the first is the target
    units: list[str]
    tape: np.ndarray  # rows x features, scaled
    low: np.ndarray
    span: np.ndarray
    owner: np.ndarray  # each row's run
    length: int
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.tape[rows[:, None] + np.arange(-self.length, 0)].astype(np.float32)

    def truth(self, rows: np.ndarray) -> np.ndarray:
        return self.tape[rows, 0]

    def changes(self, rows: np.ndarray) -> np.ndarray:
        return self.tape[rows] - self.tape[rows - 1]

    def unscaled(self, values: np.ndarray, feature: int = 0) -> np.ndarray:
        return self.low[feature] + self.span[feature] * values

    def only(self, names: Sequence[str]) -> Self:
        """The target and these features."""
        at = [self.names.index(name) for name in dict.fromkeys([self.names[0], *names])]
        return replace(
            self,
            names=[self.names[each] for each in at],
            units=[self.units[each] for each in at],
            tape=self.tape[:, at],
            low=self.low[at],
            span=self.span[at],
        )


def cut(
    plant: Plant, runs: Sequence[Run], target: str, length: int, whole: bool, seed: int
) -> Windows:
    """Split by run if `whole`, and otherwise window by window, at random.

    Targets come after the onset and after a full window. A feature is left out if some run lacks
    it, or if it never moves in training.
    """
    values = np.concatenate([run.values for run in runs])
    owner = np.repeat(np.arange(len(runs)), [len(run.values) for run in runs])
    starts = np.searchsorted(owner, range(len(runs)))
    own = (after_onset(run) for run in runs)
    rows = np.concatenate([at + r[r >= length] for at, r in zip(starts, own, strict=True)])
    parts = _by_run(runs, rows, owner, seed) if whole else _at_random(rows, seed)
    if len(parts[0]) < FEWEST_WINDOWS or not all(map(len, parts)):
        raise InputError(
            f"the runs of {runs[0].scenario!r} give {[len(each) for each in parts]} windows "
            f"of {length} rows for training, validation and test; expected at least "
            f"{FEWEST_WINDOWS}, 1 and 1. Use longer runs or a shorter --window"
        )
    seen = values[np.isin(owner, owner[parts[0]])]
    low, span = seen.min(axis=0), np.ptp(seen, axis=0)
    usable = np.isfinite(values).all(axis=0) & (span > 1e-6 * abs(seen).max(axis=0))
    if not usable[first := plant.tags.index(target)]:
        raise InputError(f"{target!r} never moves in {runs[0].scenario!r}, or some run lacks it")
    at = list(dict.fromkeys([first, *np.flatnonzero(usable).tolist()]))
    names, units = [plant.tags[each] for each in at], [plant.instruments[each].unit for each in at]
    tape = (values[:, at] - low[at]) / span[at]
    return Windows(names, units, tape, low[at], span[at], owner, length, *parts)


def _at_random(rows: np.ndarray, seed: int) -> list[np.ndarray]:
    ends = np.array([1 - VALIDATION_SHARE - TEST_SHARE, 1 - TEST_SHARE]) * len(rows)
    order = np.random.default_rng(seed).permutation(rows)
    return [np.sort(each) for each in np.split(order, ends.round().astype(int))]


def _by_run(
    runs: Sequence[Run], rows: np.ndarray, owner: np.ndarray, seed: int
) -> list[np.ndarray]:
    """Validation takes the calibration runs; without any, a share of the training windows."""
    part = np.array([run.part for run in runs])[owner[rows]]
    validating = part == "calibration"
    if not validating.any():
        drawn = np.random.default_rng(seed).random(len(rows)) < VALIDATION_SHARE
        validating = drawn & (part == "train")
    return [rows[(part == "train") & ~validating], rows[validating], rows[part == "test"]]


def some_of(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(rows)[:most]
