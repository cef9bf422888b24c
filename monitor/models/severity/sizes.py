"""What the network's posterior says about the size of a fault.

`weights` are each beam's posterior, with 0 for every hypothesis outside its likeliest scenario.
"""

import numpy as np

from monitor.models.quantiles import quantiles
from monitor.models.severity.beam import Beams
from monitor.models.severity.network import Network

TAILS = (0.05, 0.95)
SLACK = 0.012  # of the size: an onset between two snapshots is placed only so well


def size_estimates(
    network: Network, beams: Beams, weights: np.ndarray, best: np.ndarray, tempers: np.ndarray
) -> list[list[float] | None]:
    """The mean, and the 90% interval of the tempered weights. Each size stands for a cell."""
    owners, sized = beams.owners, network.size_step[best] > 0
    step = np.where(sized, network.size_step[best], np.inf)
    sizes = np.where(weights > 0, network.size[beams.faults], network.size[best][owners])
    mean = beams.sums(weights * sizes) / beams.sums(weights)

    smallest = np.minimum.reduceat(sizes, beams.firsts)
    edges = np.rint((sizes - smallest[owners]) / step[owners]).astype(int) + 1
    width = edges.max() + 1
    mass = np.bincount(owners * width + edges, weights ** tempers[owners], len(best) * width)
    cell, within = quantiles(mass.reshape(-1, width).cumsum(axis=1), TAILS)
    low, high = smallest + network.size_step[best] * (cell + within - 0.5).T

    below, above = np.hypot(np.maximum([mean - low, high - mean], 0), SLACK * mean)
    estimates = np.array([mean, np.maximum(mean - below, 0), mean + above]).T.round(2).tolist()
    return [each if has else None for each, has in zip(estimates, sized.tolist(), strict=True)]


def information(
    network: Network, beams: Beams, weights: np.ndarray, ticks: np.ndarray
) -> np.ndarray:
    """How much of the size's variance a reading of each instrument would remove, to first order."""
    weights = weights**0.3  # flattened, so that a posterior with one sharp peak still has slopes
    weights = (weights / beams.sums(weights)[beams.owners]).astype(np.float32)[:, None]
    ages = ticks[beams.owners] - beams.onsets
    change, error = network.change(beams.faults, ages), network.error(beams.faults, ages)
    change -= beams.sums(weights * change)[beams.owners]
    covariance = beams.sums(weights * network.size[beams.faults, None].astype(np.float32) * change)
    return covariance**2 / (beams.sums(weights * (change**2 + error)) + 1)
