"""Holds each verdict against a new slice: does it still fit, and has the plant recovered?"""

import numpy as np
from msgspec.structs import replace

from monitor.models.severity.beam import Beam, Beams
from monitor.models.severity.network import Network, Slices
from monitor.models.severity.novelty import MISFIT, Critic, blended
from monitor.models.severity.sight import Sight
from monitor.models.severity.transient import Verdict

SIGN = 5  # deviations from the baseline, at which an instrument shows the transient
GROSS_MISFIT = 2
VIOLENT = 25  # deviations, for half of the instruments


class Check:
    def __init__(self, network: Network, critic: Critic) -> None:
        self.network, self.critic = network, critic

    def __call__(self, sights: list[Sight], seen: Slices) -> None:
        # Copies, since earlier rows of the batch may hold the same verdicts.
        verdicts = [replace(s.transient.verdict) for s in sights if s.transient.verdict]
        residuals = blended(
            np.array([sight.transient.residuals for sight in sights]),
            self.critic.residuals(verdicts, seen)[:, 0],
            np.array([sight.unseen for sight in sights]),
        )
        misfits = self.critic.misfits(verdicts, residuals)
        oddness = self.critic.oddness(verdicts, sights)
        families = self.network.family[[each.fault for each in verdicts]]
        changes = np.abs(seen.changes[np.arange(len(sights)), families, 0])
        present = np.isfinite(seen.noise).sum(axis=(1, 2))
        violent = (2 * (changes > VIOLENT).sum(axis=1) > present).tolist()
        moved = changes > SIGN
        # Runs drift apart once most instruments have moved. Before that, a gross misfit is news.
        news = (2 * moved.sum(axis=1) < present) & (np.array(misfits) > GROSS_MISFIT)
        news |= self.critic.risen(residuals) > MISFIT
        for index, (sight, verdict) in enumerate(zip(sights, verdicts, strict=True)):
            transient = sight.transient
            transient.verdict, transient.residuals = verdict, residuals[index].copy()
            verdict.misfit, transient.oddness = misfits[index], oddness[index]
            transient.note(verdict.misfit, sight.tick, violent[index])
            excused = sight.favourite == verdict.label and not news[index]
            verdict.strangeness = transient.strangeness(verdict.misfit, sight.tick, excused)
            sight.veiled = self._veiled(sight, moved[index])
            if self._recovered(sight, verdict, seen, index):
                transient.recovered_ticks += sight.unseen
            else:
                transient.recovered_ticks = 0

    def _veiled(self, sight: Sight, moved: np.ndarray) -> bool:
        """Note the transient's signs. Returns whether their loss is why all looks usual."""
        transient, lost = sight.transient, np.isnan(sight.window[-1])
        if transient.signs is None:
            transient.signs = moved
        elif not sight.calm:
            transient.signs = moved | (transient.signs & lost)
        if not sight.usual:
            return False
        missed = transient.signs & lost
        telling = missed.sum() + missed[self.critic.believed].any() >= 2  # one may have been lying
        return bool(telling and 2 * missed.sum() > transient.signs.sum())

    def _recovered(self, sight: Sight, verdict: Verdict, seen: Slices, index: int) -> bool:
        if sight.veiled or not sight.calm:
            return False
        return verdict.misfit > 1 or self._steadier(verdict, seen.only([index]))

    def _steadier(self, verdict: Verdict, seen: Slices) -> bool:
        """A faint fault looks normal to the trees, so the network must agree."""
        faults = np.append(verdict.fault, self.network.steady)
        onsets, nothing = np.full(len(faults), verdict.onset), np.zeros(len(faults))
        error = self.network.error(faults[:1], seen.ticks - verdict.onset)
        rivals = Beams.of([Beam(faults, onsets, nothing, nothing)])
        return bool(rivals.fits(self.network, seen, error).argmax() > 0)
