"""The posterior over a transient's hypotheses, at one moment."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np
from msgspec.structs import replace

from monitor.models import tuning
from monitor.models.severity import fitting, leaves
from monitor.models.severity.misfit import Fit, judge
from monitor.models.severity.network import Network, add_course
from monitor.models.severity.transient import Candidate, Transient
from monitor.models.verdict import Finding

VARIANTS = (*tuning.HELD, *tuning.MOVING)
HELD, MOVING = range(len(tuning.HELD)), range(len(tuning.HELD), len(VARIANTS))
TWIN, SIMILAR = VARIANTS.index(tuning.TWIN), VARIANTS.index(tuning.SIMILAR)
NO_FAULT = Candidate((), TWIN, np.zeros(1), np.zeros(1), 0.0)
NO_REACH = np.zeros(0)
Z_90 = 1.645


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

    @property
    def leader(self) -> Candidate:
        return self.candidates[0]

    def labels(self, candidate: Candidate) -> list[int]:
        return [self.network.labels[family] for family in candidate.families]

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
        both, parameters = (*kept.families, family), np.append(kept.parameters, (0, 0))
        given = self.network.courses, self.seen, self._covariance(variant), np.array(both)
        fitting.search(*given, parameters, self.network.tried[family], onsets)
        return self.fitted(Candidate(both, variant, parameters, parameters, 0), variant)

    def scan(self) -> None:
        """Try every size of the leader's last fault. A peak can hide between those of the grid."""
        leader, courses = self.leader, self.network.courses
        first, last = courses.bounds[leader.families[-1]]
        parameters, places = leader.parameters.copy(), np.arange(first, last + 1.0)
        given = courses, self.seen, self._covariance(leader.variant), np.array(leader.families)
        fitting.search(*given, parameters, places, leader.parameters[-1:])
        if abs(parameters[-2] - leader.parameters[-2]) > 1:
            found = self.fitted(replace(leader, parameters=parameters), leader.variant)
            self._rank([*self.candidates, found])
            self.refit()

    def expected(self, candidate: Candidate) -> np.ndarray:
        """Each instrument's level in the newest slice."""
        work = np.empty((1, *self.seen.changes.shape), np.float32)
        given = self.network.courses, self.seen, np.array(candidate.families, int)
        fitting.expect(*given, candidate.parameters, work, False)
        return self.transient.baseline + work[0, -1]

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
                network.courses,
                self.seen,
                self._covariance(variant),
                np.array(leader.families, int),
                leader.parameters,
                self._baseline_error(leader.variant),
                network.growth,
                self.background,
                network.believed,
                tuning.TOLERANCE,
            )
        )

    def probabilities(self) -> np.ndarray:
        """That each label is present. A hypothesis counts once, on its best variant."""
        best = {each.families: each for each in reversed(self.candidates)}
        present, total = np.zeros(len(self.tree_odds) + 1), 0.0
        for candidate in best.values():
            weight = math.exp(candidate.score - self.leader.score)
            total += weight
            for label in self.labels(candidate) or [0]:
                present[label] += weight
        return present / total

    def finding(self, label: int, probability: float) -> Finding:
        """The size's mean and variance are those of the mixture of hypotheses that hold it."""
        network, total, mean, square = self.network, 0.0, 0.0, 0.0
        holders = [each for each in self.candidates if label in self.labels(each)]
        for candidate in holders:
            at = 1 + 2 * self.labels(candidate).index(label)
            weight, place = math.exp(candidate.score - holders[0].score), candidate.parameters[at]
            size, step, gap = (
                network.size(place),
                network.steps[int(place)],
                network.gaps[int(place)],
            )
            variance = candidate.variances[at] * step**2 + (tuning.GAP_SLACK * gap) ** 2
            slack = (
                VARIANTS[candidate.variant].slack if self.seen.has_baseline else tuning.LATE_SLACK
            )
            variance += (slack * size) ** 2
            total, mean = total + weight, mean + weight * size
            square += weight * (size**2 + variance)
        mean = float(mean / total)
        reach = Z_90 * math.sqrt(max(square / total - mean**2, 0))
        index = self.labels(holders[0]).index(label)
        place, onset = holders[0].parameters[1 + 2 * index : 3 + 2 * index].tolist()
        if not step:
            return Finding(label, probability, onset)
        sizes = round(mean, 3), round(max(mean - reach, 0), 3), round(mean + reach, 3)
        restore = None
        if (lost := np.isinf(self.seen.noise[-1])).any():
            age = self.seen.ticks[-1] - onset
            gains = network.telling(holders[0].families[index], place, age) * lost
            restore = int(gains.argmax()) if gains.any() else None
        return Finding(label, probability, onset, sizes, restore)

    def weigh(self, candidate: Candidate, variant: int) -> tuple[float, np.ndarray]:
        """The tempered log-likelihood at its parameters, and what each instrument takes from it."""
        work = np.empty((1, *self.seen.changes.shape), np.float32)
        spread, bases = self._covariance(variant), np.empty(work.shape[2], np.float32)
        given = self.network.courses, self.seen, spread, np.array(candidate.families, int)
        fit = fitting.weigh(*given, candidate.parameters, work, bases)
        return tuning.TEMPER * fit, tuning.TEMPER * spread.power * np.log(bases)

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
        network, families = self.network, candidate.families
        if families and network.settles[self.labels(candidate)].all():
            variant = min(variant, SIMILAR)
        parameters, variances = candidate.parameters.copy(), np.empty(len(candidate.parameters))
        if families:
            given = network.courses, self.seen, self._covariance(variant), np.array(families)
            score = fitting.climb(
                *given, parameters, variances, VARIANTS[variant].pace, tuning.TEMPER
            )
            score += sum(tuning.ONSET_ODDS + network.log_prior[family] for family in families)
            score += tuning.SECOND_ODDS * (len(families) - 1)
        else:
            score, costs = self.weigh(candidate, variant)
            score += max(
                tuning.LIAR_SHARE * costs[~network.believed].max(initial=0) + tuning.LIAR_ODDS, 0
            )
        score += max(self.tree_odds[label] for label in self.labels(candidate) or [0])
        return Candidate(families, variant, parameters, variances, score + VARIANTS[variant].odds)

    def share_error(self) -> None:
        """Take the error of the leader's course for all hypotheses."""
        courses, ticks, leader = self.network.courses, self.seen.ticks, self.leader
        error, pace = (
            np.zeros((1, *self.seen.changes.shape), np.float32),
            math.exp(leader.parameters[0]),
        )
        for family, (place, onset) in zip(
            leader.families, leader.parameters[1:].reshape(-1, 2), strict=True
        ):
            add_course(courses, courses.variances, family, place, onset, pace, ticks, error, 0)
        ages = np.maximum(ticks - self.transient.opened, 0)[:, None]
        self._error = error[0] * (
            tuning.VARIANCE_INFLATION * (1 + ages / tuning.INFLATION_TICKS)
        ).astype(np.float32)
        self._covariances: dict[int, leaves.Covariance] = {}

    def _baseline_error(self, variant: int) -> np.ndarray:
        if variant == TWIN and not self.seen.has_baseline:
            return np.full_like(self.transient.baseline_error, tuning.TWIN_OFFSETS)
        return self.transient.baseline_error

    def _covariance(self, variant: int) -> leaves.Covariance:
        if variant not in self._covariances:
            network, (gain, lag, _, speed, *_) = self.network, VARIANTS[variant]
            reach = NO_REACH
            if speed:  # a slow ramp goes on for some time before it is noticed
                began = self.transient.last_normal - 1 / math.sqrt(speed)
                reach = speed * np.diff(np.maximum(self.seen.ticks, began), prepend=began)
            self._covariances[variant] = leaves.covariance(
                self.seen,
                self._error,
                self._baseline_error(variant),
                gain,
                lag,
                network.growth,
                self.background,
                reach,
                network.normal.modes,
                network.normal.leftover,
                float(tuning.DEGREES),
            )
        return self._covariances[variant]


def _score(candidate: Candidate) -> float:
    return candidate.score


def _elsewhere(candidate: Candidate, leader: Candidate) -> bool:
    """Whether it is the leader's hypothesis, but on what may be another peak."""
    if candidate.families != leader.families or not leader.families:
        return False
    return bool(
        ((candidate.parameters - leader.parameters) ** 2 > 4 * candidate.variances)[1:].any()
    )


def one_fault(candidate: Candidate, index: int) -> Candidate:
    parameters = candidate.parameters[[0, 1 + 2 * index, 2 + 2 * index]]
    return Candidate((candidate.families[index],), candidate.variant, parameters, parameters, 0)
