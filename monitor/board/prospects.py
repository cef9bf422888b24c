"""A unit's events, such as a trip: those to come, those that have occurred, and those in doubt."""

from msgspec import Struct

from monitor.messages import Assessment
from monitor.plant import Plant
from monitor.reports.wording import describe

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


def past_events(plant: Plant, assessment: Assessment) -> tuple[list[str], list[str]]:
    """The events that have occurred in this transient, and those that may have.

    The prognosis leaves out what has happened, so its silence rules nothing out while an event's
    instruments are not good.
    """
    reached, unsure = [], []
    for event in plant.events:
        if event.name in assessment.happened:
            reached.append(event.description or event.name)
        elif assessment.sensors and event.name not in assessment.prognosis:
            parts = (part for each in plant.rule(event.when).alternatives for part in each)
            if any(plant.tags[part.column] in assessment.sensors for part in parts):
                unsure.append(event.description or event.name)
    return reached, unsure
