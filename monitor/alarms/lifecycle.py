"""The alarm lifecycle: delays, deadbands, the first-out, and consequences under their cause.

Each alarm has two conditions on every snapshot. It is raised once `on` has held for its delay, and
cleared once `off` has. Neither holds within a deadband, or when the instruments needed are lost.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.alarms.safety import COLOURS
from monitor.engine.batch import Arrival, Batch
from monitor.engine.unit import Unit
from monitor.messages import UNKNOWN, Alert, AlertKind, Priority, alert_id
from monitor.models.validation import SUSPICION_TICKS
from monitor.plant import Plant

MANY_INSTRUMENTS = "instruments"  # the subject of the one alarm that stands for many lost ones
FULFILLED = np.int8(100)  # an `off` that counts for so many ticks: what was foretold has come


class Alarm(NamedTuple):
    kind: AlertKind
    subject: str
    priority: Priority
    on_ticks: int
    off_ticks: int
    grade: str = ""  # tells apart alarms on one subject

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.subject, self.grade


def alarms_of(plant: Plant) -> list[Alarm]:
    """In the order of the columns that `Conditions` builds."""
    grades: list[tuple[str, Priority]] = [(COLOURS[1], "medium"), (COLOURS[2], "high")]
    sensors = SUSPICION_TICKS + 1  # longer than one spike stays suspect
    return [
        *(Alarm("scenario", each.name, each.priority, 2, 6) for each in plant.scenarios),
        Alarm("scenario", UNKNOWN, "medium", 3, 6),
        Alarm("scenario", UNKNOWN, "medium", 6, 1, "undecided"),
        *(Alarm("prognosis", each.name, each.priority, 2, 12) for each in plant.events),
        *(Alarm("prognosis", each.name, each.priority, 3, 30) for each in plant.limits),
        *(
            Alarm("safety-function", each.name, priority, 3, 12, grade)
            for each in plant.safety_functions
            for grade, priority in grades
        ),
        *(Alarm("sensor", tag, "low", sensors, 6) for tag in plant.tags),
        Alarm("sensor", MANY_INSTRUMENTS, "medium", 3, 6, "many"),
    ]


Wording = Callable[[int, Alarm], str]  # the message for an alarm raised on a row


class Annunciator:
    def __init__(self, alarms: list[Alarm]) -> None:
        self.alarms = alarms
        self.on_ticks = np.array([each.on_ticks for each in alarms], np.int32)
        self.off_ticks = np.array([each.off_ticks for each in alarms], np.int32)

    def __call__(
        self, batch: Batch, on: np.ndarray, off: np.ndarray, wording: Wording
    ) -> tuple[list[list[Alert]], list[list[str]]]:
        """For each row, the changes that it caused and the ids that stand after it."""
        flips: dict[int, list[int]] = {}
        for row, column in np.argwhere(self._flipped(batch, on, off)).tolist():
            flips.setdefault(row, []).append(column)
        changes: list[list[Alert]] = []
        standing: list[list[str]] = []
        for row, arrival in enumerate(batch.arrivals):
            unit = arrival.unit
            alerts = _orphans_cleared(arrival) if unit.former or unit.orphans else []
            for column in flips.get(row, ()):
                if column in unit.standing:
                    why = "Has happened" if off[row, column] == FULFILLED else "Cleared"
                    alerts.append(_cleared(unit.standing.pop(column), arrival, why))
                else:
                    alarm = self.alarms[column]
                    unit.standing[column] = _raised(arrival, alarm, wording(row, alarm))
                    alerts.append(unit.standing[column])
            changes.append(alerts)
            standing.append([alert.id for alert in unit.standing.values()])
        return changes, standing

    def _flipped(self, batch: Batch, on: np.ndarray, off: np.ndarray) -> np.ndarray:
        """Rows x alarms: where a condition has held for its whole delay."""
        flipped = np.empty_like(on)
        for rows, state in batch.rounds():
            raised, pressure = state["raised"], state["pressure"]
            pressure += 1
            pressure *= np.where(raised, off[rows], on[rows])
            flipped[rows] = due = pressure >= np.where(raised, self.off_ticks, self.on_ticks)
            raised ^= due
            pressure[due] = 0
        return flipped


def _raised(arrival: Arrival, alarm: Alarm, message: str) -> Alert:
    unit, snapshot = arrival.unit, arrival.snapshot
    process, subject = alarm.kind != "sensor", alarm.subject + alarm.grade
    return Alert(
        id=alert_id(snapshot.unit, unit.run, alarm.kind, subject, snapshot.time, arrival.tick),
        unit=snapshot.unit,
        run=unit.run,
        time=snapshot.time,
        date=snapshot.date,
        kind=alarm.kind,
        subject=alarm.subject,
        state="raised",
        priority=alarm.priority,
        message=message,
        first_out=process and all(each.kind == "sensor" for each in unit.standing.values()),
        cause=_cause(unit) if process and alarm.kind != "scenario" else None,
    )


def _cause(unit: Unit) -> str | None:
    """The standing diagnosis, a named one before an unknown one."""
    scenarios = [each for each in unit.standing.values() if each.kind == "scenario"]
    named = [each for each in scenarios if each.subject != UNKNOWN] or scenarios
    return named[-1].id if named else None


def _cleared(alert: Alert, arrival: Arrival, why: str) -> Alert:
    now, message = arrival.snapshot, f"{why}: {alert.message}"
    return replace(alert, state="cleared", time=now.time, date=now.date, message=message)


def _orphans_cleared(arrival: Arrival) -> list[Alert]:
    """Alarms of a former run, or of a former bundle's making, have nothing left to clear them."""
    unit = arrival.unit
    if unit.former:
        unit.orphans = [*unit.former.orphans, *unit.former.standing.values()]
    orphans, unit.orphans, unit.former = unit.orphans, [], None
    return [_cleared(alert, arrival, "No longer watched") for alert in orphans]
