"""Follows transients. The trees propose scenarios, and the network tests and sizes them."""

import numpy as np
from msgspec.structs import replace

from monitor.models.severity.beam import NARROWEST, WIDEST, Beams
from monitor.models.severity.check import Check
from monitor.models.severity.network import Network, Slices
from monitor.models.severity.novelty import Critic
from monitor.models.severity.posterior import judge
from monitor.models.severity.revision import Proposal, Reviser, worth_searching
from monitor.models.severity.sight import Sight, latest
from monitor.models.severity.transient import OPENING_TICKS, Verdict
from monitor.models.windows import WINDOW

RECOVERY_TICKS = 12
NEGLIGIBLE = 0.08  # a slice of less weight is only checked against the verdict


class Tracker:
    def __init__(self, network: Network, believed: np.ndarray) -> None:
        self.network, critic = network, Critic(network, believed)
        self.check, self.revise = Check(network, critic), Reviser(network, critic)

    def follow(self, sights: list[Sight]) -> list[bool]:
        """Take in the snapshots since each transient's last sight. Returns which go on."""
        for sight in sights:
            _reopen_after_gap(sight)
        if followed := [sight for sight in sights if sight.transient.beam]:
            self._extend(followed)
        if doubted := list(filter(worth_searching, sights)):
            for sight, proposal in zip(doubted, self.revise(doubted), strict=True):
                sight.transient.searched = sight.tick
                if _better(sight, proposal.verdict):
                    self.adopt(sight, proposal)
        return list(map(_goes_on, sights))

    def _extend(self, sights: list[Sight]) -> None:
        seen = latest(self.network, sights)
        whole = np.isfinite(seen.noise).all(axis=(1, 2)).tolist()
        due = [index for index, sight in enumerate(sights) if _due(sight, whole[index])]
        if due:
            self._update([sights[index] for index in due], seen.only(due))
        self.check(sights, seen)

    def _update(self, sights: list[Sight], seen: Slices) -> None:
        """Multiply one slice's leaves into each beam."""
        transients = [sight.transient for sight in sights]
        beams = Beams.of([each.beam for each in transients if each.beam])
        error = beams.shared_error(self.network, seen, np.array([t.temper() for t in transients]))
        # The same errors come back in every slice, so they count for more as slices add up.
        error *= np.array([[[1 + sight.age / 24]] for sight in sights], np.float32)
        weights = np.array([sight.transient.weight(sight.tick) for sight in sights])
        self.weigh(beams, seen, error, weights)

        evidence = np.array([each.evidence for each in transients])
        rates = [[max((s.tick - s.transient.sliced) / (s.age + 1), 0.1)] for s in sights]
        evidence += (np.array([sight.evidence for sight in sights]) - evidence) * rates
        for sight, weight, mean in zip(sights, weights.tolist(), evidence, strict=True):
            sight.transient.weighed_ticks += weight * sight.unseen
            sight.transient.evidence = mean.copy()

        scores = beams.scores(np.array([each.temper() for each in transients]))
        beams = beams.best(scores, NARROWEST, WIDEST)
        verdicts = judge(self.network, sights, beams, evidence)
        for transient, beam, verdict in zip(transients, beams, verdicts, strict=True):
            transient.beam, transient.verdict = beam, verdict

    def weigh(self, beams: Beams, seen: Slices, error: np.ndarray, weights: np.ndarray) -> None:
        beams.log_likelihood += weights[beams.owners] * beams.fits(self.network, seen, error)

    def adopt(self, sight: Sight, proposal: Proposal) -> None:
        transient, former, verdict = sight.transient, sight.transient.verdict, proposal.verdict
        if sight.age <= transient.in_view_ticks or (former and former.label != verdict.label):
            transient.early_misfit = verdict.misfit
        transient.beam, transient.verdict = proposal.beam, verdict
        transient.residuals, transient.oddness = proposal.residuals, proposal.oddness
        verdict.strangeness = transient.strangeness(verdict.misfit, sight.tick, False)
        transient.evidence, transient.weighed_ticks = sight.evidence, float(min(sight.age, WINDOW))


def _reopen_after_gap(sight: Sight) -> None:
    """Its first signs stood beside the gap, and may have been given the wrong time."""
    transient = sight.transient
    opening = transient.sliced - transient.opened < OPENING_TICKS
    if transient.beam and opening and sight.tick - transient.sliced > OPENING_TICKS:
        # A copy, since earlier rows of the batch hold the same transient.
        sight.transient = replace(transient, opened=sight.tick, beam=None, verdict=None)


def _due(sight: Sight, whole: bool) -> bool:
    """Whether a slice is worth multiplying in. A new loss is, since it calls for advice."""
    former = sight.transient.verdict
    newly_lost = former and former.size and not (whole or former.information.any())
    return bool(newly_lost) or sight.transient.weight(sight.tick) > NEGLIGIBLE


def _better(sight: Sight, verdict: Verdict) -> bool:
    """The old beam remembers signs that have left the window. Only a far better fit replaces it."""
    former = sight.transient.verdict
    return not (former and sight.out_of_view) or verdict.misfit <= min(1, former.misfit / 2)


def _goes_on(sight: Sight) -> bool:
    transient, verdict = sight.transient, sight.transient.verdict
    assert verdict
    transient.sliced = sight.tick
    if verdict.misfit <= 1:
        transient.fitted = sight.tick
    if verdict.strangeness > 1:
        # Within the envelope, what no fault explains is a manoeuvre.
        return sight.veiled or not sight.usual
    return verdict.label != 0 and transient.recovered_ticks < RECOVERY_TICKS
