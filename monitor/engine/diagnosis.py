"""Runs each snapshot past calibration, validation, the trees and the network.

    1. screen     lost, out-of-range and stuck readings
    2. compare    with the unit's own normal; most snapshots agree, and skip to the last step
    3. validate   does the rest of the plant contradict a reading?
    4. follow     open a transient, or look at the open one again if it is due
    5. learn      from the units that have none

Each step depends on the unit's previous snapshot, so a batch is taken round by round.
"""

from functools import partial

import numpy as np

from monitor.bundle import Bundle
from monitor.engine.batch import Batch
from monitor.engine.findings import Findings
from monitor.engine.memory import NEVER, Memory, compare, learn
from monitor.engine.unit import Unit
from monitor.models import calibration, tuning, validation
from monitor.models.calibration import DISMISSED, NORMAL, OFFSET, SCORE, Normal
from monitor.models.forecast.forecaster import Quirks
from monitor.models.severity.evidence import Observation
from monitor.models.severity.network import Network, no_faults
from monitor.models.severity.tracker import Outcome, follow
from monitor.models.severity.transient import Transient
from monitor.models.tagging import Trees
from monitor.models.validation import GOOD, ON_COURSE, STUCK, SUSPECT, SUSPICION, TRUSTED, Validator
from monitor.models.verdict import Verdict
from monitor.models.windows import WINDOW, Features, Scaling

NEWS_TICKS = 3  # between two looks, while further instruments depart


