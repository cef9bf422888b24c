"""The course of one run: what the monitor said, kept as columns rather than as assessments."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from monitor.alarms.rules import FALSE, TRUE
from monitor.messages import NORMAL, UNKNOWN, Alert, Assessment
from monitor.plant import Plant

Key = tuple[str, str]  # what kind of thing, and which


@dataclass
class Spell:
    """A stretch of time in one state."""

    state: str
    start: float
    end: float


class Course:
    def __init__(
        self, plant: Plant, times: np.ndarray, values: np.ndarray, said: Iterable[Assessment]
    ) -> None:
        self.plant, self.times, self.values = plant, times, values
        self.horizon = len(plant.forecast.horizons_s) // 2  # the one whose forecasts are kept
        self.alerts: list[Alert] = []
        self.spells: dict[Key, list[Spell]] = defaultdict(list)
        self.diagnosed: Assessment | None = None  # the last that named a scenario
        self._columns: dict[Key, array[float]] = defaultdict(lambda: array("d"))
        self._before: float | None = None
        for assessment in said:
            self._note_states(assessment)
            self._note_figures(assessment)
            self.alerts += assessment.alerts
            self.final, self._before = assessment, assessment.time
            if assessment.scenario.label not in (NORMAL, UNKNOWN):
                self.diagnosed = assessment

    def _note_states(self, now: Assessment) -> None:
        states: dict[Key, str] = {("overall", "diagnosis"): now.scenario.label}
        states |= {("overall", "stage"): now.stage} if now.stage else {}
        states |= {("safety", name): status for name, status in now.safety.items()}
        states |= {("sensor", tag): state for tag, state in now.sensors.items()}
        for key, state in states.items():
            spells = self.spells[key]
            if spells and (spells[-1].state, spells[-1].end) == (state, self._before):
                spells[-1].end = now.time
            else:
                spells.append(Spell(state, now.time, now.time))

    def _note_figures(self, now: Assessment) -> None:
        if size := now.severity:
            row = now.time, size.mean, size.low, size.high
            self._columns["severity", now.scenario.label].extend(row)
        for name, each in now.prognosis.items():
            self._columns["prognosis", name].extend((now.time, each.seconds, each.low, each.high))
        forecast, at = now.forecast, self.horizon
        for tag, median in forecast.median.items():
            due = now.time + forecast.horizons[at]
            row = due, median[at], forecast.low[tag][at], forecast.high[tag][at]
            self._columns["forecast", tag].extend(row)

    @property
    def diagnoses(self) -> list[Alert]:
        return [each for each in self.alerts if (each.kind, each.state) == ("scenario", "raised")]

    def bands(self, kind: str) -> dict[str, np.ndarray]:
        """By name, rows of time, estimate, low and high."""
        columns = self._columns.items()
        return {name: np.array(rows).reshape(-1, 4) for (its, name), rows in columns if its == kind}

    def states(self, kind: str) -> dict[str, list[Spell]]:
        return {name: spells for (its, name), spells in self.spells.items() if its == kind}

    def events(self) -> dict[str, float | None]:
        """When each of the profile's events first held, on instruments that were good then.

        One that never held is absent, or None if lost readings could have hidden it.
        """
        values = self.values.copy()
        for tag, spells in self.states("sensor").items():
            for spell in spells:
                start, end = self.times.searchsorted([spell.start, spell.end])
                values[start : end + 1, self.plant.tags.index(tag)] = np.nan
        truths = {each.name: self.plant.rule(each.when)(values) for each in self.plant.events}
        return {
            name: float(self.times[truth.argmax()]) if truth.max() == TRUE else None
            for name, truth in truths.items()
            if truth.max() > FALSE
        }
