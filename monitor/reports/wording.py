"""A unit's trouble and its alarms, in a few words."""

from collections.abc import Collection

from monitor.messages import NORMAL, UNKNOWN, Action, Alert, Assessment, Priority
from monitor.plant import Instrument, Plant
from monitor.wording import duration, faults_of, percent

CHALLENGE = {"red": 3, "orange": 2, "yellow": 1}
DEEDS = {
    "acknowledge": "acknowledged",
    "shelve": "shelved",
    "unshelve": "unshelved",
    "note": "noted",
    "diagnose": "diagnosed",
}
COLOURS: dict[Priority, str] = {"medium": "orange", "high": "red"}  # 0.1.0's alerts have no grade


def describe(plant: Plant, name: str) -> str:
    """The profile's words for a scenario, an event or a limit."""
    for kind in (plant.scenarios, plant.events, plant.limits):
        for each in kind:
            if each.name == name:
                return each.description or name
    return {NORMAL: "Normal operation", UNKNOWN: "Unknown"}.get(name, name)


def diagnosis(plant: Plant, assessment: Assessment, alerted: Collection[str] | None = None) -> str:
    """Of an assessment that names faults. Those that are not `alerted` are only suspected."""
    labels = [fault.label for fault in faults_of(assessment)]
    suspected = [each for each in labels if alerted is not None and each not in alerted]
    if len(labels) == 1 and not assessment.unexplained:
        return "Suspected: " * len(suspected) + describe(plant, labels[0])
    text = " and ".join(f"{each} (suspected)" if each in suspected else each for each in labels)
    return text + ", and something unexplained" * assessment.unexplained


def instrument_name(instrument: Instrument) -> str:
    """A drafted profile repeats each tag as its description."""
    return ": ".join(dict.fromkeys([instrument.tag, instrument.description]))


def title(plant: Plant, alert: Alert) -> str:
    """What an alarm is, with none of its figures."""
    if alert.kind == "safety-function":
        return sentence(f"{alert.subject} is {alert.grade or COLOURS.get(alert.priority)}")
    if alert.kind == "prognosis":
        return f"{describe(plant, alert.subject)} expected"
    if alert.kind == "scenario" and alert.subject != UNKNOWN:
        return describe(plant, alert.subject)
    return alert.message.partition(". ")[0].removesuffix(".")


def present_text(name: str, alert: Alert, now: Assessment | None) -> str:
    """A time left or a size that was given at the raise would contradict the present one."""
    if alert.kind == "prognosis":
        if left := now and now.prognosis.get(alert.subject):
            return f"{name} in {duration(left.seconds)}, {percent(left.probability)} likely"
        return name
    if alert.kind == "scenario" and alert.subject != UNKNOWN:
        return name + "".join(alert.message.partition(". Evidence: ")[1:])
    return alert.message


def is_withdrawal(alert: Alert) -> bool:
    """A clear that is no recovery: its run was replaced, or its unit given up."""
    return alert.message.startswith(("No longer watched", "Withdrawn"))


def deed(action: Action) -> str:
    """A line of the log. static/log.js words it alike."""
    what = action.title or action.subject
    what += f" ({action.priority})" if action.priority else ""
    lasting = f"for {duration(action.until - action.at)}" if action.until else ""
    words = " ".join(filter(None, [action.who, DEEDS[action.action], what, lasting]))
    return f"{words}: {action.reason}" if action.reason else words


def is_quiet(assessment: Assessment) -> bool:
    return assessment.scenario.label == NORMAL and not blemish(assessment)


def blemish(assessment: Assessment) -> str | None:
    """What keeps a unit with no transient from being plainly normal."""
    safety, sensors = assessment.safety, assessment.sensors
    worse = [name for name, status in safety.items() if status != "green"]
    worst = max(worse, key=lambda name: CHALLENGE.get(safety[name], 0), default=None)
    if worst and not (sensors and safety[worst] == UNKNOWN):
        return sentence(f"{worst} is {safety[worst]}")
    for name, barrier in assessment.barriers.items():
        if barrier.status in ("challenged", "lost"):
            return sentence(f"{name} is {barrier.status}")
    if len(sensors) > 1:
        return f"{len(sensors)} instruments are not good"
    for tag, state in sensors.items():
        return f"Instrument {tag} is {state.replace('-', ' ')}"
    return "An alarm stands" if assessment.standing else None


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
