"""The posterior over a transient's hypotheses, at one moment."""

import math
from collections.abc import Iterable
from itertools import product
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from monitor.models import tuning
from monitor.models.severity import fitting, leaves
from monitor.models.severity.misfit import Fit, judge
from monitor.models.severity.network import Courses, Network
from monitor.models.severity.transient import Candidate, Transient
from monitor.models.verdict import Finding

VARIANTS = (*tuning.HELD, *tuning.MOVING)
HELD, MOVING = range(len(tuning.HELD)), range(len(tuning.HELD), len(VARIANTS))
TWIN, SIMILAR = VARIANTS.index(tuning.TWIN), VARIANTS.index(tuning.SIMILAR)
NO_FAULT = Candidate((), TWIN, np.zeros(1), np.zeros(1), 0.0)
INFLATION = float(tuning.VARIANCE_INFLATION), float(tuning.INFLATION_TICKS)
Z_90 = 1.645

Given = tuple[Courses, leaves.Evidence, leaves.Covariance, np.ndarray]

_score = attrgetter("score")


class Posterior:
    def __init__(
        self,
        network: Network,
        transient: Transient,
        seen: leaves.Evidence,
        background: np.ndarray,
        tree_odds: list[float],
    ) -> None:
        """`background` is the unit's offsets, and `tree_odds` the trees' evidence by label."""
        self.network, self.transient, self.seen = network, transient, seen
        self.background, self.tree_odds = background, tree_odds
        self.variants = range(len(VARIANTS)) if transient.in_manoeuvre else HELD
        self.candidates = transient.candidates or [NO_FAULT]
        self._shared: Candidate | None = None

    @property
    def leader(self) -> Candidate:
        return self.candidates[0]

    def labels(self, candidate: Candidate) -> list[int]:
        return self.network.faults(candidate.families).labels

    def refit(self) -> None:
        """The leader on every variant, and its rivals on the one that suits it, and their own."""
        for _ in range(2):
            leader = self.leader
            self.share_error()
            own = [self.fitted(leader, variant) for variant in self._variants_of(leader)]
            own += [self.fitted(e, e.variant) for e in self.candidates[1:] if _elsewhere(e, leader)]
            suited = max(own, key=_score).variant
            rivals = {each.families: each for each in reversed(self.candidates)}
            del rivals[leader.families]
            for rival in rivals.values():
                variants = {suited, rival.variant} if rival.families else self._variants_of(rival)
                own += [self.fitted(rival, variant) for variant in variants]
            self._rank(own)
            if self.leader.families == leader.families:
                break

    def search(
        self, families: Iterable[int], onsets: np.ndarray, kept: Candidate = NO_FAULT
    ) -> None:
        """Try each family afresh, beside the fault that is `kept`."""
        leader = self.leader
        wide = max(leader.variant if leader.families else 0, SIMILAR)
        if kept.families and not self.transient.in_manoeuvre:
            wide = SIMILAR  # a free movement would stand in for the second fault
        variants = {leader.variant} if leader.families else set()
        # With no baseline, wide offsets blur the peak that a twin of the simulator would show.
        grids = (wide,) if self.seen.has_baseline else variants or (wide, TWIN)
        found = []
        for family, variant in product(families, grids):
            candidate = self.sought(family, onsets, variant, kept)
            found += [candidate, *(self.fitted(candidate, each) for each in variants - {variant})]
        self._rank(self.candidates + found)
        if self.leader.families != leader.families or _elsewhere(self.leader, leader):
            self.refit()

    def sought(self, family: int, onsets: np.ndarray, variant: int, kept: Candidate) -> Candidate:
        both, parameters = (*kept.families, family), np.array([*kept.parameters.tolist(), 0, 0])
        given = self._given(both, variant)
        fitting.search(*given, parameters, self.network.tried[family], onsets)
        return self.fitted(Candidate(both, variant, parameters, parameters, 0), variant)

    def scan(self) -> None:
        """Try every size of the leader's last fault. A peak can hide between those of the grid."""
        leader = self.leader
        first, last = self.network.courses.bounds[leader.families[-1]].tolist()
        parameters, places = leader.parameters.copy(), np.arange(first, last + 1.0)
        given = self._given(leader.families, leader.variant)
        fitting.search(*given, parameters, places, leader.parameters[-1:])
        if abs(parameters[-2] - leader.parameters[-2]) > 1:
            found = self.fitted(replace(leader, parameters=parameters), leader.variant)
            self._rank([*self.candidates, found])
            self.refit()

    def expected(self, candidate: Candidate) -> np.ndarray:
        """Each instrument's level in the newest slice."""
        given = self.network.courses, self.seen, self.network.faults(candidate.families).families
        return self.transient.baseline + fitting.expected(*given, candidate.parameters)[-1]

    def consider_no_fault(self) -> None:
        self._rank(
            self.candidates + [self.fitted(NO_FAULT, v) for v in self._variants_of(NO_FAULT)]
        )

    def consider_motion(self) -> None:
        self.variants = range(len(VARIANTS))
        self.refit()

    def fit(self) -> Fit:
        """Of the leader, through slow instruments; with no fault, as controllers may move it."""
        network, leader = self.network, self.leader
        least = 1 if leader.families else MOVING[0] * self.seen.has_baseline
        variant = max(leader.variant, least)
        return Fit(
            *judge(
                *self._given(leader.families, variant),
                leader.parameters,
                self._baseline_error(leader.variant),
                network.growth,
                self.background,
                network.believed,
                self.transient.last_normal,
                tuning.TOLERANCE,
            )
        )

    def probabilities(self) -> list[float]:
        """That each label is present. A hypothesis counts once, on its best variant."""
        best = {each.families: each for each in reversed(self.candidates)}
        present, total = [0.0] * len(self.tree_odds), 0.0
        for candidate in best.values():
            weight = math.exp(candidate.score - self.leader.score)
            total += weight
            for label in self.labels(candidate) or [0]:
                present[label] += weight
        return [each / total for each in present]

    def finding(self, label: int, probability: float) -> Finding:
        """The size's mean and variance are those of the mixture of hypotheses that hold it."""
        network, total, mean, square = self.network, 0.0, 0.0, 0.0
        holders = [each for each in self.candidates if label in self.labels(each)]
        for candidate in holders:
            at = 1 + 2 * self.labels(candidate).index(label)
            weight = math.exp(candidate.score - holders[0].score)
            size, step, gap = network.size(candidate.parameters.item(at))
            variance = candidate.variances.item(at) * step**2 + (tuning.GAP_SLACK * gap) ** 2
            slack = (
                VARIANTS[candidate.variant].slack if self.seen.has_baseline else tuning.LATE_SLACK
            )
            variance += (slack * size) ** 2
            total, mean = total + weight, mean + weight * size
            square += weight * (size**2 + variance)
        mean = mean / total
        reach = Z_90 * math.sqrt(max(square / total - mean**2, 0))
        index = self.labels(holders[0]).index(label)
        place, onset = holders[0].parameters[1 + 2 * index : 3 + 2 * index].tolist()
        if not step:
            return Finding(label, probability, onset)
        sizes = round(mean, 3), round(max(mean - reach, 0), 3), round(mean + reach, 3)
        restore = None
        if np.count_nonzero(lost := np.isinf(self.seen.noise[-1])):
            age = self.seen.ticks[-1] - onset
            gains = network.telling(holders[0].families[index], place, age) * lost
            restore = int(gains.argmax()) if gains.any() else None
        return Finding(label, probability, onset, sizes, restore)

    def weigh(self, candidate: Candidate, variant: int) -> tuple[float, np.ndarray]:
        """The tempered log-likelihood at its parameters, and what each instrument takes from it."""
        given = self._given(candidate.families, variant)
        fit, factors = fitting.weigh(*given, candidate.parameters)
        return tuning.TEMPER * fit, tuning.TEMPER * given[2].power * np.log(factors)

    def _variants_of(self, candidate: Candidate) -> Iterable[int]:
        if candidate.families:
            return {*self.variants, candidate.variant}
        return (TWIN, *MOVING) if self.seen.has_baseline else HELD

    def _rank(self, candidates: list[Candidate]) -> None:
        """Best first, each once, and none that is hopeless."""
        candidates.sort(key=_score, reverse=True)
        least, best = candidates[0].score - tuning.PRUNING_MARGIN, dict[tuple, Candidate]()
        for each in candidates:
            if each.score >= least:
                best.setdefault((frozenset(each.families), each.variant), each)
        self.candidates = list(best.values())

    def fitted(self, candidate: Candidate, variant: int) -> Candidate:
        families, parameters = candidate.families, candidate.parameters.copy()
        faults, variances = self.network.faults(families), np.zeros(len(parameters))
        if faults.settles:
            variant = min(variant, SIMILAR)
        given, prior = self._given(families, variant), VARIANTS[variant]
        if families:
            score = fitting.climb(*given, parameters, variances, prior.pace, tuning.TEMPER)
            score += max([self.tree_odds[label] for label in faults.labels])
        else:
            fit, factors = fitting.weigh(*given, parameters)
            factors[self.network.believed] = 1
            liar = tuning.TEMPER * given[2].power * math.log(factors[factors.argmax()])
            score = tuning.TEMPER * fit + max(tuning.LIAR_SHARE * liar + tuning.LIAR_ODDS, 0)
            score += self.tree_odds[0]
        return Candidate(
            families, variant, parameters, variances, score + faults.log_prior + prior.odds
        )

    def share_error(self) -> None:
        """Take the error of the leader's course for all hypotheses."""
        network, leader = self.network, self.leader
        if leader is not self._shared:
            own = network.faults(leader.families).families, leader.parameters, self.transient.opened
            self._error = fitting.course_error(network.courses, self.seen.ticks, *own, INFLATION)
            if leader.families or not self._shared or self._shared.families:
                self._covariances: dict[int, leaves.Covariance] = {}
            self._shared = leader

    def _baseline_error(self, variant: int) -> np.ndarray:
        if variant == TWIN and not self.seen.has_baseline:
            return np.full_like(self.transient.baseline_error, tuning.TWIN_OFFSETS)
        return self.transient.baseline_error

    def _given(self, families: tuple[int, ...], variant: int) -> Given:
        """The first arguments of the functions that weigh a hypothesis."""
        network = self.network
        if variant not in self._covariances:
            own = VARIANTS[variant]
            self._covariances[variant] = leaves.covariance(
                self.seen,
                self._error,
                self._baseline_error(variant),
                own.gain,
                own.lag,
                network.growth,
                self.background,
                float(own.speed),
                self.transient.last_normal,
                network.normal.modes,
                network.normal.leftover,
                float(tuning.DEGREES),
            )
        return (
            network.courses,
            self.seen,
            self._covariances[variant],
            network.faults(families).families,
        )


def _elsewhere(candidate: Candidate, leader: Candidate) -> bool:
    """Whether it is the leader's hypothesis, but on what may be another peak."""
    if candidate.families != leader.families or not leader.families:
        return False
    arrays = candidate.parameters, leader.parameters, candidate.variances
    faults = list(zip(*(each.tolist() for each in arrays), strict=True))[1:]
    return any((own - other) ** 2 > 4 * variance for own, other, variance in faults)


def one_fault(candidate: Candidate, index: int) -> Candidate:
    parameters = candidate.parameters[[0, 1 + 2 * index, 2 + 2 * index]]
    return Candidate((candidate.families[index],), candidate.variant, parameters, parameters, 0)
