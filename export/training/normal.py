"""What normal operation looks like, and the scaling of the models' inputs around it."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from export.data.dataset import Run
from export.training.streams import healthy_runs
from monitor.models.windows import Scaling
from monitor.plant import Plant

BOXES = 16
TOLERANCE = 6.5  # deviations around a box; noise and bias together have a deviation of 1.4


def fit_scaling(plant: Plant, runs: list[Run]) -> Scaling:
    levels = plant.to_levels(np.concatenate([run.values for run in runs]))
    firsts = plant.to_levels(np.array([run.values[0] for run in runs]))
    centre = np.nanmedian(firsts, axis=0)
    spread = np.maximum(np.sqrt(np.nanmean((levels - centre) ** 2, axis=0)), 10)
    return Scaling(centre.astype(np.float32), spread.astype(np.float32))


def fit_envelope(plant: Plant, runs: list[Run], scaling: Scaling) -> dict[str, np.ndarray]:
    """A few boxes that together hold every healthy snapshot."""
    levels = plant.to_levels(np.concatenate([run.values for run in healthy_runs(plant, runs)]))
    levels = np.where(np.isnan(levels), scaling.centre, levels)[:: len(levels) // 5000 + 1]
    clustering = AgglomerativeClustering(BOXES, linkage="complete")
    boxes = clustering.fit_predict(np.arcsinh((levels - scaling.centre) / 4))
    members = [levels[boxes == box] for box in range(BOXES)]
    return {
        "lows": np.array([each.min(axis=0) - TOLERANCE for each in members], np.float32),
        "highs": np.array([each.max(axis=0) + TOLERANCE for each in members], np.float32),
    }
