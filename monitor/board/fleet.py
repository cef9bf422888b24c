"""What the board knows of every unit. It reads no clock: callers say when a record was made."""

from dataclasses import dataclass

import numpy as np

from monitor.board.actions import ActionLog
from monitor.board.history import History
from monitor.messages import Alert, Assessment, Snapshot
from monitor.plant import Plant

HISTORY = 720
MAX_UNITS = 20_000
MAX_ALARMS = 200  # for each unit; cleared ones give way first
FORGET_AFTER_S = 24 * 3600
SLACK_S = 1  # by which an alert may be written before the rest of its batch


@dataclass
class Alarm:
    alert: Alert  # the raise
    raised_at: float
    cleared: float | None = None  # on the plant's clock


class Unit:
    """Readings, assessments and alerts come on separate topics, so in any order among them."""

    def __init__(self, name: str, plant: Plant, history: int) -> None:
        self.name = name
        self.plant = plant
        self.span_s = history * plant.period_s
        self.readings = History(len(plant.tags), history)
        self.severities = History(4, history)  # label, mean, low, high
        self.assessment: Assessment | None = None
        self.alarms: dict[str, Alarm] = {}
        self.touched_at = 0.0
        self._assessed_at = 0.0
        self._readings_run: str | None = None
        self._former_run: str | None = None
        self._readings_ended = False

    def read(self, snapshot: Snapshot, at: float) -> None:
        """A snapshot that names no run continues the present one, as in the engine."""
        if self._readings_ended:
            self.readings.clear()
            self._readings_run = self._former_run = None
        if snapshot.run not in (None, self._readings_run):
            if snapshot.run == self._former_run:
                return
            self.readings.clear()
            self._former_run, self._readings_run = self._readings_run, snapshot.run
        self._readings_ended = snapshot.last
        latest = self.readings.latest
        if latest is None or not 0 <= snapshot.time - latest["time"] < self.plant.period_s / 2:
            values = [snapshot.values.get(tag) for tag in self.plant.tags]
            self.readings.append(snapshot.time, at, values)

    def assess(self, assessment: Assessment, at: float) -> None:
        if self.assessment and (self.assessment.run != assessment.run or self.assessment.last):
            self.severities.clear()
        self.assessment, self._assessed_at = assessment, at
        if (size := assessment.severity) and assessment.scenario.label in self.plant.labels:
            label = self.plant.labels.index(assessment.scenario.label)
            self.severities.append(assessment.time, at, [label, size.mean, size.low, size.high])

    def alert(self, alert: Alert, at: float) -> None:
        if alert.state == "raised":
            self.alarms[alert.id] = Alarm(alert, at)
        elif alert.id in self.alarms:
            self.alarms[alert.id].cleared = alert.time
        if len(self.alarms) > MAX_ALARMS:
            del self.alarms[min(self.alarms.values(), key=self.stands).alert.id]

    def stands(self, alarm: Alarm) -> bool:
        """An ended run's alarms get no clear, so the assessment has the last word."""
        alert, assessment = alarm.alert, self.assessment
        if alarm.cleared is not None or assessment is None:
            return alarm.cleared is None
        if alert.kind == "feed" or alert.id in assessment.standing:
            return True
        return alert.time > assessment.time and alarm.raised_at >= self._assessed_at - SLACK_S

    @property
    def run(self) -> str | None:
        return self.assessment.run if self.assessment else self._readings_run

    @property
    def time(self) -> float | None:
        """The moment shown: the last one assessed, or else the last one read."""
        if self.assessment:
            return self.assessment.time
        return None if (row := self.readings.latest) is None else float(row["time"])

    def trends(self) -> np.ndarray:
        """The readings that led to the moment shown."""
        if self.time is None or self._readings_run not in (None, self.run):
            return self.readings.between(np.inf, np.inf)
        return self.readings.between(self.time - self.span_s, self.time)

    def row(self) -> np.void | None:
        """The readings of the moment shown, or the next if those have given way."""
        if self.time is None or self._readings_run not in (None, self.run):
            return None
        return self.readings.first_from(self.time)

    def age_s(self, now: float) -> float | None:
        """Counted from the snapshot, so that a worker that has fallen behind shows as stale."""
        if self.assessment is None:
            return None
        row = self.row()
        return max(0.0, now - min(self._assessed_at, now if row is None else float(row["heard"])))


class Fleet:
    def __init__(self, plant: Plant, stale_after_s: float, history: int = HISTORY) -> None:
        self.plant = plant
        self.stale_after_s = stale_after_s
        self.history = history
        self.events = [(e.description or e.name, plant.rule(e.when)) for e in plant.events]
        self.units: dict[str, Unit] = {}
        self.actions = ActionLog()
        self.trouble: str | None = None  # why no record can reach us
        self.unreadable = 0
        self.turned_away = 0

    def take(self, record: Snapshot | Assessment | Alert, at: float) -> None:
        if (unit := self.units.get(record.unit) or self._admit(record.unit)) is None:
            self.turned_away += 1
            return
        unit.touched_at = max(unit.touched_at, at)
        if isinstance(record, Snapshot):
            unit.read(record, at)
        elif isinstance(record, Assessment):
            unit.assess(record, at)
        else:
            unit.alert(record, at)

    def _admit(self, name: str) -> Unit | None:
        if len(self.units) < MAX_UNITS:
            self.units[name] = Unit(name, self.plant, self.history)
        return self.units.get(name)

    def tidy(self, now: float) -> None:
        """Forget units that are long gone and, when room is short, those that are not running."""
        crowded = len(self.units) > 0.9 * MAX_UNITS
        for name, unit in list(self.units.items()):
            idle = unit.assessment is None or unit.assessment.last
            if now - unit.touched_at > FORGET_AFTER_S or (crowded and idle):
                del self.units[name]
        if len(self.units) < MAX_UNITS:
            self.turned_away = 0
