"""Why the engine said what it said: each instrument's Shapley contribution to an answer.

An instrument that is left out of a coalition is simply lost, which every model is built for. So
the baseline is the answer with no readings at all, and no background data is needed.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from monitor.bundle import Bundle
from monitor.engine.beam import Beam, candidates
from monitor.engine.engine import ROWS, Engine
from monitor.engine.findings import Findings
from monitor.engine.network import Slice, normalised
from monitor.engine.shapley import Game, shapley_values
from monitor.engine.tracker import HUMILITY, Tracker, scenario_odds
from monitor.engine.transient import Transient
from monitor.engine.windows import Features
from monitor.errors import InputError
from monitor.messages import UNKNOWN, Assessment, Snapshot
from monitor.plant import Plant

OUT_OF_THE_RUNNING = 20  # nats behind the leader


class Attribution(Struct):
    output: str  # scenario, severity or forecast
    subject: str
    unit: str
    value: float
    baseline: float
    contributions: dict[str, float]  # by tag, largest first; they add up to value - baseline


class Explanation(Struct):
    time: float
    parts: list[Attribution]


def explain(
    bundle: Bundle,
    snapshots: Iterable[Snapshot],
    tag: str | None = None,
    horizon_s: float | None = None,
) -> Explanation:
    """Explain the last of one unit's snapshots. The forecast defaults to the first and farthest."""
    plant, outlook = bundle.plant, bundle.plant.forecast
    target = _place("forecast instrument", tag or outlook.tags[0], outlook.tags)
    horizon = _place("horizon", horizon_s or outlook.horizons_s[-1], outlook.horizons_s)
    moment = _Moment(bundle)
    last, feed = None, iter(snapshots)
    while batch := list(islice(feed, ROWS)):
        last = next((a for a in reversed(moment.assess(batch)) if isinstance(a, Assessment)), last)
    if last is None:
        raise InputError("there is no snapshot to explain")
    label = last.scenario.label

    subject = "a transient of any kind" if label == UNKNOWN else label
    parts = [_attribution(plant, "scenario", subject, "probability", moment.scenario)]
    if last.severity:
        parts.append(_attribution(plant, "severity", f"{label} size", "points", moment.severity))
    instrument = plant.instruments[plant.tags.index(outlook.tags[target])]
    subject = f"{instrument.tag} in {outlook.horizons_s[horizon]:g} s"
    parts.append(
        _attribution(plant, "forecast", subject, instrument.unit, moment.forecast(target, horizon))
    )
    return Explanation(last.time, parts)


def _place(what: str, choice: str | float, choices: Sequence) -> int:
    if choice not in choices:
        raise InputError(f"expected a {what} among {', '.join(map(str, choices))}, got {choice!r}")
    return choices.index(choice)


def _attribution(plant: Plant, output: str, subject: str, unit: str, game: Game) -> Attribution:
    shares = shapley_values(game, len(plant.tags))
    baseline, value = game(np.repeat([[False], [True]], len(plant.tags), axis=1)).tolist()
    order = np.argsort(-np.abs(shares), kind="stable")
    return Attribution(
        output, subject, unit, value, baseline, {plant.tags[i]: float(shares[i]) for i in order}
    )


class _Journal(Tracker):
    """Keeps the evidence behind the present beam."""

    entries: list[tuple[Slice, np.ndarray, float]]

    def weighed(self, seen: Slice, error: np.ndarray, weight: float, afresh: bool) -> None:
        self.entries = [*([] if afresh else self.entries), (seen, error, weight)]


class _Moment(Engine):
    """An engine that can answer its last snapshot again, with any instruments left out."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self.tagger.tracker = self.journal = _Journal(self.tagger.network, self.tagger.believed)

    def _report(self, found: Findings) -> list[Assessment]:
        self.window, self.label = found.windows[-1], int(found.labels[-1])
        self.transient = found.diagnosis.transients[-1]
        self.usual = bool(found.diagnosis.usual[-1])
        self.probabilities = found.diagnosis.probabilities[-1]
        return super()._report(found)

    def scenario(self, coalitions: np.ndarray) -> np.ndarray:
        evidence = self._evidence(coalitions)
        probabilities = normalised(evidence)
        if self.transient:
            beam, weights = self._posterior(self.transient, coalitions, evidence)
            members = self.tagger.network.label[beam.faults, None] == np.arange(evidence.shape[1])
            shares = self.transient.calibrated(normalised(weights) @ members)
            probabilities = (1 - HUMILITY) * shares + HUMILITY * probabilities
        if self.label == len(self.plant.labels):
            return 1 - probabilities[:, 0]
        return probabilities[:, self.label] * (1 - self.probabilities[-1])

    def severity(self, coalitions: np.ndarray) -> np.ndarray:
        assert self.transient
        beam, scores = self._posterior(self.transient, coalitions, None)
        own = self.tagger.network.label[beam.faults] == self.label
        return normalised(scores[:, own]) @ self.tagger.network.size[beam.faults[own]]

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
        so_far = (
            self.transient.evidence if self.transient else np.log(self.probabilities[:-1] + 1e-12)
        )
        return so_far + part - whole

    def _posterior(
        self, transient: Transient, coalitions: np.ndarray, evidence: np.ndarray | None
    ) -> tuple[Beam, np.ndarray]:
        """Log-weights over the beam and over every fault that it has dropped."""
        network, beam, verdict = self.tagger.network, transient.beam, transient.verdict
        assert beam and verdict
        others = candidates(
            network, np.ones(len(self.plant.labels), bool), np.array([verdict.onset])
        )
        others = others.only(~np.isin(others.faults, beam.faults))
        kept = np.arange(len(beam.faults) + len(others.faults)) < len(beam.faults)
        beam = Beam(*map(np.append, astuple(beam), astuple(others)))
        reference = network.reference(transient.baseline, transient.baseline_counts)
        factors = np.zeros((len(beam.faults), coalitions.shape[1]))
        for seen, error, weight in self.journal.entries:
            each = network.log_factors(beam.faults, beam.onsets, seen, reference, error)
            factors += transient.temper() * weight * each.reshape(-1, *factors.shape).sum(axis=0)
        # What the engine has dropped must stay out of the running when every instrument is in.
        whole = beam.log_prior + factors.sum(axis=1)
        excess = np.maximum(whole - whole[kept].max() + OUT_OF_THE_RUNNING, 0) * ~kept
        scores = beam.log_prior + coalitions @ (factors - excess[:, None] / factors.shape[1]).T
        if evidence is not None:
            scores += scenario_odds(transient, evidence, self.usual)[:, network.label[beam.faults]]
        return beam, scores
