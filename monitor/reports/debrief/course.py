"""The course of one run: what the monitor said, kept as columns rather than as assessments."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from monitor.alarms.rules import FALSE, TRUE
from monitor.messages import Action, Alert, Assessment, Fault, Inject, Learnt, date_of
from monitor.plant import Plant
from monitor.wording import faults_of, own_size

GAP_STEPS = 2.5  # snapshots that are so many usual steps apart had an outage between them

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
        steps = np.diff(times) if len(times) > 1 else [0]
        self.step_s = max(plant.period_s, float(np.median(steps)))
        self.horizon = len(plant.forecast.horizons_s) // 2  # the one whose forecasts are kept
        self.origin: datetime | None = None  # the date and time of day at time 0
        self.raised: dict[str, Alert] = {}
        self.cleared: dict[str, float] = {}
        self.spells: dict[Key, list[Spell]] = defaultdict(list)
        self.faults: dict[str, Fault] = {}  # each as it was last believed
        self.happened: dict[str, float] = {}
        self.bases: dict[Key, str] = {}  # by barrier and status, the first reason for it
        self.departed: Assessment | None = None  # the first that left normal operation
        self.learnt: dict[str, Learnt] = {}
        # What only a run that went through a board has:
        self.injects: list[Inject] = []
        self.actions: list[Action] = []
        self.remarks: list[str] = []
        self._columns: dict[Key, array[float]] = defaultdict(lambda: array("d"))
        before = -np.inf
        for now in said:
            self._note_states(now, before if now.time - before <= self.gap_s else None)
            self._note_findings(now)
            self._note_figures(now)
            self.final, before = now, now.time

    def _note_states(self, now: Assessment, before: float | None) -> None:
        named = [each.label for each in faults_of(now)]
        named += ["unexplained"] if named and now.unexplained else []
        states: dict[Key, str] = {("overall", "diagnosis"): " + ".join(named) or now.scenario.label}
        states |= {("overall", "stage"): now.stage} if now.stage else {}
        states |= {("safety", name): status for name, status in now.safety.items()}
        states |= {("barrier", name): each.status for name, each in now.barriers.items()}
        states |= {("sensor", tag): state for tag, state in now.sensors.items()}
        if now.calibration and now.calibration.progress < 1:
            states["calibration", "own normal"] = "learning"
        if now.forecast.median and not now.forecast.trusted:
            states["trust", "estimates"] = "not trusted"
        for key, state in states.items():
            spells = self.spells[key]
            if spells and (spells[-1].state, spells[-1].end) == (state, before):
                spells[-1].end = now.time
            else:
                spells.append(Spell(state, now.time, now.time))

    def _note_findings(self, now: Assessment) -> None:
        self.origin = self.origin or date_of(now, 0)
        for alert in now.alerts:
            if alert.state == "raised":
                self.raised[alert.id] = alert
            else:
                self.cleared[alert.id] = alert.time
        for name in now.happened:
            self.happened.setdefault(name, now.time)
        for name, barrier in now.barriers.items():
            self.bases.setdefault((name, barrier.status), barrier.basis)
        if now.departure and now.departure.expected:
            self.departed = self.departed or now
        if now.calibration and now.calibration.instruments:
            self.learnt = now.calibration.instruments

    def _note_figures(self, now: Assessment) -> None:
        columns, time = self._columns, now.time
        for fault in faults_of(now):
            self.faults[fault.label] = fault
            if size := fault.severity and own_size(fault.severity):
                columns["size", fault.label].extend((time, size.mean, size.low, size.high))
        for name, left in now.prognosis.items():
            columns["prognosis", name].extend((time, left.seconds, left.low, left.high))
        for name, each in now.inferred.items():
            columns["inferred", name].extend((time, each.median, each.low, each.high))
        if now.departure:
            columns["departure", "score"].extend((time, *[now.departure.score] * 3))
        forecast, at = now.forecast, self.horizon
        for tag, median in forecast.median.items() if at < len(forecast.horizons) else ():
            due = time + forecast.horizons[at]
            row = due, median[at], forecast.low[tag][at], forecast.high[tag][at]
            columns["forecast", tag].extend(row)

    @property
    def gap_s(self) -> float:
        return GAP_STEPS * self.step_s

    @property
    def alerts(self) -> list[Alert]:
        """The raises, in order of time."""
        return sorted(self.raised.values(), key=lambda each: each.time)

    @property
    def diagnoses(self) -> list[Alert]:
        return [each for each in self.alerts if each.kind == "scenario"]

    def date(self, time: float) -> datetime | None:
        return self.origin and self.origin + timedelta(seconds=time)

    def at(self, time: float) -> str:
        """The time of day where the run has dates, with the day if it is not the first."""
        if not (date := self.date(time)):
            return f"{round(time, 3):,.12g}\N{NO-BREAK SPACE}s"
        first = self.date(float(self.times[0])) or date
        return f"{date:%H:%M:%S}" if date.date() == first.date() else f"{date:%d %b %H:%M:%S}"

    def bands(self, kind: str) -> dict[str, np.ndarray]:
        """By name, rows of time, estimate, low and high."""
        columns = self._columns.items()
        return {name: np.array(rows).reshape(-1, 4) for (its, name), rows in columns if its == kind}

    def states(self, kind: str) -> dict[str, list[Spell]]:
        return {name: spells for (its, name), spells in self.spells.items() if its == kind}

    @cached_property
    def events(self) -> dict[str, float | None]:
        """When each of the profile's events first held: by the monitor, or on good instruments.

        One that never held is absent, or None if lost readings could have hidden it.
        """
        values = self.values.copy()
        for column, tag in enumerate(self.plant.tags):
            for spell in self.spells.get(("sensor", tag), ()):
                start, end = self.times.searchsorted([spell.start, spell.end])
                values[start : end + 1, column] = np.nan
        truths = {each.name: self.plant.rule(each.when)(values) for each in self.plant.events}
        seen = {
            name: float(self.times[truth.argmax()]) if truth.max() == TRUE else None
            for name, truth in truths.items()
            if truth.max() > FALSE
        }
        return seen | self.happened
