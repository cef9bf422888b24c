"""An engine that can answer its last snapshot again, with any instruments left out.

A coalition is a row of flags, one for each instrument that is in.
"""

import numpy as np

from monitor.bundle import Bundle
from monitor.engine.assessments import Draft
from monitor.engine.engine import Engine
from monitor.engine.findings import Findings
from monitor.engine.shapley import Game
from monitor.models.severity.beam import Beams
from monitor.models.severity.network import Slices, log_factors, normalised
from monitor.models.severity.posterior import calibrated, scenario_odds
from monitor.models.severity.revision import Proposal
from monitor.models.severity.search import candidates
from monitor.models.severity.sight import Sight, replay
from monitor.models.severity.tracker import Tracker
from monitor.models.windows import Features

OUT_OF_THE_RUNNING = 20  # nats behind the leader


class _Journal(Tracker):
    """Keeps the evidence behind the present beam."""

    entries: list[tuple[Slices, np.ndarray, float]]  # with the leaves' error, and a weight

    def adopt(self, sight: Sight, proposal: Proposal) -> None:
        super().adopt(sight, proposal)
        seen = replay(self.network, [sight]).newest(len(proposal.error))
        self.entries = [(seen, proposal.error, 1)]

    def weigh(self, beams: Beams, seen: Slices, error: np.ndarray, weights: np.ndarray) -> None:
        super().weigh(beams, seen, error, weights)
        self.entries.append((seen, error, weights.item()))


class Moment(Engine):
    """For one unit."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self.tagger.tracker = self.journal = _Journal(self.tagger.network, self.tagger.believed)

    def _report(self, found: Findings) -> list[Draft]:
        assert found.diagnosis and found.windows is not None
        self.window, self.label = found.windows[-1], int(found.labels[-1])
        self.probabilities, self.sight = found.diagnosis.probabilities[-1], None
        if transient := found.diagnosis.transients[-1]:
            tick, usual = int(found.batch.ticks[-1]), bool(found.diagnosis.usual[-1])
            self.sight = Sight(transient, tick, self.window, transient.evidence, usual)
        return super()._report(found)

    def scenario(self, coalitions: np.ndarray) -> np.ndarray:
        evidence = self._evidence(coalitions)
        probabilities = normalised(evidence)
        if self.sight:
            faults, scores = self._scores(self.sight, coalitions)
            labels = self.tagger.network.label[faults]
            weights = normalised(scores + scenario_odds([self.sight], evidence)[:, labels])
            shares = weights @ (labels[:, None] == np.arange(evidence.shape[1]))
            probabilities = calibrated([self.sight], shares, evidence)
        if self.label == len(self.plant.labels):
            return 1 - probabilities[:, 0]
        return probabilities[:, self.label] * (1 - self.probabilities[-1])

    def severity(self, coalitions: np.ndarray) -> np.ndarray:
        assert self.sight
        faults, scores = self._scores(self.sight, coalitions)
        own = self.tagger.network.label[faults] == self.label
        return normalised(scores[:, own]) @ self.tagger.network.size[faults[own]]

    def forecast(self, target: int, horizon: int) -> Game:
        return lambda present: self.forecaster(
            self.validator.filled(self._features(present))
        ).bands[:, 0, target, horizon]

    def _features(self, coalitions: np.ndarray) -> Features:
        """Each instrument's features come from its own readings alone."""
        whole = np.stack([np.full_like(self.window, np.nan), self.window])
        latest, planes, table = self.scaling.features(whole)
        columns = np.tile(coalitions, table.shape[1] // coalitions.shape[1])
        return Features(
            np.where(coalitions, latest[1], latest[0]),
            np.where(coalitions[:, None], planes[1], planes[0]),
            np.where(columns, table[1], table[0]),
        )

    def _evidence(self, coalitions: np.ndarray) -> np.ndarray:
        """The trees' evidence so far, moved by what the coalition changes in this window."""
        everyone = np.ones_like(coalitions[:1])
        whole, part = (
            self.tagger.evidence(self._features(each).table) for each in (everyone, coalitions)
        )
        so_far = self.sight.evidence if self.sight else np.log(self.probabilities[:-1] + 1e-12)
        return so_far + part - whole

    def _scores(self, sight: Sight, coalitions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The beam's faults and every one that it has dropped, and their log-weights."""
        network, transient = self.tagger.network, sight.transient
        assert transient.beam and transient.verdict
        onset, anytime = (
            np.array([transient.verdict.onset]),
            np.full(network.label.max() + 1, -np.inf),
        )
        every = candidates(network, np.arange(len(network.label)), onset, anytime)
        beams = Beams.of([transient.beam, every])
        kept = (beams.owners == 0) | ~np.isin(beams.faults, transient.beam.faults)
        dropped, faults, onsets = beams.owners[kept], beams.faults[kept], beams.onsets[kept]
        factors = np.zeros((len(faults), coalitions.shape[1]))
        for seen, error, weight in self.journal.entries:
            residuals = network.residuals(np.zeros_like(faults), faults, onsets, seen)
            factors += weight * log_factors(residuals, seen.noise + error).sum(axis=1)
        factors *= transient.temper()
        # What the engine has dropped must stay out of the running when every instrument is in.
        whole = beams.log_prior[kept] + factors.sum(axis=1)
        excess = np.maximum(whole - whole[dropped == 0].max() + OUT_OF_THE_RUNNING, 0) * dropped
        factors -= excess[:, None] / factors.shape[1]
        return faults, beams.log_prior[kept] + coalitions @ factors.T
