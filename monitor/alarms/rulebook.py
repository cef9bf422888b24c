"""The site's rules as one program, run on the readings as sent.

A model may mark what a rule finds as disputed, and a barrier's rule may read what the models
infer. No model can hide a reading from a rule.
"""

from typing import NamedTuple

import numpy as np

from monitor.alarms.doubts import AGREEING, WORSE, Doubts
from monitor.alarms.grammar import BELIEVED, Comparison
from monitor.alarms.rules import TRUE, Rule, Rules, run
from monitor.alarms.timers import Timers
from monitor.compiled import exact
from monitor.engine.findings import Findings
from monitor.site import Site, barrier_names

DEADBAND = 6  # deviations of an instrument's noise


class Rulings(NamedTuple):
    """For each row of a batch."""

    table: np.ndarray  # what the rules read, by `Rulebook.names`
    doubts: np.ndarray  # about each reading
    truths: np.ndarray  # 2 x steps of the program: as written, and eased by the deadbands
    trusted: np.ndarray  # the forecast, once doubts about the readings and the feed are counted
    happened: np.ndarray  # by event


class Rulebook:
    def __init__(self, site: Site, timers: Timers, models: list[str]) -> None:
        plant = self.plant = site.plant
        self.site, self.names = site, barrier_names(plant)
        self._doubts = Doubts(site, drafted="detection" in models)
        faults = len(plant.tags) + len(plant.inferred)
        known = {*range(len(plant.tags), faults)} if "inference" in models else set()
        if {"network", "naming"} & {*models}:
            known |= {*range(faults, faults + len(plant.scenarios))}
        beyond = {*range(len(plant.tags), len(self.names))}
        self.absent = {*map(plant.tags.index, site.absent), *(beyond - known)}
        lists = plant.events, plant.limits, plant.stages, plant.safety_functions, site.barriers
        texts = [[text for each in part for text in each.rules.values()] for part in lists]
        self.rules = self.compile([text for part in texts for text in part])
        # The step of each rule; a row of three, from the mildest, for the last two lists.
        roots = np.split(self.rules.roots, np.cumsum(list(map(len, texts)))[:-1])
        self.events, self.limits, self.stages = roots[:3]
        self.safety, self.barriers = (each.reshape(-1, 3) for each in roots[3:])
        self._first_held = timers.reserve("held", self.rules.timers)
        self._first_event = timers.reserve("happened", (each.name for each in plant.events))

    def compile(self, texts: list[str | None]) -> Rules:
        rules = [Rule(text, self.names) if text else None for text in texts]
        return Rules(rules, self.absent, self._deadband)

    def _deadband(self, comparison: Comparison) -> float:
        if comparison.column >= len(self.plant.tags):
            return 0
        instrument = self.plant.instruments[comparison.column]
        share = DEADBAND * instrument.noise
        return abs(comparison.threshold) * share / (1 + share) if instrument.relative else share

    def __call__(self, found: Findings) -> Rulings:
        batch = found.batch
        sent, doubts = self._doubts(found)
        trusted = _trusted(found.trusted, doubts, found.abnormal, batch.adrift)
        inferred = found.inferred
        if inferred is None:
            inferred = np.full((len(sent), len(self.plant.inferred), 3), np.nan)
        inferences = inferred, trusted, found.probabilities, found.unexplained
        table, doubted = _table(sent, doubts, *inferences, len(self.names))
        memory = batch.owner, batch.steps_s, batch.timers
        truths = run(self.rules.program, table, doubted, *memory, self._first_held)
        happened = _happened(
            truths, self.events, found.abnormal, batch.owner, batch.timers, self._first_event
        )
        return Rulings(table, doubts, truths, trusted, happened)


@exact
def _trusted(
    trusted: np.ndarray, doubts: np.ndarray, abnormal: np.ndarray, adrift: np.ndarray
) -> np.ndarray:
    still = trusted & ~(abnormal & adrift)
    for row in range(len(still)):
        still[row] &= doubts[row].max() < WORSE
    return still


@exact
def _table(
    sent: np.ndarray,
    doubts: np.ndarray,
    inferred: np.ndarray,
    trusted: np.ndarray,
    probabilities: np.ndarray,
    unexplained: np.ndarray,
    width: int,
) -> tuple[np.ndarray, np.ndarray]:
    table, doubted = np.full((len(sent), width), np.nan), np.zeros((len(sent), width), np.bool_)
    for row in range(len(sent)):
        for i in range(sent.shape[1]):
            table[row, i], doubted[row, i] = sent[row, i], doubts[row, i] > AGREEING
        at = sent.shape[1]
        for median in inferred[row, :, 0]:
            table[row, at], doubted[row, at] = median, not trusted[row]
            at += 1
        for chance in probabilities[row, 1:-1]:  # what is unexplained may be any fault
            is_open = chance <= BELIEVED and (unexplained[row] or chance > 1 - BELIEVED)
            table[row, at], doubted[row, at] = chance, is_open
            at += 1
    return table, doubted


@exact
def _happened(
    truths: np.ndarray,
    events: np.ndarray,
    abnormal: np.ndarray,
    owners: np.ndarray,
    timers: np.ndarray,
    first: int,
) -> np.ndarray:
    """An event has happened from when sound readings show it until the plant is normal."""
    happened = np.empty((len(truths), len(events)), np.bool_)
    for row in range(len(truths)):
        for event, step in enumerate(events):
            before = abnormal[row] and timers[owners[row], first + event] == 0
            happened[row, event] = before or truths[row, 0, step] == TRUE
            timers[owners[row], first + event] = 0 if happened[row, event] else np.nan
    return happened
