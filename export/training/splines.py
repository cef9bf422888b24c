"""Families of runs, and the smooth surfaces over size and age that are fitted to each."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import BSpline

from export.data.dataset import Run
from export.training.operation import starts, turning_age
from monitor.plant import Plant

MOST_PIECES, RUNS_PER_PIECE = 24, 3
MOST_SIZES = 200
REWEIGHINGS = 25
CLOSE_ENOUGH = 0.02  # deviations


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

    @property
    def gaps(self) -> np.ndarray:
        """From each size to the nearest that a run has."""
        return np.abs(self.sizes[:, None] - self.run_sizes).min(axis=1, initial=self.sizes[-1])

    def stretched(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes on a scale from 0 to 1 that gives the small ones, which differ most, more room."""
        ends = np.sqrt(self.sizes[[0, -1]])
        return np.clip((np.sqrt(sizes) - ends[0]) / max(ends[1] - ends[0], 1e-9), 0, 1)

    def basis(self, sizes: np.ndarray) -> np.ndarray:
        """B-splines with several runs between any two knots, so that no piece is free to swing."""
        places = np.unique(self.stretched(self.run_sizes))
        degree = min(3, len(places) // 2)
        stride = max(RUNS_PER_PIECE, len(places) // MOST_PIECES)
        inner = places[stride:-stride:stride]
        knots = np.concatenate([np.zeros(degree + 1), inner, np.ones(degree + 1)])
        return BSpline.design_matrix(self.stretched(sizes), knots, degree).toarray()

    def fit(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Spline coefficients for each column of `values`, and each run as the others predict it.

        The fit minimises absolute error. Least squares would ring around every trip, and bend
        towards every erratic run.
        """
        basis, columns = self.basis(self.run_sizes), values.reshape(len(values), -1).T
        knots = basis.shape[1]
        pairs = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
        weights = np.ones_like(columns)
        for _ in range(REWEIGHINGS):
            used = weights / weights.mean(axis=1, keepdims=True)
            normal = (used @ pairs).reshape(-1, knots, knots) + 1e-12 * np.eye(knots)
            coefficients = np.linalg.solve(normal, ((used * columns) @ basis)[..., None])[..., 0]
            misses = columns - coefficients @ basis.T
            weights = 1 / np.maximum(np.abs(misses), CLOSE_ENOUGH)
        leverage = used * (np.linalg.inv(normal).reshape(len(columns), -1) @ pairs.T)
        others = columns - misses / np.maximum(1 - leverage, 0.1)
        if len(values) < 4:  # too few to judge a fit by: a lone run is its own prediction
            others = np.roll(columns, 1, axis=1)
        return coefficients.T.reshape(knots, *values.shape[1:]), others.T.reshape(values.shape)


def hats(places: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The weights of linear interpolation between nodes."""
    return np.array([np.interp(places, nodes, row) for row in np.eye(len(nodes))]).T


def rounded(levels: np.ndarray) -> np.ndarray:
    """To a small fraction of the noise, which lets the tables compress."""
    return (np.rint(levels * 32) / 32).astype(np.float32)


def by_folder(runs: list[Run]) -> list[list[Run]]:
    """The runs with a fault, by scenario and folder, smallest first."""
    groups = defaultdict(list)
    for run in sorted((run for run in runs if not run.healthy), key=lambda run: run.size or 0):
        groups[run.scenario, run.path.parent].append(run)
    return [groups[key] for key in sorted(groups)]


def families(plant: Plant, runs: list[Run], by_turn: bool = False) -> list[Family]:
    """Runs from one folder form a family, cut where neighbouring sizes take different courses.

    `by_turn` also parts the runs that turn, however late, from those that never do.
    """
    found = []
    for group in by_folder(runs):
        scenario = group[0].scenario
        grid, step = _grid([run.size for run in runs if run.scenario == scenario])
        for part, low, high in _parts(plant, group, step, by_turn):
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


def _parts(
    plant: Plant, runs: list[Run], step: float, by_turn: bool
) -> list[tuple[list[Run], float, float]]:
    """Each stretch of like runs, and its sizes. Both neighbours cover the sizes between two."""
    sizes = [run.size or 0.0 for run in runs]
    turns = np.array(
        [turning_age(plant, run) or (1e9 if by_turn else len(run.values)) for run in runs]
    )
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
