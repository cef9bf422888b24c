"""Synthetic drills as snapshots, and short ways to read what the engine made of them."""

import numpy as np

from monitor.engine import Engine
from producers.files.recordings import Recording

ONSET = 30  # the last healthy row of a drill, by default


def snapshots(plant, values, unit="unit", run=None, start_s=0.0):
    times = start_s + plant.period_s * np.arange(len(values))
    return Recording(unit, times, values).snapshots(plant, run, last=False)


def assess(engine: Engine, values):
    return engine.fresh().assess(snapshots(engine.plant, values))


def labels(assessments):
    return [each.scenario.label for each in assessments]


def changes(assessments, kind):
    alerts = (alert for each in assessments for alert in each.alerts)
    return [(alert.state, alert.subject) for alert in alerts if alert.kind == kind]


def raised(assessments, kind, subject):
    alerts = (alert for each in assessments for alert in each.alerts)
    return next(a for a in alerts if (a.kind, a.subject, a.state) == (kind, subject, "raised"))


def blanked(plant, values, tags, start=0, stop=None):
    values = values.copy()
    values[start:stop, [plant.tags.index(tag) for tag in tags]] = np.nan
    return values
