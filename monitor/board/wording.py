"""What is wrong with a unit, in a few words."""

from monitor.board.alarms import Entry
from monitor.messages import NORMAL, UNKNOWN, Assessment
from monitor.plant import Plant

CHALLENGE = {"red": 3, "orange": 2, "yellow": 1}


def headline(plant: Plant, assessment: Assessment | None, stale: bool, alarms: list[Entry]) -> str:
    stand = [entry for entry in alarms if entry.stands]
    process = [entry for entry in stand if entry.kind not in ("feed", "sensor")]
    label = assessment.scenario.label if assessment else UNKNOWN
    if label not in (NORMAL, UNKNOWN):
        confirmed = any(entry.kind == "scenario" and entry.subject == label for entry in stand)
        return ("" if confirmed else "Suspected: ") + describe(plant, label)
    if process:
        return process[0].message.partition(". ")[0]
    if assessment is None:
        return "No assessment"
    if stale:
        return "No fresh data"
    if label == UNKNOWN:
        return "Cannot be judged"
    return _blemish(assessment) or "Normal operation"


def is_quiet(assessment: Assessment) -> bool:
    return assessment.scenario.label == NORMAL and not _blemish(assessment)


def _blemish(assessment: Assessment) -> str | None:
    """What keeps a unit with no transient from being plainly normal."""
    safety, sensors = assessment.safety, assessment.sensors
    worse = [name for name, status in safety.items() if status != "green"]
    worst = max(worse, key=lambda name: CHALLENGE.get(safety[name], 0), default=None)
    if worst and not (sensors and safety[worst] == UNKNOWN):
        return f"{worst.capitalize()} is {safety[worst]}"
    if len(sensors) > 1:
        return f"{len(sensors)} instruments are not good"
    for tag, state in sensors.items():
        return f"Instrument {tag} is {state.replace('-', ' ')}"
    return "An older alarm stands" if assessment.standing else None


def describe(plant: Plant, name: str) -> str:
    """The profile's words for a scenario, an event or a limit."""
    words = {NORMAL: "Normal operation", UNKNOWN: "Unknown"}
    words |= {each.name: each.description for each in plant.scenarios}
    words |= {each.name: each.description for each in plant.events + plant.limits}
    return words.get(name) or name
