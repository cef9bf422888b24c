"""Instrument faults, laid over readings in plant units: rows of time by columns of instruments."""

from typing import Literal, get_args

import numpy as np

from monitor.plant import Plant

Fault = Literal["drop", "stick", "zero", "step", "drift", "spike"]
FAULTS: tuple[Fault, ...] = get_args(Fault)


def offset(plant: Plant, values: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Move readings by so many of each instrument's noise deviations."""
    return plant.from_levels(plant.to_levels(values) + deviations)


def with_noise(plant: Plant, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """White noise, and a constant calibration bias of the same deviation."""
    bias = rng.standard_normal(values.shape[1])
    return offset(plant, values, bias + rng.standard_normal(values.shape))


def with_fault(
    plant: Plant,
    values: np.ndarray,
    fault: Fault,
    column: int,
    start: int,
    error: float = 30,
    ramp: int = 180,
    elapsed: int = 0,
) -> np.ndarray:
    """One instrument is faulty from row `start` on, and has been for `elapsed` rows before it.

    A step or a spike is `error` deviations high. A drift grows by that much every `ramp` rows.
    """
    failed = values.copy()
    after = failed[start:, column]
    rows = elapsed + np.arange(len(after))
    if fault in ("drop", "stick", "zero"):
        after[:] = {"drop": np.nan, "stick": after[:1], "zero": 0.0}[fault]
    else:
        shape = {"step": 1.0, "drift": rows / ramp, "spike": rows % 5 == 0}[fault]
        change = error * plant.noise[column] * shape
        after[:] = (
            after * np.exp(np.minimum(change, 50)) if plant.relative[column] else after + change
        )
    return failed
