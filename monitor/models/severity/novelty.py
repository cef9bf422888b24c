"""Whether the best hypothesis explains the readings at all. If not, the transient is unknown."""

import numpy as np

from monitor.models.severity.network import Network, Slices
from monitor.models.severity.sight import REPLAY, Sight, opening
from monitor.models.severity.transient import OPENING_TICKS, Verdict

MISFIT = 3.0  # two instruments that stay this many deviations off make a hypothesis untenable
ODD_START = 7.0  # the same for three instruments, in any one of the first snapshots
ERRATIC = 0.3  # the share of a large change by which runs of one size come to differ
SMALL_CHANGE = 10  # deviations

# A hypothesis is excused whatever its neighbours expect: two sizes each way, earlier and later.
NEAR_SIZES, NEAR_AGES = np.array([[0, -2, -1, 1, 2, 0, 0], [0, 0, 0, 0, 0, -1, 1]])


class Critic:
    """Takes one verdict for each transient."""

    def __init__(self, network: Network, believed: np.ndarray) -> None:
        self.network, self.believed = network, believed
        own = np.arange(len(network.size))
        near = np.clip(own + NEAR_SIZES[:, None], 0, len(own) - 1)
        alike = network.label[near] == network.label
        alike &= np.abs(network.size[near] - network.size) <= 3 * network.size_step
        self.neighbours = np.where(alike, near, own)

    def residuals(self, verdicts: list[Verdict], seen: Slices) -> np.ndarray:
        """How many deviations each reading lies outside what is expected; 0 where it is lost."""
        network, owners = self.network, np.arange(len(verdicts))
        faults = self.neighbours[:, [each.fault for each in verdicts]]
        onsets = np.array([each.onset for each in verdicts])
        ages = np.maximum(seen.ticks[:, 0] - onsets, 0)
        onsets = onsets + NEAR_AGES[:, None] * (0.3 + 0.05 * ages)
        each = network.residuals(owners, faults, onsets, seen)
        outside = np.maximum(each.min(axis=0), 0) + np.minimum(each.max(axis=0), 0)
        error = network.error(faults[..., None], seen.ages(owners, onsets)).max(axis=0)

        family = network.family[faults[0]]
        change = np.abs(seen.changes[owners, family] - outside)
        # A unit that began elsewhere than the training runs may still end where they did.
        elsewhere = np.maximum(np.abs(seen.starts[owners, family] - network.starts[family]) - 3, 0)
        erratic = np.minimum(ERRATIC, 0.05 + ages / 100).astype(np.float32)[:, None, None]
        leeway = np.minimum(elsewhere[:, None], change)
        leeway += erratic * np.maximum(change - SMALL_CHANGE, 0)
        return outside / np.sqrt(error + seen.noise + leeway**2)

    def replayed(self, verdicts: list[Verdict], seen: Slices) -> np.ndarray:
        """The running residuals that the verdicts would have had by the end of a replay."""
        since = np.minimum([each.onset for each in verdicts], seen.ticks[:, 1])
        rates = _rate(REPLAY.lengths) * (seen.ticks > since[:, None])
        shares = rates.copy()
        shares[:, 1:] *= (1 - rates[:, :-1]).cumprod(axis=1)
        return (shares[..., None] * _clipped(self.residuals(verdicts, seen))).sum(axis=1)

    def misfits(self, verdicts: list[Verdict], residuals: np.ndarray) -> list[float]:
        """Over 1 where running residuals rule the verdict out."""
        worst = _nth_largest(np.abs(residuals), 2)  # the very worst may be a failed instrument
        risen = self.risen(residuals) * [each.label == 0 for each in verdicts]
        return (np.maximum(worst, risen) / MISFIT).tolist()

    def risen(self, residuals: np.ndarray) -> np.ndarray:
        """The most that an instrument whose rise is believed, such as radiation, lies too high."""
        return residuals[:, self.believed].max(axis=1, initial=0)

    def oddness(self, verdicts: list[Verdict], sights: list[Sight]) -> list[float]:
        """Over 1 where any one of the first snapshots rules the verdict out."""
        odd = np.array([sight.transient.oddness for sight in sights])
        young = [i for i, s in enumerate(sights) if s.age < OPENING_TICKS and s.transient.witnessed]
        if young:
            seen = opening(self.network, [sights[i] for i in young])
            residuals = self.residuals([verdicts[i] for i in young], seen)
            odd[young] = _nth_largest(np.abs(residuals), 3).max(axis=1) / ODD_START
        return odd.tolist()


def blended(running: np.ndarray, residuals: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """Running means, after one more slice of so many ticks."""
    return running + (_clipped(residuals) - running) * _rate(ticks)[:, None]


def _rate(ticks: np.ndarray) -> np.ndarray:
    return np.minimum(0.16 + 0.02 * ticks, 0.3)


def _clipped(residuals: np.ndarray) -> np.ndarray:
    """One bad slice is not enough."""
    return np.maximum(np.minimum(residuals, 2.5 * MISFIT), -2.5 * MISFIT)


def _nth_largest(values: np.ndarray, n: int) -> np.ndarray:
    """Or the median, in a plant with too few instruments to spare the rest."""
    return np.sort(values, axis=-1)[..., -min(n, (values.shape[-1] + 1) // 2)]
