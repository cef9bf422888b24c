"""The posterior over a transient's hypotheses, at one moment."""

import math
import struct
from collections.abc import Collection, Iterable
from operator import attrgetter

import numpy as np

from monitor.models import tuning
from monitor.models.calibration import OFFSET
from monitor.models.severity import fitting
from monitor.models.severity.covariance import SIMILAR, TWIN, VARIANTS
from monitor.models.severity.evidence import Evidence, Observation
from monitor.models.severity.fitting import PARAMETERS, SCORE, VARIANCES
from monitor.models.severity.misfit import Fit, judge
from monitor.models.severity.network import Network
from monitor.models.severity.transient import Candidate, Transient
from monitor.models.verdict import Finding

HELD, MOVING = range(len(tuning.HELD)), range(len(tuning.HELD), len(VARIANTS))
NO_FAULT = Candidate((), TWIN, [0.0], [0.0], 0.0)
NO_PLACES, NO_ONSETS = np.empty((0, 0)), np.empty(0)
Z_90 = 1.645
# Each packs a row of `fitting`'s table, for a hypothesis with so many faults.
ROWS = [struct.Struct(f"{2 + n}d{8 * (2 - n)}x{1 + 2 * n}d{16 * (2 - n)}x").pack for n in range(3)]

Trial = tuple[Candidate, int]  # a hypothesis, and the variant to try it on

_score = attrgetter("score")


