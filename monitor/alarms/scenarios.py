"""The models' verdicts as alarms: when a scenario is named, and in what words.

Conditions are flags, (on, off) x rows x (each scenario, unknown, undecided).
"""

import numpy as np

from monitor.alarms.catalogue import UNDECIDED, Alarm
from monitor.compiled import compiled
from monitor.engine.findings import Findings
from monitor.messages import UNKNOWN
from monitor.models.validation import GOOD
from monitor.models.verdict import Verdict
from monitor.plant import Instrument, Plant
from monitor.wording import duration, figure

LEADING_SIGNS = 3
CLEAR_SIGN = 4  # scatters
GONE = 0.2  # the probability under which a scenario's alarm clears


def scenario_conditions(found: Findings) -> np.ndarray:
    flags = _flags(found.probabilities, found.unexplained, found.blind)
    for row, verdict in enumerate(found.verdicts):
        if verdict:
            for label in verdict.sure:
                flags[0, row, label - 1] = True
            flags[0, row, -1] = verdict.undecided
            flags[1, row, -1] = not verdict.undecided and (
                bool(verdict.sure) or verdict.probabilities[0] > 0.5
            )
    return flags


@compiled
def _flags(probabilities: np.ndarray, unexplained: np.ndarray, blind: np.ndarray) -> np.ndarray:
    """While the transient is unknown, any scenario may be part of it, so none is cleared."""
    flags = np.zeros((2, *probabilities.shape), np.bool_)
    for row, own in enumerate(probabilities):
        for at in range(len(own) - 2):
            flags[1, row, at] = own[at + 1] < GONE and own[-1] < 0.5
        flags[0, row, -2] = unexplained[row]
        flags[1, row, -2] = own[-1] < GONE and not unexplained[row]
        flags[1, row, -1] = not blind[row]
    return flags


def leading_signs(found: Findings, row: int) -> list[int]:
    """The instruments that have left their normal most plainly."""
    assert found.changes is not None
    sizes = np.abs(found.changes[row])
    least = 0 if found.partners else CLEAR_SIGN  # a detector has already chosen them
    return [at for at in (-sizes).argsort()[:LEADING_SIGNS].tolist() if sizes[at] > least]


def scenario_text(plant: Plant, found: Findings, row: int, alarm: Alarm) -> str:
    verdict = found.verdicts[row]
    if verdict is None:
        good = np.count_nonzero(found.states[row] == GOOD)
        return f"Too few readings to judge: {good} of {len(plant.tags)} instruments"
    headline = _headline(plant, verdict, alarm)
    assert found.normal is not None
    normal, signs = plant.from_levels(found.normal[row]), []
    for at in leading_signs(found, row):
        instrument, value = plant.instruments[at], found.batch.values[row, at]
        if found.partners:
            others = [plant.instruments[each] for each in found.partners(row, at)[:LEADING_SIGNS]]
            signs.append(_broken(instrument, normal[at], value, others))
        else:
            signs.append(_change(instrument, normal[at], value))
    if signs and not found.partners:
        age_s = (found.batch.ticks[row] - verdict.onset) * plant.period_s
        signs[0] += f" in {duration(age_s)}" if verdict.has_baseline else " from normal"
    return f"{headline}. Evidence: {', '.join(signs)}" if signs else headline


def _headline(plant: Plant, verdict: Verdict, alarm: Alarm) -> str:
    if alarm.grade.startswith(UNDECIDED):
        order = np.argsort(np.negative(verdict.probabilities[:-1])).tolist()
        names = [plant.labels[each] for each in order if each not in verdict.sure][:2]
        return f"A transient, not yet told apart: {' or '.join(names)}"
    if alarm.subject == UNKNOWN:
        if verdict.unexplained:
            names = [plant.labels[each.label] for each in verdict.faults]
            return f"{', '.join(names)}, and something unexplained"
        if plant.scenarios:
            return "A transient unlike any that was trained"
        return "A departure from normal operation"
    label = plant.labels.index(alarm.subject)
    kind, size = (
        plant.scenarios[label - 1],
        next(e.size for e in verdict.faults if e.label == label),
    )
    if not size:
        return kind.description
    unit = kind.size_unit or "points"
    return f"{kind.description}, about {figure(size[0] * kind.size_per_point)} {unit}"


def _broken(instrument: Instrument, expected: float, now: float, others: list[Instrument]) -> str:
    basis = f" from {' and '.join(each.description for each in others)}" if others else ""
    reading = f"{now:.4g} {instrument.unit}".rstrip()
    return f"{instrument.description} reads {reading} where {expected:.4g} is expected{basis}"


def _change(instrument: Instrument, before: float, now: float) -> str:
    name = f"{instrument.description} {'up' if now > before else 'down'}"
    if instrument.relative:
        return f"{name} {_round(max(now / before, before / now))}-fold"
    unit = "points" if instrument.unit == "%" else instrument.unit
    return f"{name} {_round(abs(now - before))} {unit}".rstrip()


def _round(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"
