"""The alerts' messages, in the plant's own words."""

import numpy as np

from monitor.alarms.lifecycle import Alarm
from monitor.alarms.rules import TRUE
from monitor.engine.findings import Findings
from monitor.messages import UNKNOWN
from monitor.models.severity.network import Network
from monitor.models.validation import GOOD, STATES
from monitor.plant import Instrument, Plant

LEADING_SIGNS = 3
CLEAR_SIGN = 4  # deviations


class Wording:
    def __init__(self, plant: Plant, network: Network, found: Findings) -> None:
        self.plant, self.network, self.found = plant, network, found

    def __call__(self, row: int, alarm: Alarm) -> str:
        if alarm.kind == "scenario":
            return self._scenario(row, alarm)
        if alarm.kind == "prognosis":
            return self._prognosis(row, alarm.subject)
        if alarm.kind == "safety-function":
            return self._safety_function(row, alarm)
        return self._sensors(row) if alarm.grade else self._sensor(row, alarm.subject)

    def _scenario(self, row: int, alarm: Alarm) -> str:
        diagnosis = self.found.diagnosis
        verdict = diagnosis.verdicts[row]
        if diagnosis.blind[row] or verdict is None:
            good = np.count_nonzero(self.found.states[row] == GOOD)
            return f"Too few readings to judge: {good} of {len(self.plant.tags)} instruments"
        if alarm.grade:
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
        signs = self._signs(row, known=alarm.subject != UNKNOWN or bool(alarm.grade))
        return f"{headline}. Evidence: {signs}" if signs else headline

    def _signs(self, row: int, known: bool) -> str:
        """The changes that stand out most against what the diagnosis leaves in doubt."""
        transient, verdict = (
            self.found.diagnosis.transients[row],
            self.found.diagnosis.verdicts[row],
        )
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

    def _prognosis(self, row: int, name: str) -> str:
        outlook, forecast = self.found.outlook, self.plant.forecast
        for index, event in enumerate(self.plant.events):
            if event.name == name:
                left, low, high = map(duration, outlook.seconds[row, index])
                chance = min(outlook.chances[row, index], 0.99)
                return (
                    f"{event.description or name} expected in {left} ({low} to {high}) without "
                    f"operator action, with probability {chance:.0%}"
                )
        limit = next(each for each in self.plant.limits if each.name == name)
        ahead = np.tile(self.found.values[row], (len(forecast.horizons_s), 1))
        ahead[:, self.plant.forecast_columns] = outlook.bands[row, 0].T
        crossed = self.plant.rule(limit.when)(ahead) == TRUE
        within = duration(forecast.horizons_s[crossed.argmax()])
        return f"{limit.description or name}: forecast within {within}"

    def _safety_function(self, row: int, alarm: Alarm) -> str:
        function = next(each for each in self.plant.safety_functions if each.name == alarm.subject)
        rule = self.plant.rule(getattr(function, alarm.grade))
        values = self.found.values[row]
        parts = (each for comparisons in rule.alternatives for each in comparisons)
        met = [each for each in parts if each.sign * (values[each.column] - each.threshold) > 0]
        readings = (
            _reading(self.plant.instruments[each.column], values[each.column]) for each in met
        )
        return f"{_sentence(function.name)} is {alarm.grade}: {', '.join(readings)}"

    def _sensor(self, row: int, tag: str) -> str:
        column = self.plant.tags.index(tag)
        instrument, state = self.plant.instruments[column], STATES[self.found.states[row, column]]
        message = f"{_sentence(instrument.description)} ({tag}) is {state.replace('-', ' ')}"
        if np.isnan(estimate := self.found.estimates[row, column]):
            return message
        return f"{message}. The other instruments imply {estimate:.4g} {instrument.unit}".rstrip()

    def _sensors(self, row: int) -> str:
        lost = [self.plant.tags[column] for column in np.flatnonzero(self.found.states[row])]
        shown = ", ".join(lost[:12]) + (" and more" if len(lost) > 12 else "")
        return f"{len(lost)} of {len(self.plant.tags)} instruments are lost: {shown}"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _change(instrument: Instrument, before: float, now: float) -> str:
    direction = "up" if now > before else "down"
    if instrument.relative:
        return (
            f"{instrument.description} {direction} {_round(max(now / before, before / now))}-fold"
        )
    unit = "points" if instrument.unit == "%" else instrument.unit
    return f"{instrument.description} {direction} {_round(abs(now - before))} {unit}".rstrip()


def _reading(instrument: Instrument, value: float) -> str:
    return f"{instrument.description} {value:.4g} {instrument.unit}".rstrip()


def _round(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
