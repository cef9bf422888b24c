"""An engine that can answer its last snapshot again, with any instruments left out.

A coalition is a row of flags, one for each instrument that is in. The network's log-likelihood is
a sum over instruments, so a hypothesis is fitted once, and a coalition adds up its own terms.
"""

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.bundle import Bundle
from monitor.engine.diagnosis import Diagnosis
from monitor.engine.engine import Engine
from monitor.engine.findings import Findings
from monitor.engine.forecasts import Draft
from monitor.engine.shapley import Game
from monitor.models import tuning, validation
from monitor.models.calibration import scatter
from monitor.models.forecast.forecaster import Quirks
from monitor.models.severity.evidence import Observation
from monitor.models.severity.posterior import NO_FAULT, Posterior, one_fault
from monitor.models.severity.search import onsets
from monitor.models.severity.transient import Candidate
from monitor.models.windows import Features


class Weighed(NamedTuple):
    """The best hypothesis of one label."""

    candidate: Candidate
    log_prior: float
    costs: np.ndarray  # what each instrument takes from its log-likelihood

    @property
    def score(self) -> float:
        return self.log_prior - float(self.costs.sum())


class Moment(Engine):
    """For one unit."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        examiner = self.models.examiner
        self.diagnosis = examiner if isinstance(examiner, Diagnosis) else None

    def _report(self, found: Findings) -> list[Draft]:
        self.found = found
        return super()._report(found)

    @property
    def label(self) -> int:
        return int(self.found.labels[-1])

    @cached_property
    def posterior(self) -> Posterior | None:
        """With the newest readings in, where a fault has been named."""
        batch, verdict = self.found.batch, self.found.verdicts[-1]
        if not (self.diagnosis and verdict and verdict.faults):
            return None
        state, transient = batch.state[-1], copy.copy(batch.units[-1].transient)
        assert transient
        window = validation.trusted_part(state["window"][None], state["gauges"][None])[0]
        tags = [1.0] * len(self.plant.labels)  # the trees have no part in one instrument's odds
        doubted = self.found.states[-1] >= validation.STUCK
        table = state["learnt"].copy()
        seen = window, table, scatter(table), doubted, bool(doubted.any())
        now = Observation(int(batch.ticks[-1]), *seen, lambda: tags)
        if now.tick > transient.sliced:
            transient.extend(now.tick, window, now.table, news=True)
        posterior = Posterior(self.diagnosis.network, transient, now)
        posterior.refit()
        return posterior

    @cached_property
    def hypotheses(self) -> dict[int, Weighed]:
        """Each label in the named fault's place, on one variant, beside any other named fault."""
        posterior = self.posterior
        assert posterior
        held = [*posterior.candidates, *posterior.transient.candidates]
        own = next(each for each in held if self.label in posterior.labels(each))
        index, network = posterior.labels(own).index(self.label), posterior.network
        rest = one_fault(own, 1 - index) if len(own.families) > 1 else NO_FAULT
        places = onsets(posterior.transient, posterior.transient.sliced)
        best = {0: posterior.fitted([(rest, own.variant)])[0], self.label: own}
        others = [f for f in network.families if network.labels[f] not in posterior.labels(own)]
        for found in posterior.sought(others, [own.variant], places, rest):
            label = posterior.labels(found)[-1]
            best[label] = max(best.get(label, found), found, key=lambda each: each.score)
        costs = posterior.costs(best.values(), own.variant)
        priors = [each.score for each in best.values()] + costs.sum(axis=1)
        # Any one instrument may be false, so a valve that is wide open does not outweigh a leak.
        excess, believed = costs - costs.min(axis=0), self.plant.believed
        costs -= np.maximum(tuning.LIAR_SHARE * excess + tuning.LIAR_ODDS, 0) * ~believed
        return dict(zip(best, map(Weighed, best.values(), priors.tolist(), costs), strict=True))

    def log_odds(self, coalitions: np.ndarray) -> np.ndarray:
        """Of the named fault against each other label, on average."""
        fits = {n: each.log_prior - coalitions @ each.costs for n, each in self.hypotheses.items()}
        return fits.pop(self.label) - np.mean(list(fits.values()), axis=0)

    def departure(self, coalitions: np.ndarray) -> np.ndarray:
        """The readings' distance from the unit's normal."""
        assert self.found.changes is not None
        return np.sqrt(coalitions @ self.found.changes[-1].astype(float) ** 2)

    def severity(self, said: float) -> Game:
        """In points, over the sizes of the fault's family, at the onset that was found."""
        posterior, own = self.posterior, self.hypotheses[self.label].candidate
        assert posterior
        index, network = posterior.labels(own).index(self.label), posterior.network
        first, last = network.courses.bounds[own.families[index]]
        trials = [copy.deepcopy(own) for _ in range(first, last + 1)]
        for place, trial in enumerate(trials, first):
            trial.parameters[1 + 2 * index] = place
        costs = posterior.costs(trials, own.variant)

        def mean(coalitions: np.ndarray) -> np.ndarray:
            fits = -(coalitions @ costs.T)
            weights = np.exp(fits - fits.max(axis=1, keepdims=True))
            return weights @ network.sizes[first : last + 1] / weights.sum(axis=1)

        # The engine also averages over onsets and variants.
        shift = said - mean(np.ones((1, len(self.plant.tags))))
        return lambda coalitions: mean(coalitions) + shift

    def forecast(self, target: int, horizon: int) -> Game:
        found, forecaster, diagnosis = self.found, self.models.forecaster, self.diagnosis
        assert forecaster and self.models.scaling
        scaling, state = self.models.scaling, found.batch.state[-1:]
        windows = state["window"]
        if diagnosis:
            windows = validation.trusted_part(windows, state["gauges"])
        quirks = found.quirks and Quirks(*(each[-1:] for each in found.quirks))
        offsets = quirks.offsets if quirks else None
        own, none = scaling.features(windows, offsets), scaling.features(windows + np.nan)

        def median(coalitions: np.ndarray) -> np.ndarray:
            masks = coalitions, coalitions[:, None], coalitions[:, None]
            features = Features(*map(np.where, masks, own, none))
            features = diagnosis.validator.filled(features) if diagnosis else features
            return forecaster(features, quirks).bands[:, 0, target, horizon]

        return median
