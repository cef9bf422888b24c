"""What the board knows of every unit. It reads no clock: callers say when a record was made."""

from dataclasses import dataclass

import numpy as np

from monitor.alarms.rules import Rules
from monitor.board.actions import ActionLog
from monitor.board.history import History
from monitor.messages import Alert, Assessment, Snapshot
from monitor.models.windows import WINDOW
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
        self._raised_run: str | None = None
        self._end: float | None = None  # the time of the run's last snapshot, once that is read

    def read(self, snapshot: Snapshot, at: float) -> None:
        """A snapshot that names no run continues the present one, as in the engine."""
        if self._end is not None:
            if self._straggles(snapshot, self._end):
                return
            self.readings.clear()
            self._readings_run = self._former_run = None
        if snapshot.run not in (None, self._readings_run):
            if snapshot.run == self._former_run:
                return
            self.readings.clear()
            self._former_run, self._readings_run = self._readings_run, snapshot.run
        self._end = snapshot.time if snapshot.last else None
        latest = self.readings.latest
        if latest is None or not 0 <= snapshot.time - latest["time"] < self.plant.period_s / 2:
            values = [snapshot.values.get(tag) for tag in self.plant.tags]
            self.readings.append(snapshot.time, at, values)

    def _straggles(self, snapshot: Snapshot, end: float) -> bool:
        """Whether it repeats the ended run's last stretch, and so does not begin another."""
        first = max(self.readings.rows["time"].min(), end - WINDOW * self.plant.period_s)
        if snapshot.run is not None and snapshot.run == self._readings_run:
            return bool(first < snapshot.time <= end)
        return _repeats_end(snapshot, self._readings_run, end)

    def assess(self, assessment: Assessment, at: float) -> None:
        if before := self.assessment:
            if before.last and _repeats_end(assessment, before.run, before.time):
                return
            if before.last or before.run != assessment.run:
                self.severities.clear()
        self.assessment, self._assessed_at = assessment, at
        if (size := assessment.severity) and assessment.scenario.label in self.plant.labels:
            label = self.plant.labels.index(assessment.scenario.label)
            self.severities.append(assessment.time, at, [label, size.mean, size.low, size.high])

    def alert(self, alert: Alert, at: float) -> None:
        if alert.state == "raised":
            self.alarms[alert.id], self._raised_run = Alarm(alert, at), alert.run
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
    def alarms_run(self) -> str | None:
        """The run whose alarms count."""
        return self.assessment.run if self.assessment else self._raised_run

    @property
    def ended(self) -> bool:
        """A last snapshot that comes too soon ends its run, but gets no assessment to say so."""
        if self.assessment is None or self.assessment.last:
            return self.assessment is not None
        if self._end is None or not self._in_step:
            return False
        return self._end - self.assessment.time < self.plant.period_s

    @property
    def _in_step(self) -> bool:
        """Whether the readings are of the run that is shown."""
        return self._readings_run in (None, self.run)

    @property
    def time(self) -> float | None:
        """The moment shown: the last one assessed, or else the last one read."""
        if self.assessment:
            return self.assessment.time
        return None if (row := self.readings.latest) is None else float(row["time"])

    def trends(self) -> np.ndarray:
        """The readings that led to the moment shown."""
        if self.time is None or not self._in_step:
            return self.readings.between(np.inf, np.inf)
        return self.readings.between(self.time - self.span_s, self.time)

    def row(self) -> np.void | None:
        """The readings of the moment shown, or the next if those have given way.

        Of a feed that is faster than the period, they may be up to half a period older.
        """
        if self.time is None or not self._in_step:
            return None
        if (latest := self.readings.latest) is None or latest["time"] == self.time:
            return latest
        return self.readings.first_after(self.time - self.plant.period_s / 2)

    def age_s(self, now: float) -> float | None:
        """Counted from the snapshot, so that a worker that has fallen behind shows as stale."""
        if self.assessment is None:
            return None
        row = self.row()
        return max(0.0, now - min(self._assessed_at, now if row is None else float(row["heard"])))


def _repeats_end(record: Snapshot | Assessment, run: str | None, time: float) -> bool:
    """An engine that does not know of the ending takes its repeat for a run with no alarm."""
    return record.last and record.time == time and record.run in (None, run)


class Fleet:
    def __init__(self, plant: Plant, stale_after_s: float, history: int = HISTORY) -> None:
        self.plant = plant
        self.stale_after_s = stale_after_s
        self.history = history
        self.events = Rules([plant.rule(each.when) for each in plant.events])
        self.units: dict[str, Unit] = {}
        self.actions = ActionLog()
        self.trouble: str | None = None  # why no record can reach us
        self.unreadable = 0
        self.turned_away = 0

    def take(self, record: Snapshot | Assessment | Alert, at: float) -> None:
        if isinstance(record, Alert) and record.state == "cleared":
            # No sign of life: a worker clears the alerts of a unit that it gives up.
            if unit := self.units.get(record.unit):
                unit.alert(record, at)
            return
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
            quiet_s = now - unit.touched_at
            gone = unit.assessment is None and quiet_s > self.stale_after_s
            if quiet_s > FORGET_AFTER_S or (crowded and (gone or unit.ended)):
                del self.units[name]
        if len(self.units) < MAX_UNITS:
            self.turned_away = 0
