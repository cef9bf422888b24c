"""The diagnosis as alarms: when a scenario is named, and in what words.

Conditions are flags, (on, off) x rows x (each scenario, unknown, undecided).
"""

import numpy as np

from monitor.alarms.catalogue import UNDECIDED, Alarm
from monitor.engine.findings import Findings
from monitor.messages import UNKNOWN
from monitor.models.severity.network import Network
from monitor.models.validation import GOOD
from monitor.plant import Instrument, Plant
from monitor.wording import duration

FIRST_DOUBT, LAST_DOUBT = 0.004, 0.1  # what may be left when a scenario is named, early and late
FAINT_TICKS = 18  # a fault that leaves the readings within normal operation must last so long
LEADING_SIGNS = 3
CLEAR_SIGN = 4  # deviations


def scenario_conditions(found: Findings) -> np.ndarray:
    """A name waits for near certainty, less so as time passes. Until then, say what is in doubt."""
    diagnosis = found.diagnosis
    assert diagnosis
    opened = [each.opened if each else np.inf for each in diagnosis.transients]
    age = np.maximum(found.batch.ticks - opened, 0)
    doubt = np.minimum(FIRST_DOUBT * (1 + (age / 60) ** 2), LAST_DOUBT)
    probabilities = diagnosis.probabilities
    normal, named, unknown = probabilities[:, :1], probabilities[:, 1:-1], probabilities[:, -1:]
    # Among the trained scenarios: whether any of them fits at all is the unknown alarm's question.
    shares = named / np.maximum(1 - unknown, 1e-12)
    plain = (~diagnosis.usual | (age >= FAINT_TICKS) & ~diagnosis.calm)[:, None]
    sure = (shares > 1 - doubt[:, None]) & (unknown < 0.1) & plain
    decided = sure.any(axis=1, keepdims=True)
    torn = shares.max(axis=1, keepdims=True) < 1 - 2.5 * doubt[:, None]
    undecided = torn & (normal < FIRST_DOUBT) & (unknown < 0.5) & plain
    seeing = ~diagnosis.blind[:, None]
    on = [sure, unknown > 0.5, undecided]
    off = [(shares < 0.2) & (unknown < 0.5), unknown < 0.2, (decided | (normal > 0.5)) & seeing]
    return np.array([np.hstack(on), np.hstack(off)])


class ScenarioWording:
    def __init__(self, plant: Plant, network: Network, found: Findings) -> None:
        self.plant, self.network, self.found = plant, network, found

    def __call__(self, row: int, alarm: Alarm) -> str:
        diagnosis = self.found.diagnosis
        assert diagnosis
        verdict = diagnosis.verdicts[row]
        if diagnosis.blind[row] or verdict is None:
            good = np.count_nonzero(self.found.states[row] == GOOD)
            return f"Too few readings to judge: {good} of {len(self.plant.tags)} instruments"
        if undecided := alarm.grade.startswith(UNDECIDED):
            first, second = np.argsort(-verdict.probabilities)[:2]
            names = self.plant.labels
            headline = f"A transient, not yet told apart: {names[first]} or {names[second]}"
        elif alarm.subject == UNKNOWN:
            headline = "A transient unlike any that was trained"
        else:
            kind = self.plant.scenarios[self.plant.labels.index(alarm.subject) - 1]
            headline = kind.description
            if verdict.size:
                size = verdict.size[0] * kind.size_per_point
                headline += f", about {size:.3g} {kind.size_unit or 'points'}"
        signs = self._signs(row, known=alarm.subject != UNKNOWN or undecided)
        return f"{headline}. Evidence: {signs}" if signs else headline

    def _signs(self, row: int, known: bool) -> str:
        """The changes that stand out most against what the diagnosis leaves in doubt."""
        diagnosis = self.found.diagnosis
        assert diagnosis
        transient, verdict = diagnosis.transients[row], diagnosis.verdicts[row]
        assert transient and verdict
        network, values = self.network, self.found.values[row]
        age = self.found.batch.ticks[row] - (verdict.onset if known else transient.opened - 1)
        starts = network.before(transient.baseline, transient.baseline_counts)
        before = starts[network.family[verdict.fault]]
        change = np.nan_to_num(self.plant.to_levels(values) - before)
        doubt = network.error(np.array(verdict.fault), np.array(age)) if known else 0
        leading = np.argsort(-np.abs(change) / np.sqrt(1 + doubt))[:LEADING_SIGNS]
        formerly = self.plant.from_levels(before)
        signs = [
            _change(self.plant.instruments[column], formerly[column], values[column])
            for column in leading
            if abs(change[column]) > CLEAR_SIGN
        ]
        if signs:
            within = f" in {duration(age * self.plant.period_s)}"
            signs[0] += within if transient.witnessed else " from normal"
        return ", ".join(signs)


def _change(instrument: Instrument, before: float, now: float) -> str:
    direction = "up" if now > before else "down"
    if instrument.relative:
        return (
            f"{instrument.description} {direction} {_round(max(now / before, before / now))}-fold"
        )
    unit = "points" if instrument.unit == "%" else instrument.unit
    return f"{instrument.description} {direction} {_round(abs(now - before))} {unit}".rstrip()


def _round(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"
