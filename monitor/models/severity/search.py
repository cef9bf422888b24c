"""The search over every size and onset, from coarse to fine, which fills a beam."""

import numpy as np

from monitor.models.severity.beam import LOST_CAUSE, WIDEST, Beam, Beams
from monitor.models.severity.network import Network, Slices

FRESH_ODDS = np.log(1e-4)  # of an onset in a given tick, against a steady plant
STRIDE = 4  # neighbouring sizes, for which one stands in at first
SHORTLIST = 1536
STAGES = (2, 512), (5, WIDEST)  # slices, and the most hypotheses that survive them
PATIENCE = 6  # a few slices must tell this many times as much against a hypothesis as all would


class Search:
    def __init__(self, network: Network) -> None:
        self.network = network
        faults = np.arange(len(network.family))
        group = faults - (faults - network.family.searchsorted(network.family)) % STRIDE
        firsts, counts = np.unique(group, return_counts=True)
        self.stand_ins = firsts + counts // 2
        self.first, self.count = group, counts.repeat(counts)  # of each fault's group

    def shortlist(self, onsets: np.ndarray, earliest: np.ndarray, newest: Slices) -> Beam:
        """One transient's likeliest faults and onsets, by its newest slice.

        `earliest` gives, for each scenario, the tick that its onset must follow.
        """
        network = self.network
        tried = Beams.of([candidates(network, self.stand_ins, onsets, earliest)])
        tried.log_likelihood[:] = tried.fits(network, newest, None)
        best = self._survivors(tried, SHORTLIST // STRIDE)
        kept, member = np.nonzero(np.arange(STRIDE) < self.count[best.faults, None])
        faults, *rest = (column[kept] for column in best.columns)
        return Beam(self.first[faults] + member, *rest)

    def narrow(self, beams: Beams, seen: Slices) -> tuple[Beams, np.ndarray]:
        """Weigh shortlists against ever more slices, dropping the hopeless.

        Returns the survivors, and the leaves' error that they were last weighed with.
        """
        for count, most in STAGES:
            self._weigh(beams, seen.newest(count))
            beams = self._survivors(beams, most)
        return beams, self._weigh(beams, seen)

    def _weigh(self, beams: Beams, seen: Slices) -> np.ndarray:
        error = beams.shared_error(self.network, seen, np.full(len(beams.lengths), 0.5))
        beams.log_likelihood[:] = beams.fits(self.network, seen, error)
        return error

    def _survivors(self, beams: Beams, most: int) -> Beams:
        """Not by the prior, which is low for an onset only because its neighbours lie close."""
        steady = self.network.label[beams.faults] == 0
        return beams.best((beams.log_likelihood + steady * LOST_CAUSE) / PATIENCE, most // 4, most)


def candidates(
    network: Network, faults: np.ndarray, onsets: np.ndarray, earliest: np.ndarray
) -> Beam:
    """Some faults at each onset after their scenario's `earliest`, and a steady plant."""
    faults, steady = faults[network.label[faults] > 0], np.zeros(len(network.steady))
    fault, onset = np.nonzero(onsets > earliest[network.label[faults], None])
    spans = np.gradient(onsets) if len(onsets) > 1 else np.ones(1)
    odds = np.append((FRESH_ODDS + np.log(np.abs(spans)))[onset], steady)
    faults = np.append(faults[fault], network.steady)
    log_prior = odds + network.log_prior[faults]
    return Beam(faults, np.append(onsets[onset], steady), log_prior, np.zeros(len(faults)))