class Posterior:
    def __init__(self, network: Network, transient: Transient, now: Observation) -> None:
        self.network, self.transient, self.now = network, transient, now
        self.seen = _evidence(network, transient, now)
        self.variants = range(len(VARIANTS)) if transient.in_manoeuvre else HELD
        self.candidates = transient.candidates or [NO_FAULT]
        self._lender = self.leader  # all hypotheses take the error of its course
        self._known = *network.tables, (*self.seen,)
        self._former_labels = self.labels(self.leader)
        self._judged: tuple[Candidate, Candidate, Fit] | None = None

    @property
    def leader(self) -> Candidate:
        return self.candidates[0]

    @property
    def misfit(self) -> float:
        """The leader's. Until a name is proven, it has to explain more than the newest slice."""
        return self.fit().latest if self.transient.proven else self.fit().worst

    @property
    def tripped(self) -> bool:
        return self.network.tripped(self.transient.baseline + self.transient.latest())

    def seconds_since(self, tick: int) -> float:
        return (self.now.tick - tick) * self.network.plant.period_s

    def labels(self, candidate: Candidate) -> list[int]:
        return self.network.faults(candidate.families).labels

    def refit(self) -> None:
        """The leader on every variant, and its rivals on the one that suits it, and their own."""
        for _ in range(2):
            leader = self._lender = self.leader
            trials = [(leader, variant) for variant in self._variants_of(leader)]
            trials += [(e, e.variant) for e in self.candidates[1:] if _elsewhere(e, leader)]
            own, trials = self.fitted(trials), []
            suited = max(own, key=_score).variant
            rivals = {each.families: each for each in reversed(self.candidates)}
            del rivals[leader.families]
            for rival in rivals.values():
                variants = {suited, rival.variant} if rival.families else self._variants_of(rival)
                trials += [(rival, variant) for variant in variants]
            self._rank(own + self.fitted(trials))
            if self.leader.families == leader.families:
                break

    def search(self, families: list[int], onsets: np.ndarray, kept: Candidate = NO_FAULT) -> None:
        """Try each family afresh, beside the fault that is `kept`."""
        leader = self.leader
        wide = max(leader.variant if leader.families else 0, SIMILAR)
        if kept.families and not self.transient.in_manoeuvre:
            wide = SIMILAR  # a free movement would stand in for the second fault
        variants = {leader.variant} if leader.families else set()
        # With no baseline, wide offsets blur the peak that a twin of the simulator would show.
        grids = (wide,) if self.seen.has_baseline else variants or (wide, TWIN)
        found = self.sought(families, grids, onsets, kept)
        found += self.fitted([(each, v) for each in found for v in variants - {each.variant}])
        self._rank(self.candidates + found)
        if self.leader.families != leader.families or _elsewhere(self.leader, leader):
            self.refit()

    def sought(
        self, families: list[int], variants: Collection[int], onsets: np.ndarray, kept: Candidate
    ) -> list[Candidate]:
        fresh = [
            Candidate((*kept.families, f), 0, [*kept.parameters, 0, 0], [], 0) for f in families
        ]
        places = self.network.tried.take([f for f in families for _ in variants], axis=0)
        return self.fitted([(each, v) for each in fresh for v in variants], places, onsets)

    def scan(self) -> None:
        """Try every other size of the last fault, since a peak can hide between the grid's."""
        leader = self.leader
        first, last = self.network.courses.bounds[leader.families[-1]].tolist()
        places, onset = np.arange(first, last + 1.0, 2)[None], np.array(leader.parameters[-1:])
        [found] = self.fitted([(leader, leader.variant)], places, onset)
        if abs(found.parameters[-2] - leader.parameters[-2]) > 1:
            self._rank([*self.candidates, found])
            self.refit()

    def consider_no_fault(self) -> None:
        trials = [(NO_FAULT, variant) for variant in self._variants_of(NO_FAULT)]
        self._rank(self.candidates + self.fitted(trials))

    def consider_motion(self) -> None:
        usual, self.variants = self.variants, range(len(VARIANTS))
        self.refit()
        self.variants = usual

    def fit(self) -> Fit:
        """Of the leader, through slow instruments; with no fault, as controllers may move it."""
        lender, leader = self._lender, self.leader
        if not (self._judged and self._judged[:2] == (lender, leader)):
            self._judged = lender, leader, self.fit_of(leader)
        return self._judged[2]

    def fit_of(self, candidate: Candidate) -> Fit:
        """A name that has been sure need not explain what lies some minutes back.

        After a trip it must, since the readings then say too little to make up for a misfit.
        """
        least = 1 if candidate.families else MOVING[0] * self.seen.has_baseline
        given = self._given([(candidate, candidate.variant)])
        named, since = self.transient.named, float(self.seen.last_normal)
        lately = self.now.tick - tuning.PROVEN_S / self.network.plant.period_s
        if lately > since and named and named.label in self.labels(candidate) and not self.tripped:
            since = lately
        return Fit(*judge(*given, max(candidate.variant, least), self.now.scatter, since))

    def probabilities(self) -> list[float]:
        """That each label is present. A hypothesis counts once, on its best variant."""
        best = {each.families: each for each in reversed(self.candidates)}
        present, total = [0.0] * len(self.network.plant.labels), 0.0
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
            size, step, gap = network.size(candidate.parameters[at])
            variance = candidate.variances[at] * step**2 + (tuning.GAP_SLACK * gap) ** 2
            own = VARIANTS[candidate.variant].slack
            slack = own if self.seen.has_baseline else tuning.LATE_SLACK
            variance += (slack * size) ** 2
            total, mean = total + weight, mean + weight * size
            square += weight * (size**2 + variance)
        mean = mean / total
        reach = Z_90 * math.sqrt(max(square / total - mean**2, 0))
        index = self.labels(holders[0]).index(label)
        place, onset = holders[0].parameters[1 + 2 * index : 3 + 2 * index]
        if not step:
            return Finding(label, probability, onset)
        sizes = round(mean, 3), round(max(mean - reach, 0), 3), round(mean + reach, 3)
        restore = None
        if np.count_nonzero(lost := np.isinf(self.seen.noise[-1])):
            age = self.seen.ticks[-1] - onset
            gains = network.telling(holders[0].families[index], place, age) * lost
            restore = int(gains.argmax()) if gains.any() else None
        return Finding(label, probability, onset, sizes, restore)

    def costs(self, candidates: Iterable[Candidate], variant: int) -> np.ndarray:
        """What each instrument takes from each one's score."""
        return fitting.costs(*self._given([(each, variant) for each in candidates]))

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

    def fitted(
        self, trials: list[Trial], places: np.ndarray = NO_PLACES, onsets: np.ndarray = NO_ONSETS
    ) -> list[Candidate]:
        """From where each stands, or from the best of its `places` and the `onsets`."""
        if not trials:
            return []
        known, found = self.network.faults, []
        trials = [(c, min(v, SIMILAR) if known(c.families).settles else v) for c, v in trials]
        rows = fitting.fit(*self._given(trials), places, onsets).tolist()
        for (candidate, variant), row in zip(trials, rows, strict=True):
            size, (labels, log_prior, _) = len(candidate.parameters), known(candidate.families)
            score = row[SCORE] + log_prior + VARIANTS[variant].odds
            if labels != self._former_labels:
                score += self._tree_odds(labels) - self._tree_odds(self._former_labels)
            fitted = row[PARAMETERS : PARAMETERS + size], row[VARIANCES : VARIANCES + size]
            found.append(Candidate(candidate.families, variant, *fitted, score))
        return found

    def _tree_odds(self, labels: list[int]) -> float:
        tags = self.now.tags()
        return math.log(max([tags[label] for label in labels or [0]]) + tuning.TREE_FLOOR)

    def _given(self, trials: list[Trial]) -> tuple[fitting.Given, np.ndarray]:
        """The first arguments of the functions in `fitting`."""
        cells = b""
        for each, variant in (self._lender, 0), *trials:
            faults = len(each.families)
            cells += ROWS[faults](variant, faults, *each.families, *each.parameters)
        hypotheses = np.ndarray((1 + len(trials), fitting.WIDTH), float, cells)
        return self._known, hypotheses


def _evidence(network: Network, transient: Transient, now: Observation) -> Evidence:
    offsets, noise = now.table[OFFSET], transient.noise
    if now.has_doubts:  # it was caught some time after it failed
        noise = np.where(now.doubted, np.float32(np.inf), noise)
    rest, start = network.no_change, transient.baseline - offsets
    if not transient.has_baseline:
        rest = network.normal.nearest(start + transient.latest()) - start
    return Evidence(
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


def _elsewhere(candidate: Candidate, leader: Candidate) -> bool:
    """Whether it is the leader's hypothesis, but on what may be another peak."""
    if candidate.families == leader.families:
        for p in range(1, len(leader.parameters)):
            if (candidate.parameters[p] - leader.parameters[p]) ** 2 > 4 * candidate.variances[p]:
                return True
    return False


def one_fault(candidate: Candidate, index: int) -> Candidate:
    parameters = [candidate.parameters[p] for p in (0, 1 + 2 * index, 2 + 2 * index)]
    return Candidate((candidate.families[index],), candidate.variant, parameters, [], 0)
