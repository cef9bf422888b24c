"""Follows a transient. The trees propose scenarios, and the network tests and sizes them."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from monitor.engine.beam import AGES, Beam, candidates, search
from monitor.engine.network import Network, Reference, Slice, normalised
from monitor.engine.novelty import Critic, blended, oddness
from monitor.engine.severity import information, size_estimate
from monitor.engine.transient import Transient, Verdict
from monitor.engine.windows import WINDOW, Pooling

HUMILITY = 0.002  # the share of belief that is left to the trees alone
FAVOURED = 4  # nats behind the trees' leader within which a scenario is tried first
OPENING_TICKS = 4
IN_VIEW_TICKS = 35  # up to this age, the window still holds the onset and what led up to it
NEGLIGIBLE = 0.08  # a slice of less weight is only checked against the verdict
JOLT = 8  # deviations in one tick. Two such jumps put the onset in the last few
WANDER = 4  # nats for a healthy plant within its envelope, where it is never quite steady
RECOVERY_TICKS = 12
LONGEST_WAIT = 180  # ticks between searches

REPLAY = Pooling(0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 22, 28, 34, 42, 50)


@dataclass(slots=True)
class Sight:
    """What one snapshot offers."""

    tick: int
    window: np.ndarray
    evidence: np.ndarray  # the trees' log-probabilities, summed with a leak
    usual: bool  # whether the readings lie within normal operation


class Tracker:
    def __init__(self, network: Network, believed: np.ndarray) -> None:
        self.network, self.critic = network, Critic(network, believed)

    def follow(self, transient: Transient, sight: Sight) -> bool:
        """Take in the snapshots since the last call. Returns whether the transient goes on."""
        reference = self.network.reference(transient.baseline, transient.baseline_counts)
        opening = transient.sliced - transient.opened < OPENING_TICKS
        if transient.beam and opening and sight.tick - transient.sliced > OPENING_TICKS:
            # Its first signs stood beside a gap, and may have been given the wrong time.
            transient.opened, transient.beam, transient.verdict = sight.tick, None, None
        if transient.beam:
            self._extend(transient, transient.beam, sight, reference)
        if _worth_searching(transient, sight):
            self._search(transient, sight, reference)
        transient.sliced = sight.tick
        assert transient.verdict
        if transient.verdict.misfit <= 1:
            transient.fitted = sight.tick
        if transient.verdict.strangeness > 1:
            return not sight.usual  # within the envelope, what no fault explains is a manoeuvre
        return transient.verdict.label != 0 and transient.recovered_ticks < RECOVERY_TICKS

    def weighed(self, seen: Slice, error: np.ndarray, weight: float, afresh: bool) -> None:
        """Told of all the evidence that enters a beam. Only an explanation listens."""

    def _extend(self, transient: Transient, beam: Beam, sight: Sight, reference: Reference) -> None:
        rows = sight.window[max(transient.sliced - sight.tick, -WINDOW) :]
        seen, former = _pooled(rows, sight.tick), transient.verdict
        newly_lost = former and former.size and not (seen.counts.all() or former.information.any())
        if former is None or newly_lost or transient.weight(sight.tick) > NEGLIGIBLE:
            verdict = self._update(transient, beam, sight, seen, reference)
        else:
            verdict = replace(former)  # earlier rows of the batch still hold the former one
        transient.verdict = verdict

        residuals = self.critic.residuals(verdict.fault, verdict.onset, seen, reference)
        transient.residuals = blended(transient.residuals, residuals, len(rows))
        verdict.misfit = self.critic.misfit(transient.residuals, verdict.label == 0)
        transient.oddness = self._oddness(transient, verdict, sight, reference)
        start = reference.levels[self.network.family[verdict.fault]]
        transient.note(verdict.misfit, sight.tick, np.abs(seen.levels - start))
        agreed = bool(sight.evidence.argmax() == verdict.label)
        verdict.strangeness = transient.strangeness(verdict.misfit, sight.tick, agreed)

        recovered = sight.usual and sight.evidence.argmax() == 0
        recovered = recovered and (verdict.misfit > 1 or self._steadier(verdict, seen, reference))
        transient.recovered_ticks = (transient.recovered_ticks + len(rows)) * bool(recovered)

    def _update(
        self, transient: Transient, beam: Beam, sight: Sight, seen: Slice, reference: Reference
    ) -> Verdict:
        """Multiply one slice's leaves into the beam."""
        age, ticks = sight.tick - transient.opened, sight.tick - transient.sliced
        weight = transient.weight(sight.tick)
        # The same errors come back in every slice, so they count for more as slices add up.
        error = beam.shared_error(self.network, seen, transient.temper()) * (1 + age / 24)
        beam.log_likelihood += weight * beam.fits(self.network, seen, reference, error)
        self.weighed(seen, error, weight, afresh=False)
        transient.weighed_ticks += weight * min(ticks, WINDOW)
        transient.beam = beam.pruned(transient.temper())
        transient.evidence += (sight.evidence - transient.evidence) * max(ticks / (age + 1), 0.1)
        return self._judge(transient, transient.beam, sight, transient.evidence)

    def _steadier(self, verdict: Verdict, seen: Slice, reference: Reference) -> bool:
        """A faint fault looks normal to the trees, so the network must agree."""
        faults = np.append(verdict.fault, self.network.steady)
        onsets = np.full(len(faults), verdict.onset)
        error = self.network.error(faults[:1], seen.tick - onsets[:1])
        fits = self.network.log_factors(faults, onsets, seen, reference, error).sum(axis=1)
        return bool(fits.argmax() > 0)

    def _search(self, transient: Transient, sight: Sight, reference: Reference) -> None:
        """Seek the fault and its onset afresh: among the trees' favourites, then among all."""
        slices = Slice(sight.tick - REPLAY.lags, *REPLAY(sight.window))
        former, age = transient.verdict, sight.tick - transient.opened
        in_view = min(IN_VIEW_TICKS, transient.early_ticks)
        favoured = sight.evidence >= sight.evidence[1:].max() - FAVOURED
        if former:
            favoured[former.label] = True
        every_onset = self._onsets(transient, sight.tick)
        attempts = [(favoured, every_onset), (np.ones_like(favoured), every_onset)]
        if age < OPENING_TICKS and transient.witnessed and _abrupt(sight.window[-2 - age :]):
            attempts[0] = favoured, transient.opened - AGES[AGES < 3]
        elif former and age > in_view:
            del attempts[1]
        for labels, onsets in attempts:
            # Before the earliest onset, all hypotheses expect the baseline alike.
            telling = (
                max(np.count_nonzero(slices.tick > onsets.min()), 2)
                if transient.witnessed
                else None
            )
            seen = Slice(*(each[:telling] for each in slices))
            beam = candidates(self.network, labels, onsets)
            if former and transient.witnessed and transient.proven(sight.tick):
                # One window cannot overrule a whole early course. Another name needs a new onset.
                new = beam.onsets > max(transient.fitted - WINDOW, former.onset + OPENING_TICKS)
                beam = beam.only(new | np.isin(self.network.label[beam.faults], (0, former.label)))
            beam, error = search(self.network, beam, seen, reference)
            verdict = self._judge(transient, beam, sight, sight.evidence)
            residuals = self._replayed(verdict, slices, reference)
            verdict.misfit = self.critic.misfit(residuals, verdict.label == 0)
            opening = self._oddness(transient, verdict, sight, reference)
            verdict.strangeness = max(verdict.misfit, opening)
            if verdict.strangeness <= 1:
                break
        transient.searched = sight.tick
        # The old beam remembers signs that have left the window. Only a far better fit replaces it.
        if former and age > in_view and verdict.misfit > min(1, former.misfit / 2):
            return
        transient.beam, transient.verdict, transient.residuals = beam, verdict, residuals
        self.weighed(seen, error, 1, afresh=True)
        transient.oddness = opening
        if age <= in_view or (former and former.label != verdict.label):
            transient.early_misfit = verdict.misfit
        verdict.strangeness = transient.strangeness(verdict.misfit, sight.tick, False)
        transient.evidence = sight.evidence
        transient.weighed_ticks = min(age, WINDOW)

    def _onsets(self, transient: Transient, tick: int) -> np.ndarray:
        oldest = tick - transient.earliest if transient.witnessed else np.inf
        onsets = tick - AGES[: np.searchsorted(AGES, min(oldest, self.network.ages[-1] / 2))]
        if transient.witnessed and tick > transient.opened:
            onsets = np.append(onsets, transient.opened - AGES[:24])
        return np.unique(onsets.round(3))

    def _judge(
        self, transient: Transient, beam: Beam, sight: Sight, evidence: np.ndarray
    ) -> Verdict:
        """The posterior, with the trees' evidence as virtual evidence on the scenario."""
        network = self.network
        labels = network.label[beam.faults]
        weights = normalised(
            beam.scores(transient.temper())
            + scenario_odds(transient, evidence, sight.usual)[labels]
        )
        shares = transient.calibrated(np.bincount(labels, weights, len(sight.evidence)))
        probabilities = (1 - HUMILITY) * shares + HUMILITY * normalised(sight.evidence)
        label = int(probabilities.argmax())

        own = labels == label
        faults, onsets, weights = beam.faults[own], beam.onsets[own], weights[own]
        best = weights.argmax()
        size, gains = None, np.zeros(len(transient.baseline))
        if network.size_step[faults[best]] > 0:
            size = size_estimate(network, faults, weights, transient.size_temper())
            if np.isnan(sight.window[-1]).any():
                gains = information(network, faults, sight.tick - onsets, weights)
        return Verdict(probabilities, label, int(faults[best]), float(onsets[best]), size, gains)

    def _replayed(self, verdict: Verdict, slices: Slice, reference: Reference) -> np.ndarray:
        """The running residuals that the verdict would have had by now."""
        each = self.critic.residuals(verdict.fault, verdict.onset, slices, reference)
        running = np.zeros(each.shape[1])
        for index in np.flatnonzero(slices.tick > min(verdict.onset, slices.tick[1]))[::-1]:
            running = blended(running, each[index], REPLAY.lengths[index])
        return running

    def _oddness(
        self, transient: Transient, verdict: Verdict, sight: Sight, reference: Reference
    ) -> float:
        age = sight.tick - transient.opened
        if age >= OPENING_TICKS or not transient.witnessed:
            return transient.oddness
        rows = sight.window[-1 - age :]
        seen = Slice(np.arange(transient.opened, sight.tick + 1), rows, np.isfinite(rows))
        return oddness(self.critic.residuals(verdict.fault, verdict.onset, seen, reference))


