"""Fits the Bayesian network's leaves: each instrument's change, given the fault and its age.

The mean is a regression spline over size and age. Its error is measured, not assumed: the scale
comes from how well each run is predicted by the others.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from export.data.dataset import Run
from export.training.operation import healthy_runs
from export.training.splines import Family, families, hats, rounded
from monitor.models.windows import Scaling
from monitor.plant import Plant

FINE_AGES = 24  # ticks that have a node each; later nodes are 7% apart
SAME_STATE = 2  # deviations
RELATIVE_ERROR = 0.002


class Surface(NamedTuple):
    start: np.ndarray
    mean_basis: np.ndarray
    mean: np.ndarray
    scale_basis: np.ndarray
    scale: np.ndarray


def age_nodes(longest: int) -> np.ndarray:
    coarse = FINE_AGES * 1.07 ** np.arange(1 + np.log(max(longest / FINE_AGES, 1)) / np.log(1.07))
    return np.unique(np.append(np.arange(FINE_AGES), coarse.round()))


def fit_network(plant: Plant, runs: list[Run], scaling: Scaling) -> dict[str, np.ndarray]:
    ages = age_nodes(2 * max(len(run.values) - run.onset for run in runs if not run.healthy))
    steady = _steady_states(plant, runs, scaling)
    faulty = families(plant, runs)
    flat = np.zeros((1, len(ages), len(plant.tags)))
    surfaces = [Surface(state, np.ones((1, 1)), flat, np.ones((1, 1)), flat) for state in steady]
    surfaces += [_surface(plant, family, ages, scaling) for family in faulty]
    every = [Family(0, [], np.zeros(1), 0.0)] * len(steady) + faulty
    counts = [len(family.sizes) for family in every]
    return {
        "ages": ages,
        "starts": np.array([each.start for each in surfaces], np.float32),
        "family": np.repeat(np.arange(len(every)), counts),
        "label": np.repeat([family.label for family in every], counts),
        "size": np.concatenate([family.sizes for family in every]),
        "size_step": np.repeat([family.step for family in every], counts),
        "size_gap": np.concatenate([family.gaps for family in every]),
        "mean_basis": block_diag(*(each.mean_basis for each in surfaces)).astype(np.float32),
        "mean": rounded(np.concatenate([each.mean for each in surfaces])),
        "scale_basis": block_diag(*(each.scale_basis for each in surfaces)).astype(np.float32),
        "scale": rounded(np.concatenate([each.scale for each in surfaces])),
    }


def _steady_states(plant: Plant, runs: list[Run], scaling: Scaling) -> list[np.ndarray]:
    states: list[np.ndarray] = []
    for run in healthy_runs(plant, runs):
        for level in plant.to_levels(run.values[[-1, 0]]):
            level = np.where(np.isnan(level), scaling.centre, level)
            if all(np.abs(level - state).max() > SAME_STATE for state in states):
                states.append(level)
    return states


def _surface(plant: Plant, family: Family, ages: np.ndarray, scaling: Scaling) -> Surface:
    ticks = np.arange(int(ages[-1]) + 1)
    fitted = [_changes(plant, run, ticks) for run in family.runs]
    starts, changes, doubts = (np.array(each) for each in zip(*fitted, strict=True))
    absent = np.isnan(starts)
    changes = np.where(absent[:, None], _mean_of_known(changes, 0), changes)
    doubts[np.broadcast_to(absent[:, None], doubts.shape)] = 100**2

    over_age = hats(ticks, ages)
    mean, predicted = family.fit(np.linalg.pinv(over_age) @ changes)
    errors = (over_age @ predicted - changes) ** 2
    # The search places an onset only so finely, and neighbours trip a little sooner or later.
    slip = (0.02 + 0.004 * ticks[:, None]) * np.gradient(changes, axis=1)
    errors += doubts + slip**2 + (RELATIVE_ERROR * changes) ** 2
    errors = (over_age / over_age.sum(axis=0)).T @ errors
    errors[:, 0] = 0
    # Between two snapshots, a sudden rise in a logarithm is anything but a straight line.
    errors[:, 1:3] += plant.relative * (np.diff(changes[:, :3], axis=1) / [[4], [10]]) ** 2

    nodes = np.linspace(0, 1, min(len(family.sizes), 2 * len(mean)))
    scale = np.sqrt(np.tensordot(_neighbours(nodes, family.stretched(family.run_sizes)), errors, 1))
    scale_basis = hats(family.stretched(family.sizes), nodes)
    start = _mean_of_known(starts, scaling.centre)
    return Surface(start, family.basis(family.sizes), mean, scale_basis, scale)


def _changes(plant: Plant, run: Run, ticks: np.ndarray) -> tuple[np.ndarray, ...]:
    """A run's start, its change at each age, and the variance of what it leaves in doubt."""
    levels = plant.to_levels(run.values)
    # A plant that was still settling has no one baseline. Split the difference.
    start, unsettled = (levels[0] + levels[run.onset]) / 2, (levels[0] - levels[run.onset]) / 2
    after = levels[run.onset :] - start
    after[0] = 0
    # Past its end a run is held, and may have moved as far again as it lately did.
    last = len(after) - 1
    overrun = np.maximum(ticks - last, 0)
    lately = after[last] - after[np.maximum(last - overrun, last // 2)]
    drift = lately * np.maximum(overrun / max(last - last // 2, 1), 1)[:, None]
    return (
        start,
        after[np.minimum(ticks, last)],
        np.maximum(np.abs(unsettled) - 0.25, 0) ** 2 + drift**2,
    )


def _neighbours(nodes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Weights over the few runs nearest to each node."""
    distance = np.abs(nodes[:, None] - places)
    reach = np.sort(distance, axis=1)[:, min(2, len(places) - 1), None] + 1e-9
    weights = np.exp(-((distance / reach) ** 2) / 2)
    return weights / weights.sum(axis=1, keepdims=True)


def _mean_of_known(values: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    counts = np.isfinite(values).sum(axis=0)
    return np.where(counts > 0, np.nansum(values, axis=0) / np.maximum(counts, 1), otherwise)
