"""Records as a worker would publish them, so that these tests do not depend on any model."""

from monitor.board.api import Board
from monitor.board.archive import Archive
from monitor.board.fleet import Fleet
from monitor.history.sources import Memory
from monitor.messages import (
    Alert,
    Assessment,
    Forecast,
    Hypothesis,
    Scenario,
    Snapshot,
    alert_id,
)
from monitor.site import load_site


def fleet_of(plant, stale_s=30, **options):
    return Fleet(load_site(None, plant), stale_s, **options)


def board_of(bundle, fleet, clock=lambda: 0):
    return Board(bundle, Archive(fleet, Memory()), clock=clock)


def snapshot(unit="u", time=0.0, run="r", last=False, **values):
    return Snapshot(unit, time, values or {"P": 155.0}, run, last)


def assessment(unit="u", time=0.0, label="normal", alerts=(), **fields):
    usual = {
        "run": "r",
        "scenario": Scenario(label, 0.99, [Hypothesis(label, 0.99)], None),
        "severity": None,
        "forecast": Forecast([10], {}, {}, {}, True),
        "prognosis": {},
        "sensors": {},
        "estimates": {},
        "safety": {},
        "stage": None,
        "alerts": [],
        "standing": [each.id for each in alerts],
    }
    return Assessment(unit=unit, time=time, **usual | fields)


def alert(unit="u", subject="LOCA", priority="high", time=0.0, kind="scenario", run="r", **fields):
    name, message = alert_id(unit, run, kind, subject, time), f"About {subject}"
    return Alert(name, unit, run, time, kind, subject, "raised", priority, message, **fields)


def said(fleet, record, at=0.0):
    """An assessment, after the snapshot that it is of."""
    fleet.take(snapshot(record.unit, record.time, record.run, record.last), at)
    fleet.take(record, at)


def alarmed(fleet, unit="u", at=0.0, priority="high", **fields):
    """Give the unit a loss of coolant with its alarm, and return the alarm."""
    raised = alert(unit, priority=priority, run=fields.get("run", "r"))
    fleet.take(raised, at)
    said(fleet, assessment(unit, label="LOCA", alerts=[raised], **fields), at)
    return raised
