"""Follows a transient: what to search for, what to conclude, and when it is over.

At each look the new readings become a slice, and the hypotheses are fitted again. Then:

    while no name is sure       search the scenarios that the trees propose
    when the leader misfits     search every scenario, a manoeuvre, a second fault, a grown leak
    when none of those fits     say unknown, or after a proven name "and something unexplained"
    when no fault is likeliest  end the transient, and tell calibration if it was a manoeuvre
    when the plant is steady    end it, if it is back where it was or has settled elsewhere

A name is proven once it has been sure, and has fitted, through the fault's early course. It then
stays, with the probability that it had, since later on even runs of one size drift apart.
"""

import math
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.alarms.rules import TRUE
from monitor.messages import URGENCY
from monitor.models import tuning
from monitor.models.calibration import OFFSET
from monitor.models.severity.covariance import SIMILAR, VARIANTS
from monitor.models.severity.evidence import Evidence
from monitor.models.severity.misfit import Fit
from monitor.models.severity.network import Network
from monitor.models.severity.posterior import MOVING, Posterior, one_fault
from monitor.models.severity.transient import Transient
from monitor.models.verdict import Finding, Verdict
from monitor.plant import Plant

FIRST_AGES = np.geomspace(1, 500, 14)  # ticks; of a fault that was there when a unit was first seen
GAP_SHARES = np.linspace(0.08, 0.8, 5).tolist()


class Observation(NamedTuple):
    tick: int
    window: np.ndarray  # with no doubted reading
    table: np.ndarray  # the unit's calibration
    scatter: np.ndarray
    doubted: np.ndarray
    tags: Callable[[], list[float]]  # the trees' probabilities; a sure name seldom needs them
    news: bool = False  # an instrument has departed that had not before

    @property
    def has_doubts(self) -> bool:
        return bool(np.count_nonzero(self.doubted))


Attempt = Callable[[Posterior, np.ndarray, Observation], Posterior | None]


class Outcome(Enum):
    OPEN = auto()
    NOTHING = auto()
    MANOEUVRE = auto()
    SETTLED = auto()


