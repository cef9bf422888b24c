"""When to seek a transient's fault and onset afresh, and where."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from monitor.models.severity.beam import Beam, Beams
from monitor.models.severity.network import Network, Slices
from monitor.models.severity.novelty import Critic
from monitor.models.severity.posterior import copied_rows, judge
from monitor.models.severity.search import Search
from monitor.models.severity.sight import REPLAY, Sight, replay
from monitor.models.severity.transient import OPENING_TICKS, Verdict
from monitor.models.windows import WINDOW

FAVOURED = 4  # nats behind the trees' leader within which a scenario is tried first
JOLT = 8  # deviations in one tick. Two such jumps put the onset in the last few
SECOND_FAULT_WAIT, LONGEST_WAIT = 12, 180  # ticks between searches

# The ages at which an onset is sought, in ticks: finely where transients move fastest.
AGES = np.concatenate(
    [
        np.arange(1, 20) / 10,
        np.arange(2, 4, 0.25),
        np.arange(4, 8, 0.5),
        np.arange(8, 40),
        40 * 1.025 ** np.arange(160),
    ]
)


class Proposal(NamedTuple):
    beam: Beam
    verdict: Verdict
    residuals: np.ndarray
    oddness: float
    error: np.ndarray  # of the leaves, for each slice of the replay that the beam has seen


def worth_searching(sight: Sight) -> bool:
    """Whether the truth may have been pruned, or have changed. The wait doubles each time."""
    transient, age = sight.transient, sight.age
    verdict, beam = transient.verdict, transient.beam
    if verdict is None or beam is None:
        return True
    if sight.veiled:
        return False
    if (age < OPENING_TICKS and verdict.strangeness > 1) or age == OPENING_TICKS - 1:
        return True
    if transient.oddness > 1:
        return False  # no later fit can undo how it began
    evidence, waited = sight.evidence.tolist(), sight.tick - transient.searched
    disputed = evidence[verdict.label] < max(evidence) - FAVOURED
    lately_fitted = sight.tick - transient.fitted < WINDOW
    if disputed and verdict.strangeness > 1 and lately_fitted and waited >= SECOND_FAULT_WAIT:
        return True  # a second fault on top of the first
    if waited < min(max(transient.searched - transient.opened, 2), LONGEST_WAIT):
        return False
    crowded = age < transient.in_view_ticks and beam.crowded(transient.temper())
    return crowded or disputed or verdict.strangeness > 1


class Reviser:
    def __init__(self, network: Network, critic: Critic) -> None:
        self.network, self.critic, self.search = network, critic, Search(network)

    def __call__(self, sights: list[Sight]) -> list[Proposal]:
        """Seek among the trees' favourites, and where that fails among all."""
        proposals = self._attempt(sights, widely=False)
        failed = [
            index
            for index, (sight, proposal) in enumerate(zip(sights, proposals, strict=True))
            if proposal.verdict.strangeness > 1 and not sight.out_of_view
        ]
        if failed:
            again = self._attempt([sights[index] for index in failed], widely=True)
            for index, proposal in zip(failed, again, strict=True):
                proposals[index] = proposal
        return proposals

    def _attempt(self, sights: list[Sight], widely: bool) -> list[Proposal]:
        seen = replay(self.network, sights)
        beams, errors = zip(*self._beams(sights, seen, widely), strict=True)
        evidence = np.array([sight.evidence for sight in sights])
        verdicts = judge(self.network, sights, Beams.of(beams), evidence)
        residuals = self.critic.replayed(verdicts, seen)
        oddness = self.critic.oddness(verdicts, sights)
        misfits = self.critic.misfits(verdicts, residuals)
        for verdict, misfit, odd in zip(verdicts, misfits, oddness, strict=True):
            verdict.misfit, verdict.strangeness = misfit, max(misfit, odd)
        return list(map(Proposal, beams, verdicts, copied_rows(residuals), oddness, errors))

    def _beams(
        self, sights: list[Sight], seen: Slices, widely: bool
    ) -> list[tuple[Beam, np.ndarray]]:
        """Transients that need as many slices are narrowed down together."""
        newest = seen.newest(1)
        shortlists: dict[int, dict[int, Beam]] = defaultdict(dict)
        for index, sight in enumerate(sights):
            onsets, earliest = self._onsets(sight, widely), _earliest(sight, widely)
            shortlist = self.search.shortlist(onsets, earliest, newest.only([index]))
            shortlists[_telling(sight, onsets)][index] = shortlist
        found: dict[int, tuple[Beam, np.ndarray]] = {}
        for count, group in shortlists.items():
            narrowed = self.search.narrow(
                Beams.of(list(group.values())), seen.only(list(group)).newest(count)
            )
            found.update(zip(group, zip(*narrowed, strict=True), strict=True))
        return [found[index] for index in range(len(sights))]

    def _onsets(self, sight: Sight, widely: bool) -> np.ndarray:
        transient = sight.transient
        if not widely and _abrupt(sight):
            return transient.opened - AGES[AGES < 3]
        oldest = sight.tick - transient.earliest if transient.witnessed else np.inf
        onsets = sight.tick - AGES[: AGES.searchsorted(min(oldest, self.network.ages[-1] / 2))]
        if transient.witnessed and sight.age:
            onsets = np.append(onsets, transient.opened - AGES[:24])
        return np.unique(onsets.round(3))


def _earliest(sight: Sight, widely: bool) -> np.ndarray:
    """For each scenario, the tick that its onset must follow."""
    transient, former = sight.transient, sight.transient.verdict
    floor = -np.inf
    if former and transient.witnessed and transient.proven(sight.tick):
        # One window cannot overrule a whole early course. Another name needs a new onset.
        floor = max(transient.fitted - WINDOW, former.onset + OPENING_TICKS)
    favoured = widely | (sight.evidence >= sight.evidence[1:].max() - FAVOURED)
    earliest = np.where(favoured, floor, np.inf)
    if former:
        earliest[former.label] = -np.inf
    return earliest


def _telling(sight: Sight, onsets: np.ndarray) -> int:
    """How many slices count. Before the earliest onset, all hypotheses expect the baseline."""
    if not sight.transient.witnessed:
        return len(REPLAY.lags)
    return max(int(np.count_nonzero(sight.tick - REPLAY.lags > onsets.min())), 2)


def _abrupt(sight: Sight) -> bool:
    if sight.age >= OPENING_TICKS or not sight.transient.witnessed:
        return False
    before, after = sight.window[-2 - sight.age :][:2]
    return bool(np.count_nonzero(np.abs(after - before) > JOLT) >= 2)