def scenario_odds(transient: Transient, evidence: np.ndarray, usual: bool) -> np.ndarray:
    """The virtual evidence on the scenario, as log-odds."""
    odds = transient.tree_weight() * evidence
    odds[..., 0] += WANDER * usual
    return odds


def _worth_searching(transient: Transient, sight: Sight) -> bool:
    """Whether the truth may have been pruned, or have changed. The wait doubles each time."""
    verdict, beam = transient.verdict, transient.beam
    if verdict is None or beam is None:
        return True
    age, waited = sight.tick - transient.opened, sight.tick - transient.searched
    if (age < OPENING_TICKS and verdict.strangeness > 1) or age == OPENING_TICKS - 1:
        return True
    if transient.oddness > 1:
        return False  # no later fit can undo how it began
    disputed = sight.evidence[verdict.label] < sight.evidence.max() - FAVOURED
    lately_fitted = sight.tick - transient.fitted < WINDOW
    if disputed and verdict.strangeness > 1 and lately_fitted and waited >= RECOVERY_TICKS:
        return True  # a second fault on top of the first
    if waited < min(max(transient.searched - transient.opened, 2), LONGEST_WAIT):
        return False
    crowded = age < min(IN_VIEW_TICKS, transient.early_ticks) and beam.crowded(transient.temper())
    return bool(crowded or disputed or verdict.strangeness > 1)


def _abrupt(rows: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.abs(rows[1] - rows[0]) > JOLT) >= 2)


def _pooled(rows: np.ndarray, tick: int) -> Slice:
    present = rows == rows
    counts = present.sum(axis=0)
    with np.errstate(invalid="ignore"):
        levels = rows.sum(axis=0, where=present, dtype=float) / counts
    return Slice(np.array(tick - (len(rows) - 1) / 2), levels, counts)