class Tracker:
    def __init__(self, plant: Plant, network: Network) -> None:
        self.plant, self.network, self.normal = plant, network, network.normal
        self.urgency = [0, *(URGENCY[each.priority] for each in plant.scenarios)]
        self.unknown = len(plant.labels)
        self._turn = plant.rule(plant.events[0].when) if plant.events else None

    def follow(self, transient: Transient, now: Observation) -> Outcome:
        former = transient.verdict
        if former and not former.label and transient.has_baseline:
            transient.opened = now.tick
            transient.in_manoeuvre |= transient.candidates[0].variant in MOVING
        if now.tick > transient.sliced:
            transient.extend(now.tick, now.window, now.table, now.news)
        posterior = self.posterior(transient, now)
        early = former and former.sure and now.tick < transient.due
        if early and posterior.fit().latest < tuning.CLOSE_FIT:
            return Outcome.OPEN
        posterior.refit()
        scans = now.tick >= max(transient.next_scan, transient.opened + tuning.FIRST_SCAN_TICKS)
        if scans and former and former.sure and posterior.leader.families:
            posterior.scan()
            transient.next_scan = now.tick + 2 * (now.tick - transient.opened)
        sure = bool(former and {*former.sure} & {*posterior.labels(posterior.leader)})
        misfit = self._misfit(transient, posterior.fit()) if sure else math.inf
        if not transient.proven and misfit >= tuning.CLOSE_FIT:
            self._search_proposed(posterior, now, misfit <= 1)
        fit = posterior.fit()
        if not self._strained(posterior, fit):
            transient.searches = transient.next_search = 0
        elif now.news or now.tick >= transient.next_search:
            posterior, fit = self._search_widely(posterior, fit, now)
        transient.candidates = posterior.candidates
        transient.foretold, transient.on_course = transient.baseline + fit.foretold, fit.on_course
        transient.verdict = verdict = self._verdict(posterior, fit, now)
        off_course = any(each is transient.proven for each in verdict.faults) or verdict.misfit > 1
        self._prove(posterior, verdict, fit)
        transient.due = now.tick + self._interval(transient, verdict, former)
        return self._outcome(posterior, verdict, now, off_course)

    def _interval(self, transient: Transient, verdict: Verdict, former: Verdict | None) -> int:
        """Slices lengthen with age, but a change of mind is looked at again at once."""
        age = transient.sliced - transient.opened
        if not former or verdict.label != former.label:
            return 1
        least = min((verdict.probabilities[each] for each in verdict.sure), default=0)
        if verdict.sure != former.sure and least < 0.9999:
            return 1
        length = age // 2 + 2 if verdict.sure else age // 5
        if not verdict.label:  # any further departure brings the look forward
            length = 2 + (transient.sliced - transient.last_normal) // 2
        return max(min(length, int(tuning.SLICE_S / self.plant.period_s)), 1)

    def posterior(self, transient: Transient, now: Observation) -> Posterior:
        network, offsets, baseline = self.network, now.table[OFFSET], transient.baseline
        noise = transient.noise
        if now.has_doubts:  # it was caught some time after it failed
            noise = np.where(now.doubted, np.float32(np.inf), noise)
        rest, start = network.no_change, baseline - offsets
        if not transient.has_baseline:
            rest = self.normal.nearest(start + transient.latest()) - start
        seen = Evidence(
            transient.ticks,
            transient.changes,
            noise,
            network.stops - start,
            rest,
            start,
            transient.baseline_error,
            np.abs(offsets) if transient.has_baseline else network.no_change,
            transient.has_baseline,
            transient.last_normal,
            transient.opened,
        )
        return Posterior(network, transient, seen, now.scatter, now.tags)

    def _search_proposed(self, posterior: Posterior, now: Observation, sure: bool) -> None:
        """The leader's own sizes are searched again too, since a later sign can move the peak."""
        transient, labels, leader = posterior.transient, self.network.labels, posterior.leader
        # With no onset in view, size and age trade off in many peaks, so none is taken as found.
        unsure = not (sure and transient.has_baseline)
        tags = now.tags() if unsure else [0.0] * self.unknown
        least = tuning.PROPOSED * max(tags[1:], default=0)
        held = {family for each in posterior.candidates for family in each.families}
        own = posterior.labels(leader) if len(leader.families) == 1 else []
        settled = held if leader.families and transient.has_baseline else set()
        families = [
            family
            for family in self.network.families
            if labels[family] in own or (tags[labels[family]] > least and family not in settled)
        ]
        if transient.verdict and not held:
            posterior.consider_no_fault()
        posterior.search(families, onsets(transient, transient.opened))

    def _strained(self, posterior: Posterior, fit: Fit) -> bool:
        """Also where a fault needs a manoeuvre that began just when it did."""
        transient, leader = posterior.transient, posterior.leader
        sudden = leader.variant in MOVING and not (transient.in_manoeuvre or transient.proven)
        return self._misfit(transient, fit) > tuning.STRAIN or (sudden and bool(leader.families))

    def _search_widely(
        self, posterior: Posterior, fit: Fit, now: Observation
    ) -> tuple[Posterior, Fit]:
        transient, network = posterior.transient, self.network
        moments = onsets(transient, now.tick)
        if not transient.proven:
            posterior.consider_no_fault()
            posterior.search(network.families, moments)
            fit = posterior.fit()
        if self._strained(posterior, fit) and (posterior.leader.families or transient.named):
            misfit = self._misfit(transient, fit)
            wanted = min(1, 0.7 * misfit) if misfit > tuning.STRAIN else tuning.STRAIN
            for attempt in self._attempts(posterior, fit, misfit):
                before = posterior.candidates
                other = attempt(posterior, moments, now)
                if other and self._misfit(other.transient, better := other.fit()) < wanted:
                    posterior, fit = other, better
                    if other.transient is not transient:
                        transient.keep(slice(-len(other.seen.ticks), None))
                        other.transient, transient.proven = transient, transient.named
                    transient.strayed = False
                    break
                posterior.candidates = before
                posterior.refit()
        in_vain = self._strained(posterior, fit)
        transient.searches = (transient.searches + 1) * in_vain
        transient.next_search = now.tick + int(1.6 ** min(transient.searches, 9)) * in_vain
        return posterior, fit

    def _attempts(self, posterior: Posterior, fit: Fit, misfit: float) -> Iterator[Attempt]:
        """After the first event (the trip) runs drift apart, and their courses no longer add up."""
        transient, families = posterior.transient, posterior.leader.families
        values = self.plant.from_levels((transient.baseline + transient.latest()).astype(float))
        turned = self._turn is not None and self._turn(values[None])[0] == TRUE
        if transient.proven:
            may_grow = not turned or (misfit > tuning.VIOLENT_MISFIT and transient.searches > 2)
        else:  # growth would excuse any misfit in the end
            may_grow = not turned and transient.searches <= 2
        if may_grow:
            yield self._grown
        if families and families[0] in self.network.additive and not (turned and fit.violent):
            yield from (self._with_second_fault, self._with_motion)

    def _with_second_fault(
        self, posterior: Posterior, moments: np.ndarray, now: Observation
    ) -> Posterior | None:
        """Beside the leader's fault. Then the first is sought again, as it was fitted to both."""
        transient, network = posterior.transient, self.network
        for turn in range(1 if transient.proven else 2):
            leader = posterior.leader
            labels = posterior.labels(leader)
            if turn and len(labels) < 2:
                return None
            index = labels.index(transient.proven.label) if transient.proven else turn
            others = [f for f in network.additive if network.labels[f] != labels[index]]
            posterior.search(others, moments, one_fault(leader, index))
        return posterior if len(posterior.leader.families) > 1 else None

    def _with_motion(
        self, posterior: Posterior, moments: np.ndarray, now: Observation
    ) -> Posterior | None:
        if not posterior.transient.has_baseline:
            return None
        variants = posterior.variants
        posterior.consider_motion()
        posterior.variants = variants
        return posterior if posterior.leader.variant in MOVING else None

    def _grown(
        self, posterior: Posterior, moments: np.ndarray, now: Observation
    ) -> Posterior | None:
        """A leak that has grown looks, of late, like a larger one that began later."""
        transient, network = posterior.transient, self.network
        named = transient.named
        if not (named and named.size) or len(posterior.leader.families) > 1:
            return None
        label = named.label
        recent = replace(transient, candidates=[], proven=named)
        recent.keep(slice(-3, None))
        other = self.posterior(recent, now)
        other.refit()
        ages = (now.tick - named.onset) * np.geomspace(0.05, 1, 12)
        other.search([f for f in network.families if network.labels[f] == label], now.tick - ages)
        other.candidates = [each for each in other.candidates if each.families]
        grown = other.candidates and other.finding(label, 1).size
        return other if grown and grown[0] > named.size[2] else None

    def _misfit(self, transient: Transient, fit: Fit) -> float:
        """Until a name is proven, it has to explain the whole course."""
        return fit.latest if transient.proven else fit.worst

    def _verdict(self, posterior: Posterior, fit: Fit, now: Observation) -> Verdict:
        transient, leader = posterior.transient, posterior.leader
        misfit, proven = self._misfit(transient, fit), transient.proven
        if not leader.families and transient.has_baseline:
            state = posterior.seen.start + transient.latest()
            strays = self.normal.outside(state, now.scatter) & ~now.doubted
            # One instrument may be false, but not besides one that is already doubted.
            misfit = max(misfit, 1.5 * (int(np.count_nonzero(strays)) + now.has_doubts > 1))
        odds = 0 if proven else min(misfit, 1.5) ** 16
        probabilities = [each / (1 + odds) for each in [*posterior.probabilities(), odds]]
        if proven and transient.rival:  # it is no longer weighed, so it is no less likely
            rival, chance = transient.rival
            probabilities[proven.label] -= chance
            probabilities[rival] = max(probabilities[rival], chance)
        present = [label for label in range(1, self.unknown) if probabilities[label] > 0.5]
        likeliest = probabilities.index(max(probabilities))
        named = present or [likeliest] * (0 < likeliest < self.unknown)
        faults = [posterior.finding(label, probabilities[label]) for label in named]
        if proven:
            transient.strayed |= misfit > 1
            faults = [
                _revised(transient, e, misfit) if e.label == proven.label else e for e in faults
            ]
        faults.sort(key=lambda each: (-self.urgency[each.label], each.onset))

        age_s = (now.tick - transient.opened) * self.plant.period_s
        doubt = min(
            (1 - tuning.SURE) * (1 + 24 * (age_s / tuning.PATIENCE_S) ** 2), 1 - tuning.LIKELY
        )
        plain = fit.plain or age_s >= tuning.FAINT_S
        known = 1 - probabilities[-1]
        sure = [
            e.label for e in faults if e.probability > (1 - doubt) * known and known > 0.9 and plain
        ]
        trained = len(faults) < 2 and leader.variant <= SIMILAR
        return Verdict(
            probabilities,
            faults[0].label if faults else likeliest,
            faults[0].onset if faults else float(transient.last_normal),
            faults,
            sure,
            misfit,
            undecided=plain and sum(probabilities[1:-1]) > len(sure) + tuning.SURE,
            unexplained=bool(proven) and misfit > 1 and not fit.violent,
            familiar=misfit <= (tuning.VIOLENT_MISFIT if fit.violent else 1)
            and trained
            and not (fit.elsewhere and transient.has_baseline),
            mismatch=VARIANTS[leader.variant].gain,
            has_baseline=transient.has_baseline,
        )

    def _prove(self, posterior: Posterior, verdict: Verdict, fit: Fit) -> None:
        transient = posterior.transient
        first = min(verdict.faults, key=lambda each: each.onset, default=None)
        if transient.proven:
            first = next(each for each in verdict.faults if each.label == transient.proven.label)
        else:
            age_s = (transient.sliced - transient.opened) * self.plant.period_s
            quick = fit.violent and transient.has_baseline and verdict.misfit < tuning.SOUND_FIT
            ripe = age_s >= tuning.PROVEN_S / (4 if quick else 1)
            if not (first and first.label in verdict.sure):
                return
            transient.named = first
            if not ripe:
                return
            named, chances = {each.label for each in verdict.faults}, verdict.probabilities
            others = [label for label in range(self.unknown) if label not in named]
            chance = max(1 - first.probability / (1 - chances[-1]), 0)
            transient.rival = max(others, key=chances.__getitem__), chance
        transient.named = transient.proven = first
        holders = [each for each in transient.candidates if first.label in posterior.labels(each)]
        transient.candidates = holders

    def _outcome(
        self, posterior: Posterior, verdict: Verdict, now: Observation, off_course: bool
    ) -> Outcome:
        transient, period_s = posterior.transient, self.plant.period_s
        if verdict.probabilities[0] > tuning.LIKELY:
            moving = posterior.leader.variant in MOVING
            moved = np.abs(transient.changes[-1]) > tuning.MOVED * now.scatter
            # Little movement may be a fault's beginning, which a moving normal would swallow.
            slight = moving and np.count_nonzero(moved) < tuning.MOVERS
            plausible = sum(verdict.probabilities[1:-1]) > math.exp(-tuning.PLAUSIBLE)
            plausible |= now.tags()[0] < 0.5 and transient.has_baseline
            watched_s = (now.tick - transient.last_normal) * period_s
            if watched_s < (
                tuning.PATIENCE_S if plausible else slight * tuning.LEARNING.settling_s
            ):
                return Outcome.OPEN
            return Outcome.MANOEUVRE if moving else Outcome.NOTHING
        settles = verdict.label == self.unknown or (
            bool(verdict.faults)
            and all(self.plant.scenarios[each.label - 1].settles for each in verdict.faults)
            and not verdict.unexplained
        )
        settles &= (now.tick - transient.opened) * period_s >= tuning.SETTLED_S
        if not ((settles or off_course) and self._steady(transient, now, settles)):
            transient.recovered = None
        elif transient.recovered is None:
            transient.recovered = now.tick
        elif (now.tick - transient.recovered) * period_s >= tuning.RECOVERY_S:
            return Outcome.SETTLED
        return Outcome.OPEN

    def _steady(self, transient: Transient, now: Observation, anywhere: bool) -> bool:
        """Whether the plant stands where it stood, or with `anywhere` at any steady state."""
        change, start = transient.latest(), transient.baseline - now.table[OFFSET]
        moved = np.zeros_like(change)
        if anywhere or not transient.has_baseline:
            moved = self.normal.nearest(start + change) - start
        slack = np.hypot(transient.baseline_error, now.scatter) * tuning.TOLERANCE.errors
        strays = np.abs(change - moved) > slack + tuning.TOLERANCE.share * np.abs(moved)
        signs = np.count_nonzero((np.abs(transient.changes) > slack).any(axis=0))
        if np.count_nonzero(strays & (lost := np.isinf(transient.noise[-1]))) < signs / 4:
            strays &= ~lost  # a few that are dead hide no recovery
        return strays.sum() + (strays[self.network.believed].any() or now.has_doubts) <= 1


def _revised(transient: Transient, new: Finding, misfit: float) -> Finding:
    """A misfit would spoil the size, and growth the onset. A stopped leak was no smaller."""
    proven = transient.proven
    assert proven
    if misfit > 1:
        return proven
    if proven.size and new.size:
        least = 1 + tuning.TOLERANCE.share if transient.strayed else tuning.STOPPED
        if new.size[0] < least * proven.size[0]:
            return proven
    return replace(new, onset=proven.onset)


def onsets(transient: Transient, latest: int) -> np.ndarray:
    """Where to look for an onset: at each slice up to `latest`, and within the gap before it."""
    if not transient.has_baseline:
        return transient.opened - FIRST_AGES
    ticks, opened = transient.ticks.tolist(), transient.opened
    gap = opened - max([transient.last_normal, *(each for each in ticks if each < opened - 0.5)])
    within = [opened - gap * share for share in ([0.4] if gap < 3 else GAP_SHARES)]
    return np.array([each for each in ticks if each < latest - 0.5] + within)
