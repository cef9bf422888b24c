"""A unit's events, such as a trip: those to come, those that hold, and those in doubt."""

import numpy as np
from msgspec import Struct

from monitor.alarms.rules import FALSE, TRUE, Rules
from monitor.board.fleet import Unit
from monitor.board.wording import describe
from monitor.messages import Assessment
from monitor.plant import Plant

LIKELY = 0.5


class Countdown(Struct):
    name: str
    description: str
    probability: float
    seconds: float
    low: float
    high: float


def time_left(plant: Plant, assessment: Assessment) -> list[Countdown]:
    """Likely events come first, and the soonest of those."""
    countdowns = [
        Countdown(name, describe(plant, name), each.probability, each.seconds, each.low, each.high)
        for name, each in assessment.prognosis.items()
    ]
    return sorted(countdowns, key=lambda each: (each.probability < LIKELY, each.seconds))


def past_events(rules: Rules, unit: Unit, assessment: Assessment) -> tuple[list[str], list[str]]:
    """The events that hold now on good instruments, and those that may have happened.

    The prognosis leaves out what has happened, so its silence alone rules nothing out. An event is
    in doubt if its instruments are not good, or if it has held at some time since the onset.
    """
    plant, row, onset = unit.plant, unit.row(), assessment.scenario.onset
    bad = [row is None or tag in assessment.sensors for tag in plant.tags]
    truths = rules(np.where(bad, np.nan, 0 if row is None else row["values"])[None])[0]
    doubted = truths > FALSE
    if onset is not None:
        rows = unit.readings.rows
        doubted |= (rules(rows["values"])[rows["time"] >= onset] == TRUE).any(axis=0)
    reached, unsure = [], []
    for event, truth, doubt in zip(plant.events, truths, doubted, strict=True):
        if truth == TRUE:
            reached.append(event.description or event.name)
        elif doubt and event.name not in assessment.prognosis:
            unsure.append(event.description or event.name)
    return reached, unsure
