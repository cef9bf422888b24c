"""Finds runs that are unlike their neighbours in size, as a misnamed file or a wrong onset is."""

import numpy as np
from scipy.ndimage import median_filter

from export.data.dataset import SHORTEST_RUN, Run
from export.training.splines import by_folder
from monitor.plant import Plant

NEIGHBOURS = 2  # on each side
UNLIKE = 0.3  # the difference as a share of the movement. Noise alone gives about 0.2


def unlike_neighbours(plant: Plant, runs: list[Run]) -> list[Run]:
    """A run is its neighbourhood's median wherever the response grows or steps with the size.

    Only the opening counts, since like runs can part ways later.
    """
    found = []
    for group in by_folder([run for run in runs if run.size]):
        levels = plant.to_levels(np.array([r.values[r.onset :][:SHORTEST_RUN] for r in group]))
        moves = np.arcsinh(np.nan_to_num(levels[:, 1:] - levels[:, :1]) / 4).reshape(len(group), -1)
        usual = median_filter(moves, (2 * NEIGHBOURS + 1, 1), mode="nearest")
        shares = np.abs(moves - usual).sum(axis=1) / (np.abs(moves) + np.abs(usual) + 1).sum(axis=1)
        found += [run for run, share in zip(group, shares, strict=True) if share > UNLIKE]
    return found
