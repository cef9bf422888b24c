"""What the network's posterior says about the size of a fault."""

import numpy as np

from monitor.engine.network import Network

TAILS = np.array([0.05, 0.95])
SLACK = 0.012  # of the size: an onset between two snapshots is placed only so well


def size_estimate(
    network: Network, faults: np.ndarray, weights: np.ndarray, temper: float
) -> list[float]:
    """The mean, and the 90% interval of the tempered weights. Each size stands for a cell."""
    sizes, step = network.size[faults], float(network.size_step[faults[0]])
    cells = np.rint((sizes - sizes.min()) / step).astype(int)
    mass = np.bincount(cells, weights**temper)
    edges = sizes.min() + step * (np.arange(len(mass) + 1) - 0.5)
    low, high = np.interp(TAILS, np.append(0, mass.cumsum() / mass.sum()), edges).tolist()
    mean = float(weights @ sizes / weights.sum())
    below, above = np.hypot([max(mean - low, 0), max(high - mean, 0)], SLACK * mean).tolist()
    return [round(each, 2) for each in (mean, max(mean - below, 0.0), mean + above)]


def information(
    network: Network, faults: np.ndarray, ages: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """How much of the size's variance a reading of each instrument would remove, to first order."""
    weights = weights**0.3  # flattened, so that a posterior with one sharp peak still has slopes
    weights /= weights.sum()
    change, error = network.change(faults, ages), network.error(faults, ages)
    change = change - weights @ change
    covariance = (weights * network.size[faults]) @ change
    return covariance**2 / (weights @ (change**2 + error) + 1)
