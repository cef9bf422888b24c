"""The messages of the rules' and the instruments' alerts, in the plant's own words."""

import numpy as np

from monitor.alarms.catalogue import MANY, WORSE, Alarm
from monitor.alarms.rulebook import Rulebook, Rulings
from monitor.alarms.rules import DISPUTED, TRUE
from monitor.alarms.status import COLOURS
from monitor.engine.findings import Findings
from monitor.models.validation import GOOD, STATES
from monitor.wording import duration

LISTED = 12  # lost instruments


class Texts:
    def __init__(self, book: Rulebook, found: Findings, ruled: Rulings) -> None:
        self.book, self.plant, self.found, self.ruled = book, book.plant, found, ruled

    def __call__(self, row: int, alarm: Alarm) -> str:
        if alarm.kind == "safety-function":
            return self._safety_function(row, alarm)
        if alarm.kind == "sensor":
            return self._sensors(row) if alarm.grade == MANY else self._sensor(row, alarm)
        events = [each.name for each in self.plant.events]
        if alarm.subject in events:
            return self._event(row, events.index(alarm.subject))
        return self._limit(row, [each.name for each in self.plant.limits].index(alarm.subject))

    def _event(self, row: int, index: int) -> str:
        event, outlook = self.plant.events[index], self.found.outlook
        assert outlook
        left, low, high = map(duration, outlook.seconds[row, index])
        chance = min(outlook.chances[row, index], 0.99)
        return (
            f"{event.description or event.name} expected in {left} ({low} to {high}) without "
            f"operator action, with probability {chance:.0%}"
        )

    def _limit(self, row: int, index: int) -> str:
        limit, step, outlook = self.plant.limits[index], self.book.limits[index], self.found.outlook
        name, horizons_s = limit.description or limit.name, self.plant.forecast.horizons_s
        if self.ruled.truths[row, 0, step] >= DISPUTED or not outlook:
            return f"{name}: {self._readings(row, step)}"
        ahead = np.tile(self.found.values[row], (len(horizons_s), 1))
        ahead[:, self.plant.forecast_columns] = outlook.bands[row, 0].T
        crossed = self.plant.rule(limit.when)(ahead) == TRUE
        return f"{name}: forecast within {duration(horizons_s[crossed.argmax()])}"

    def _safety_function(self, row: int, alarm: Alarm) -> str:
        index = [each.name for each in self.plant.safety_functions].index(alarm.subject)
        step = self.book.safety[index, COLOURS.index(alarm.grade) - 1]
        return f"{_sentence(alarm.subject)} is {alarm.grade}: {self._readings(row, step)}"

    def _readings(self, row: int, step: int) -> str:
        """Those that make a rule hold."""
        grounds = self.book.rules.grounds(step, self.ruled.truths[row, 0].tolist())
        said = []
        for column in dict.fromkeys(each.column for each, _ in grounds):
            instrument, state = self.plant.instruments[column], self._state(row, column)
            reading = f"{instrument.description} {self._amount(column, self.ruled.table[row])}"
            said.append(f"{reading} ({state})" if state else reading)
        return ", ".join(said)

    def _sensor(self, row: int, alarm: Alarm) -> str:
        column = self.plant.tags.index(alarm.subject)
        name = _sentence(self.plant.instruments[column].description)
        message = f"{name} ({alarm.subject}) is {self._state(row, column)}"
        if alarm.grade == WORSE:
            message += f" at {self._amount(column, self.ruled.table[row])}"
        if not np.isnan(self.found.estimates[row, column]):
            implied = self._amount(column, self.found.estimates[row])
            message += f". The other instruments imply {implied}"
        if alarm.grade == WORSE:
            message += ". If the reading is right, the plant is worse than forecast"
        return message

    def _sensors(self, row: int) -> str:
        states = zip(self.plant.tags, self.found.states[row], strict=True)
        absent = self.book.site.absent
        lost = [tag for tag, state in states if state != GOOD and tag not in absent]
        shown = ", ".join(lost[:LISTED]) + (" and more" if len(lost) > LISTED else "")
        present = len(set(self.plant.tags) - set(absent))
        return f"{len(lost)} of {present} instruments are lost: {shown}"

    def _state(self, row: int, column: int) -> str:
        return STATES.get(self.found.states[row, column], "").replace("-", " ")

    def _amount(self, column: int, values: np.ndarray) -> str:
        return f"{values[column]:.4g} {self.plant.instruments[column].unit}".rstrip()


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
