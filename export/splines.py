"""Families of runs, and the smooth surfaces over size and age that are fitted to each."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import BSpline

from export.dataset import Run
from export.streams import starts
from monitor.plant import Plant
from monitor.rules import TRUE

MOST_KNOTS = 16
MOST_SIZES = 200
STIFFNESS = 1e-3


@dataclass(frozen=True)
class Family:
    """Runs of one scenario that differ only in size, and smoothly."""

    label: int
    runs: list[Run]  # smallest first
    sizes: np.ndarray  # the grid that it covers; a lone 0 where the scenario has no size
    step: float

    @property
    def run_sizes(self) -> np.ndarray:
        return np.array([run.size or 0 for run in self.runs], float)

    def stretched(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes on a scale from 0 to 1 that gives the small ones, which differ most, more room."""
        ends = np.log(self.sizes[[0, -1]] + 8 * max(self.step, 1e-9))
        return (np.log(sizes + 8 * max(self.step, 1e-9)) - ends[0]) / max(ends[1] - ends[0], 1e-9)

    def basis(self, sizes: np.ndarray) -> np.ndarray:
        distinct = len(set(self.run_sizes))
        count = min(MOST_KNOTS, max(distinct // 2, min(distinct, 2)))
        degree = min(3, count - 1)
        knots = np.arange(-degree, count + 1) / (count - degree)
        places = np.clip(self.stretched(sizes), 0, 1 - 1e-12)
        return BSpline.design_matrix(places, knots, degree).toarray()

    def smoother(self) -> np.ndarray:
        """The matrix that turns a value for each run into the spline's coefficients."""
        basis = self.basis(self.run_sizes)
        bends = np.diff(np.eye(basis.shape[1]), 2, axis=0)
        return np.linalg.pinv(basis.T @ basis + STIFFNESS * bends.T @ bends) @ basis.T


def hats(places: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The weights of linear interpolation between nodes."""
    return np.array([np.interp(places, nodes, row) for row in np.eye(len(nodes))]).T


def rounded(levels: np.ndarray) -> np.ndarray:
    """To a small fraction of the noise, which lets the tables compress."""
    return (np.rint(levels * 32) / 32).astype(np.float32)


def turning_age(plant: Plant, run: Run) -> int | None:
    """When the profile's first event (the trip) comes. Runs take another course from there."""
    if not plant.events:
        return None
    holds = plant.rule(plant.events[0].when)(run.values[run.onset + 1 :]) == TRUE
    return int(holds.argmax()) + 1 if holds.any() else None


def families(plant: Plant, runs: list[Run]) -> list[Family]:
    """Runs from one folder form a family, cut where neighbouring sizes take different courses."""
    groups = defaultdict(list)
    for run in sorted((run for run in runs if not run.healthy), key=lambda run: run.size or 0):
        groups[run.scenario, run.path.parent].append(run)
    found = []
    for (scenario, _), group in sorted(groups.items()):
        grid, step = _grid([run.size for run in runs if run.scenario == scenario])
        for part, low, high in _parts(plant, group, step):
            sizes = grid[(grid > low - step * 0.51) & (grid < high + step * 0.51)] if step else grid
            found.append(Family(plant.labels.index(scenario), part, sizes, step))
    return found


def _grid(sizes: list[float | None]) -> tuple[np.ndarray, float]:
    distinct = np.unique([size or 0 for size in sizes])
    if len(distinct) < 2 or None in sizes:
        return np.zeros(1), 0.0
    span = distinct[-1] - distinct[0]
    step = max(float(np.quantile(np.diff(distinct), 0.25)), span / MOST_SIZES)
    step = min(step, span / 50)
    return distinct[0] + step * np.arange(round(span / step) + 1), step


def _parts(plant: Plant, runs: list[Run], step: float) -> list[tuple[list[Run], float, float]]:
    """Each stretch of like runs, and its sizes. Both neighbours cover the sizes between two."""
    sizes = [run.size or 0.0 for run in runs]
    turns = np.array([turning_age(plant, run) or 1e9 for run in runs])
    jumps = (np.abs(np.diff(np.log(turns))) > np.log(5)) | (np.diff(starts(plant, runs)) != 0)
    cuts = (np.flatnonzero(jumps & (np.diff(sizes) > 0)) + 1).tolist()
    if not step or len(cuts) > 4:  # erratic runs are better described by one wide family
        cuts = []
    return [
        (
            runs[first:stop],
            min(sizes[first - 1] + step, sizes[first]) if first else sizes[0],
            max(sizes[stop] - step, sizes[stop - 1]) if stop < len(runs) else sizes[-1],
        )
        for first, stop in pairwise([0, *cuts, len(runs)])
    ]