class Diagnosis:
    def __init__(self, bundle: Bundle) -> None:
        self.plant = plant = bundle.plant
        tables, count = bundle.arrays("normal"), len(plant.tags)
        self.scaling, self.normal = Scaling.of(tables), Normal.of(plant, tables)
        self.validator, self.trees = Validator(bundle, self.scaling), Trees(bundle)
        courses = bundle.arrays("network") if bundle.has("network") else no_faults(count)
        self.network = Network(plant, courses, self.normal)
        self._settings = self.normal, float(plant.period_s)
        self.fields = Memory.blank(count)._asdict()

    def __call__(self, batch: Batch) -> Findings:
        plant, levels = self.plant, validation.rounded(self.plant.to_levels(batch.values))
        whole = Memory(*(np.ascontiguousarray(batch.state[name]) for name in Memory._fields))
        rounds, verdicts = [], list[Verdict | None]()
        for rows, units in batch.rounds():
            memory = Memory(*(each[units] for each in whole))
            arrived = batch.ticks[rows], batch.elapsed[rows], levels[rows]
            rounds.append(self._round(batch.units, memory, *arrived))
            verdicts += [u.transient.verdict if u.transient else None for u in batch.units[units]]
        for name, field in zip(Memory._fields, whole, strict=True):
            batch.state[name] = field
        joined = rounds[0] if len(rounds) == 1 else map(np.concatenate, zip(*rounds, strict=True))
        states, blind, scores, learnt, *features = joined

        found = Findings.of(batch, states, blind, verdicts, len(plant.labels))
        found.scores, found.learnt, found.features = scores, learnt, Features(*features)
        found.normal, scatter = learnt[:, NORMAL].copy(), calibration.scatter(learnt)
        found.changes = calibration.changes(levels, found.normal, scatter, states)
        mismatch = np.array([each.mismatch if each else 0 for each in verdicts], float)
        found.quirks = Quirks(learnt[:, OFFSET].copy(), scatter, mismatch)
        if np.count_nonzero(states):
            found.features = self.validator.filled(found.features)
            bad = np.flatnonzero(states.any(axis=1) & ~blind)
            implied = plant.from_levels(found.features.latest[bad] + learnt[bad, OFFSET])
            found.estimates[bad] = np.clip(implied, *plant.stops)
        return found

    def _round(
        self,
        units: list[Unit],
        memory: Memory,
        ticks: np.ndarray,
        elapsed: np.ndarray,
        levels: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        windows, learnt, gauges, _, _, next_look = memory
        compared = compare(memory, levels, elapsed, self.validator.stops, *self._settings)
        states, far, blind, departed, stirred, scores = compared
        features = self.scaling.features(windows, learnt[:, OFFSET])

        if len(stirred := stirred.nonzero()[0]):
            suspects = self.validator.accuse(gauges, learnt, levels, features.planes, far, stirred)
            states[stirred] += SUSPECT * (suspects & (states[stirred] == GOOD))
            for row in stirred[(suspects & (gauges[stirred, TRUSTED] > WINDOW)).any(axis=1)]:
                if transient := units[row].transient:  # its course may acquit a new suspect
                    transient.due = next_look[row] = ticks[row].item()
                    departed[row] = True
        doubted, trusted = states >= STUCK, {}
        if len(mended := validation.distrust(gauges, doubted)):
            parts = validation.trusted_part(windows[mended], gauges[mended])
            trusted = dict(zip(mended.tolist(), parts, strict=True))
            rest = self.scaling.features(parts, learnt[mended, OFFSET])
            for field, part in zip(features, rest, strict=True):
                field[mended] = part

        if len(looks := ((departed | (ticks >= next_look)) & ~blind).nonzero()[0]):
            at, soonest, news = ticks.tolist(), next_look.tolist(), departed.tolist()
            due = [row for row in looks.tolist() if _due(units[row], at[row], soonest[row])]
            tags = self.trees.on_demand(features, [r for r in due if self._has_rivals(units[r])])
            doubts = np.count_nonzero(doubted, axis=1).tolist()
            for row, scatter in zip(due, calibration.scatter(learnt[due]), strict=True):
                seen = trusted.get(row, windows[row]), learnt[row], scatter, doubted[row]
                now = Observation(at[row], *seen, doubts[row] > 0, partial(tags, row), news[row])
                self._follow(units[row], now, memory, row)

        learn(memory, levels, doubted, elapsed, blind, *self._settings)
        return states, blind, scores, learnt[:, : calibration.SHOWN].copy(), *features

    def _follow(self, unit: Unit, now: Observation, memory: Memory, row: int) -> None:
        table, elapsed = now.table, int(memory.unread[row])
        transient = unit.transient or Transient.opening(
            now.tick, elapsed, now.window, table, self.normal, bool(memory.moving[row] > 0)
        )
        outcome = follow(self.network, transient, now)
        memory.gauges[row, ON_COURSE] = transient.on_course if outcome is Outcome.OPEN else 0
        if outcome is Outcome.OPEN:
            unit.transient = transient
            if now.has_doubts:
                miss = np.abs(memory.window[row, -1] - transient.foretold)
                memory.gauges[row, SUSPICION, miss < tuning.JUMP * now.scatter] = 0
            memory.next_look[row] = min(transient.due, now.tick + NEWS_TICKS if now.news else NEVER)
            table[DISMISSED][table[SCORE] > 1] = np.inf  # only another instrument is news
            return
        unit.transient, memory.next_look[row] = None, NEVER
        table[DISMISSED] = 1.5 * table[SCORE]
        if outcome is Outcome.MANOEUVRE:
            calibration.move(table, transient.baseline + transient.changes[-1], self.normal)
        elif outcome is Outcome.SETTLED:
            read = np.isfinite(transient.noise[-1]) & ~now.doubted  # the others keep their offsets
            levels = np.where(read, transient.baseline + transient.changes[-1], np.nan)
            calibration.settle(table, self.normal.nearest(levels - table[OFFSET]), levels)
        if outcome is not Outcome.NOTHING:
            memory.moving[row] = tuning.LEARNING.settling_s / self.plant.period_s

    def _has_rivals(self, unit: Unit) -> bool:
        """Whether the next look is likely to weigh one scenario against another."""
        transient = unit.transient
        if not (transient and transient.verdict and transient.verdict.sure):
            return True
        labels = [self.network.faults(each.families).labels for each in transient.candidates]
        searching = not (transient.proven or transient.has_baseline)
        return searching or any(each != labels[0] for each in labels)


def _due(unit: Unit, tick: int, next_look: int) -> bool:
    """Another instrument that departs brings the next look forward, but not to every snapshot."""
    transient = unit.transient
    if not (transient and transient.verdict and transient.verdict.label):
        return True
    return tick >= min(next_look, transient.sliced + NEWS_TICKS)
