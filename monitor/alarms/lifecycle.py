"""The alarm lifecycle: delays, the first-out, and consequences under their cause.

An alarm is raised once `on` has held for its delay, and cleared once `off` has. While a unit's
readings may be old ones, the alarms that stood before are not cleared by them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.alarms.catalogue import Alarm
from monitor.alarms.conditions import FULFILLED, OFF, ON
from monitor.alarms.rules import DISPUTED, ROUNDING_S, timed
from monitor.alarms.timers import Timers
from monitor.compiled import exact
from monitor.engine.batch import Arrival, Batch
from monitor.engine.unit import Unit
from monitor.messages import UNKNOWN, Alert, alert_id, cleared

STOOD, NEW = 0.0, 1.0  # a raised alarm is new if it was raised by readings that may be old

Wording = Callable[[int, Alarm], str]  # the message for an alarm raised on a row


class Announced(NamedTuple):
    changes: list[list[Alert]]  # that each row caused
    ids: list[list[str]]  # of the alarms that stand after each row
    standing: dict[Unit, dict[int, Alert]]  # after the batch, where that has changed


class Annunciator:
    def __init__(self, alarms: list[Alarm], timers: Timers) -> None:
        self.alarms, self._timers = alarms, timers
        self._settings = np.array([(each.on_s, each.off_s, each.milder) for each in alarms], float)
        names = ["/".join(each.key) for each in alarms]
        self._first = timers.reserve("pending", names)
        timers.reserve("raised", names)

    def inherited(self, former: Unit) -> bytes:
        """The timers for a run that takes over: what rules have seen need not be seen afresh."""
        running = self._timers.running(former.timers)
        kept = {name: held_s for name, held_s in running.items() if name.startswith("held/")}
        for column, alarm in enumerate(self.alarms):
            if alarm.is_rule:
                name = self._timers.names[self._first + column]
                kept[name] = alarm.on_s if column in former.standing else running.get(name, np.nan)
        return self._timers.row(kept)

    def __call__(self, batch: Batch, conditions: np.ndarray, wording: Wording) -> Announced:
        memory = batch.owner, batch.steps_s, batch.stale, batch.timers, self._first
        flips: dict[int, list[int]] = {}
        for place in _flip(conditions, self._settings, *memory).tolist():
            row, column = divmod(place, len(self.alarms))
            flips.setdefault(row, []).append(column)
        done = Announced([], [], {})
        for row, arrival in enumerate(batch.arrivals):
            unit, now = arrival.unit, arrival.snapshot
            standing, alerts = done.standing.get(unit, unit.standing), []
            if row in flips or arrival.replaced or unit.orphans:
                orphans = [] if unit in done.standing else unit.orphans
                standing = done.standing[unit] = dict(standing)
                for column in flips.get(row, ()):
                    on, off = conditions[:, row, column].tolist()
                    if column in standing:
                        why = "Has happened" if off == FULFILLED else "Cleared"
                        alerts.append(cleared(standing.pop(column), now, why))
                    else:
                        alarm = self.alarms[column]
                        alert = _raised(arrival, alarm, wording(row, alarm), on, standing)
                        alerts.append(standing.setdefault(column, alert))
                left = [*orphans, *(alert for each in arrival.replaced for alert in each.alerts)]
                alerts += [cleared(alert, now, "No longer watched") for alert in left]
            ids = [alert.id for alert in standing.values()] if standing else []
            for other in arrival.others:
                ids += [alert.id for alert in other.alerts]
            done.changes.append(alerts)
            done.ids.append(ids)
        return done


@exact
def _flip(
    conditions: np.ndarray,
    settings: np.ndarray,
    owners: np.ndarray,
    steps_s: np.ndarray,
    stale: np.ndarray,
    timers: np.ndarray,
    first: int,
) -> np.ndarray:
    """Where, in rows x alarms made flat, a condition has held for its whole delay."""
    count = len(settings)
    flipped = np.zeros(len(owners) * count, np.bool_)
    for row, unit in enumerate(owners):
        for at in range(count):
            pending, raised = (unit, first + at), (unit, first + count + at)
            side = ON if np.isnan(timers[raised]) else OFF
            truth = conditions[side, row, at]
            if side == OFF and not stale[row]:
                timers[raised] = STOOD
            elif timers[raised] == STOOD:
                truth = 0
            timers[pending] = timed(timers[pending], truth, steps_s[row])
            due = truth >= DISPUTED and timers[pending] >= settings[at, side] - ROUNDING_S
            if due and side == ON and settings[at, 2]:
                due = conditions[ON, row, at + 1] < DISPUTED
            if due or truth == FULFILLED:
                flipped[row * count + at], timers[pending] = True, np.nan
                timers[raised] = np.nan if side == OFF else NEW if stale[row] else STOOD
    return flipped.nonzero()[0]


def _raised(
    arrival: Arrival, alarm: Alarm, message: str, truth: int, standing: dict[int, Alert]
) -> Alert:
    run, snapshot, disputed = arrival.unit.run, arrival.snapshot, truth == DISPUTED
    process, subject = alarm.kind != "sensor", alarm.subject + alarm.grade
    return Alert(
        id=alert_id(snapshot.unit, run, alarm.kind, subject, snapshot.time, arrival.tick),
        unit=snapshot.unit,
        run=run,
        time=snapshot.time,
        date=snapshot.date,
        kind=alarm.kind,
        subject=alarm.subject,
        state="raised",
        priority="medium" if disputed and alarm.priority == "low" else alarm.priority,
        message=message,
        first_out=process and all(each.kind == "sensor" for each in standing.values()),
        cause=_cause(standing) if process and alarm.kind != "scenario" else None,
        grade=alarm.grade,
        disputed=disputed,
    )


def _cause(standing: dict[int, Alert]) -> str | None:
    """The standing diagnosis, a named one before an unknown one."""
    scenarios = [each for each in standing.values() if each.kind == "scenario"]
    named = [each for each in scenarios if each.subject != UNKNOWN] or scenarios
    return named[-1].id if named else None
