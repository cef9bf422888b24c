"""What a trainee may see of a unit: its readings, and what the site's rules make of them.

Each record is built afresh from the fields that are allowed, so a new field is withheld by default.
"""

import copy

from monitor.board.runs import RunView
from monitor.board.units import Raised, UnitView
from monitor.messages import NORMAL, Alert, Assessment, Forecast, Scenario
from monitor.plant import Plant
from monitor.reports.wording import title

NO_DIAGNOSIS = Scenario(NORMAL, 0, [], None)
RULE_KINDS = ("safety-function", "feed")


def withheld(unit: UnitView, run: RunView) -> tuple[UnitView, RunView]:
    said, pace, overdue = run.assessment, run.pace, run.overdue
    unit, run = copy.copy(unit), copy.copy(run)
    unit.alarms = {
        name: Raised(_plain(run.plant, each.alert), each.at, each.cleared)
        for name, each in unit.alarms.items()
        if each.alert.kind in RULE_KINDS
    }
    run.forget_findings()
    run.pace, run.overdue = pace, overdue
    run.assessment = said and Assessment(
        unit=said.unit,
        run=said.run,
        time=said.time,
        date=said.date,
        last=said.last,
        safety=said.safety,
        stage=said.stage,
        standing=[each for each in said.standing if each in unit.alarms],
        scenario=NO_DIAGNOSIS,
        severity=None,
        forecast=Forecast([], {}, {}, {}, True),
        prognosis={},
        sensors={},
        estimates={},
        alerts=[],
    )
    return unit, run


def _plain(plant: Plant, alert: Alert) -> Alert:
    """Without its cause, and without the monitor's doubt of an instrument."""
    priority = "high" if alert.grade == "red" else alert.priority
    message = alert.message if alert.kind == "feed" else title(plant, alert)
    identity = alert.id, alert.unit, alert.run, alert.time, alert.kind, alert.subject
    return Alert(*identity, "raised", priority, message, date=alert.date, grade=alert.grade)
