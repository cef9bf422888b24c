"""Whether the best hypothesis explains the readings at all. If not, the transient is unknown."""

import numpy as np

from monitor.engine.network import Network, Reference, Slice, noise

MISFIT = 3.0  # two instruments that stay this many deviations off make a hypothesis untenable
ODD_START = 7.0  # the same for three instruments, in any one of the first snapshots
ERRATIC = 0.3  # the share of a large change by which runs of one size come to differ
SMALL_CHANGE = 10  # deviations

# A hypothesis is excused whatever its neighbours expect: two sizes each way, earlier and later.
NEAR_SIZES, NEAR_AGES = np.array([[0, -2, -1, 1, 2, 0, 0], [0, 0, 0, 0, 0, -1, 1]])


class Critic:
    def __init__(self, network: Network, believed: np.ndarray) -> None:
        self.network, self.believed = network, believed
        own = np.arange(len(network.size))[:, None]
        near = np.clip(own + NEAR_SIZES, 0, len(own) - 1)
        alike = network.label[near] == network.label[own]
        alike &= np.abs(network.size[near] - network.size[own]) <= 3 * network.size_step[own]
        self.neighbours = np.where(alike, near, own)

    def residuals(self, fault: int, onset: float, seen: Slice, reference: Reference) -> np.ndarray:
        """How many deviations each reading lies outside what is expected; 0 where it is lost."""
        network, faults = self.network, self.neighbours[fault]
        age = max(seen.tick.max() - onset, 0)
        onsets = onset + NEAR_AGES * (0.3 + 0.05 * age)
        each = network.residuals(faults, onsets, seen, reference)
        outside = np.fmax(each.min(axis=-2), 0) + np.fmin(each.max(axis=-2), 0)
        error = network.error(faults, seen.tick[..., None] - onsets) + noise(seen, reference)

        start = reference.levels[network.family[fault]]
        change = np.fmax(np.abs(seen.levels - outside - start), 0)
        # A unit that began elsewhere than the training runs may still end where they did.
        elsewhere = np.maximum(np.abs(start - network.starts[network.family[fault]]) - 3, 0)
        leeway = np.minimum(elsewhere, change)
        leeway += min(ERRATIC, 0.05 + age / 100) * np.maximum(change - SMALL_CHANGE, 0)
        return outside / np.sqrt(error.max(axis=-2) + leeway**2)

    def misfit(self, residuals: np.ndarray, steady: bool) -> float:
        """Over 1 where running residuals rule the hypothesis out."""
        worst = _nth_largest(np.abs(residuals), 2)  # the very worst may be a failed instrument
        if steady:
            worst = max(worst, residuals[self.believed].max(initial=0))
        return float(worst) / MISFIT


def oddness(residuals: np.ndarray) -> float:
    """Over 1 where any one snapshot rules the hypothesis out."""
    return float(_nth_largest(np.abs(residuals), 3).max()) / ODD_START


def blended(running: np.ndarray, residuals: np.ndarray, ticks: float) -> np.ndarray:
    """A running mean, clipped so that one bad slice is not enough."""
    clipped = np.maximum(np.minimum(residuals, 2.5 * MISFIT), -2.5 * MISFIT)
    return running + (clipped - running) * min(0.16 + 0.02 * ticks, 0.3)


def _nth_largest(values: np.ndarray, n: int) -> np.ndarray:
    return np.sort(values, axis=-1)[..., -min(n, values.shape[-1])]
