"""Fits the drill generator: the leaves' splines again, but on runs aligned at their trips.

Without that, a drill between two sizes would trip half-way and stay there for minutes.
"""

import numpy as np
from scipy.linalg import block_diag

from export.data.dataset import Run
from export.training.operation import turning_age
from export.training.splines import families, rounded
from monitor.models.windows import Scaling
from monitor.plant import Plant
from producers.simulation.drills import node_ages


def fit_generator(plant: Plant, runs: list[Run], scaling: Scaling) -> dict[str, np.ndarray]:
    every = families(plant, runs, by_turn=True)
    coefficients, turns, ends = [], [], []
    for family in every:
        end = int(np.median([len(run.values) - run.onset - 1 for run in family.runs]))
        ages = np.array([turning_age(plant, run) or end // 2 for run in family.runs])
        aligned = [
            _sampled(plant, run, node_ages(turn, end))
            for run, turn in zip(family.runs, ages, strict=True)
        ]
        levels = np.nan_to_num(np.array(aligned) - scaling.centre)
        coefficients.append(family.fit(levels)[0])
        turns.append(np.exp(np.interp(family.sizes, family.run_sizes, np.log(ages))))
        ends.append(np.full(len(family.sizes), end))
    counts = [len(family.sizes) for family in every]
    return {
        "centre": scaling.centre,
        "label": np.repeat([family.label for family in every], counts),
        "family": np.repeat(np.arange(len(every)), counts),
        "size": np.concatenate([family.sizes for family in every]),
        "turn": np.concatenate(turns),
        "end": np.concatenate(ends),
        "basis": block_diag(*(family.basis(family.sizes) for family in every)).astype(np.float32),
        "coefficients": rounded(np.concatenate(coefficients)),
    }


def _sampled(plant: Plant, run: Run, ages: np.ndarray) -> np.ndarray:
    levels = plant.to_levels(run.values[run.onset :])
    return np.array([np.interp(ages, np.arange(len(levels)), column) for column in levels.T]).T
