"""A clean run as a site would deliver it: its own plant, offsets, noise, historian and pace.

Each range below is an assumption about sites, not plant data. A site draws its own strength of
each disturbance, from next to none up to the end of the range.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple, get_args

import numpy as np

from monitor.compiled import exact
from monitor.plant import Plant
from producers.simulation.faults import offset

Disturbance = Literal["mismatch", "offsets", "lags", "rough", "historian", "slow", "gap"]
DISTURBANCES: tuple[Disturbance, ...] = get_args(Disturbance)
SITE: tuple[Disturbance, ...] = ("mismatch", "offsets", "lags", "rough", "historian")

PACE, GAIN = 1.18, 0.12  # the plant answers this much faster or slower; an instrument, more or less
CALIBRATION = 8  # deviations
BACKGROUND = 4  # times the simulator's radiation, or that share of it
LAG_PERIODS = 1.5  # an instrument's time constant; three times this where the noise is relative
SCATTER = 0.3, 5  # times the profile's noise
MEMORY = 0.97  # the noise's correlation from one period to the next
DEADBAND = 5  # deviations


class Delivery(NamedTuple):
    truth: np.ndarray  # what the instruments would read without noise
    readings: np.ndarray
    sent: np.ndarray  # which rows reach the monitor
    source: np.ndarray  # the place of each row in the clean run, which another plant plays faster


def deliver(
    plant: Plant,
    values: np.ndarray,
    onset: int,
    rng: np.random.Generator,
    disturbances: Collection[Disturbance] = SITE,
) -> Delivery:
    """`values` has no noise, and `onset` is its last healthy row. The profile's noise is added."""
    source = np.arange(len(values), dtype=float)
    if "mismatch" in disturbances:
        source += np.maximum(source - onset, 0) * (PACE ** rng.uniform(-1, 1) - 1)
        source = source[source <= len(values) - 1]
        values = _with_gains(plant, at_rows(values, source), rng)
    if "offsets" in disturbances:
        values = _with_standing(plant, values, rng)
    bias = rng.uniform(1, CALIBRATION) if "offsets" in disturbances else 1
    truth = offset(plant, values, bias * rng.standard_normal(len(plant.tags)))
    if "lags" in disturbances:
        lags = rng.uniform(0.05, LAG_PERIODS * np.where(plant.relative, 3, 1))
        truth = _smoothed(truth, np.exp(-1 / lags))
    rough = "rough" in disturbances
    noise = _rough_noise(truth.shape, rng) if rough else rng.standard_normal(truth.shape, "f4")
    levels = plant.to_levels(truth) + noise
    if "historian" in disturbances:
        bands = rng.uniform(0.2, 1, len(plant.tags)) * rng.uniform(2, DEADBAND)
        levels = _held(levels, bands) if rng.random() < 0.7 else np.rint(levels / bands) * bands
    return Delivery(
        truth, plant.from_levels(levels), _sent(len(truth), onset, rng, disturbances), source
    )


def at_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Linear interpolation between rows."""
    before = rows.astype(int)
    after = np.minimum(before + 1, len(values) - 1)
    return values[before] + (values[after] - values[before]) * (rows - before)[:, None]


def _with_gains(plant: Plant, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gains = 1 + GAIN * rng.uniform(0.3, 1) * rng.standard_normal(len(plant.tags))
    moved = values[0] + (values - values[0]) * gains
    at_stop = (values <= plant.stops[0]) | (values >= plant.stops[1])
    floor = np.where(plant.relative, values.min(axis=0), np.minimum(plant.stops[0], values))
    return np.where(at_stop, values, np.clip(moved, floor, np.maximum(plant.stops[1], values)))


def _with_standing(plant: Plant, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The site's own boron, weather and radiation background."""
    shift = np.zeros(len(plant.tags))
    for column, instrument in enumerate(plant.instruments):
        if instrument.healthy and instrument.normal is not None:
            shift[column] = rng.uniform(*instrument.healthy) - instrument.normal
        elif instrument.relative:
            shift[column] = values[0, column] * (BACKGROUND ** rng.uniform(-1, 1) - 1)
    return np.where(plant.relative, np.maximum(values + shift, values / BACKGROUND), values + shift)


def _rough_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Heavy-tailed, slow to change, and of another size on each instrument."""
    memory = MEMORY * rng.random(shape[1])
    shocks = rng.standard_normal(shape, "f4") * np.where(rng.random(shape, "f4") < 0.03, 2.7, 0.9)
    shocks[1:] *= np.sqrt((1 + memory) / (1 - memory))
    return (
        _smoothed(shocks, memory) * SCATTER[0] * (SCATTER[1] / SCATTER[0]) ** rng.random(shape[1])
    )


def _sent(
    rows: int, onset: int, rng: np.random.Generator, disturbances: Collection[Disturbance]
) -> np.ndarray:
    sent = np.ones(rows, bool)
    if "slow" in disturbances:
        every, regular = rng.integers(2, 7), rng.random() < 0.7
        steps = np.full(rows, every) if regular else rng.integers(1, every + 3, rows)
        sent = np.isin(np.arange(rows), steps.cumsum() - steps[0])
    if "gap" in disturbances:
        start = max(min(onset, rows // 2) + int(rng.integers(-6, 20)), 1)
        sent[start : start + rng.integers(4, 25)] = False
    return sent


@exact
def _smoothed(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    smooth = values.copy()
    for row in range(1, len(smooth)):
        for column in range(len(kept)):
            smooth[row, column] += kept[column] * (smooth[row - 1, column] - smooth[row, column])
    return smooth


@exact
def _held(levels: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """A historian repeats a reading until it has moved by its deadband."""
    held = levels.copy()
    for row in range(1, len(held)):
        for column in range(len(bands)):
            if abs(held[row, column] - held[row - 1, column]) < bands[column]:
                held[row, column] = held[row - 1, column]
    return held
