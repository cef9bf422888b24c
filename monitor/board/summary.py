"""Each unit in one line: what is wrong, how bad it is, and how long there is."""

import math
from collections import Counter
from typing import Literal

from msgspec import Struct

from monitor.board.actions import URGENCY
from monitor.board.alarms import STANDING, Entry, entries, pressing
from monitor.board.fleet import Fleet, Unit
from monitor.messages import NORMAL, UNKNOWN, Assessment, Priority, SafetyStatus, Severity
from monitor.plant import Plant
from monitor.rules import TRUE, Rule

SYNTHETIC = "synthetic-"  # starts a drill's run or unit, so the mark is in every message
LISTED_ALARMS = 40
LIKELY = 0.5

Feed = Literal["live", "stale", "ended"]
Status = Literal["high", "medium", "stale", "low", "watch", "ended", "normal"]
WORST_FIRST: tuple[Status, ...] = ("high", "medium", "stale", "low", "watch", "normal", "ended")
_CHALLENGE = {"red": 3, "orange": 2, "yellow": 1}


class Countdown(Struct):
    name: str
    description: str
    probability: float
    seconds: float
    low: float
    high: float


class Summary(Struct, omit_defaults=True):
    unit: str
    status: Status
    headline: str
    feed: Feed
    age_s: float | None
    time: float | None
    synthetic: bool = False
    label: str | None = None
    probability: float | None = None
    onset: float | None = None
    severity: Severity | None = None
    time_left: list[Countdown] = []
    reached: list[str] = []
    trusted: bool = True
    stage: str | None = None
    safety: dict[str, SafetyStatus] = {}
    bad_instruments: int = 0
    standing: int = 0
    unacknowledged: int = 0
    shelved: int = 0


class Overview(Struct):
    now: float
    trouble: str | None
    unreadable: int
    turned_away: int
    counts: dict[Status, int]
    stale: int
    unacknowledged: int
    units: list[Summary]
    alarms: list[Entry]


def overview(fleet: Fleet, now: float) -> Overview:
    alarms = {name: entries(unit, fleet.actions, now) for name, unit in fleet.units.items()}
    units = [summarise(fleet, unit, alarms[name], now) for name, unit in fleet.units.items()]
    units.sort(key=_worst_first)
    waiting = [e for each in units for e in alarms[each.unit] if e.state == "unacknowledged"]
    return Overview(
        now=now,
        trouble=fleet.trouble,
        unreadable=fleet.unreadable,
        turned_away=fleet.turned_away,
        counts=dict.fromkeys(WORST_FIRST, 0) | Counter(each.status for each in units),
        stale=sum(each.feed == "stale" for each in units),
        unacknowledged=len(waiting),
        units=units,
        alarms=sorted(waiting, key=lambda entry: pressing(entry)[:3])[:LISTED_ALARMS],
    )


def summarise(fleet: Fleet, unit: Unit, alarms: list[Entry], now: float) -> Summary:
    age_s, assessment = unit.age_s(now), unit.assessment
    feed = _feed(assessment, age_s is not None and age_s <= fleet.stale_after_s, alarms)
    standing = [entry for entry in alarms if entry.state in STANDING]
    summary = Summary(
        unit=unit.name,
        status=_status(unit, feed, standing),
        headline=_headline(fleet.plant, assessment, feed, [e for e in alarms if e.stands]),
        feed=feed,
        age_s=None if age_s is None else round(age_s, 1),
        time=unit.time,
        synthetic=unit.name.startswith(SYNTHETIC) or (unit.run or "").startswith(SYNTHETIC),
        standing=len(standing),
        unacknowledged=sum(entry.state == "unacknowledged" for entry in alarms),
        shelved=sum(entry.stands and entry.state == "shelved" for entry in alarms),
    )
    if assessment:
        summary.label, summary.onset = assessment.scenario.label, assessment.scenario.onset
        summary.probability = assessment.scenario.probability
        summary.severity, summary.stage = assessment.severity, assessment.stage
        summary.safety, summary.bad_instruments = assessment.safety, len(assessment.sensors)
        summary.trusted = assessment.forecast.trusted
        summary.time_left = _time_left(fleet.plant, assessment)
        if not _quiet(assessment):
            summary.reached = _reached(fleet.events, unit, assessment)
    return summary


def _feed(assessment: Assessment | None, fresh: bool, alarms: list[Entry]) -> Feed:
    if assessment and assessment.last:
        return "ended"
    silent = any(entry.kind == "feed" and entry.stands for entry in alarms)
    return "live" if fresh and not silent else "stale"


def _quiet(assessment: Assessment) -> bool:
    return assessment.scenario.label == NORMAL and not _blemish(assessment)


def _status(unit: Unit, feed: Feed, standing: list[Entry]) -> Status:
    """A unit is normal only when fresh data says so. Shelving quiets it, but no more."""
    priorities: list[Priority] = [entry.priority for entry in standing if entry.kind != "feed"]
    worst = max(priorities, key=URGENCY.__getitem__, default=None)
    if feed == "stale" and URGENCY[worst] < URGENCY["medium"]:
        return "stale"
    if worst:
        return worst
    if feed == "ended":
        return "ended"
    return "normal" if unit.assessment and _quiet(unit.assessment) else "watch"


def _headline(plant: Plant, assessment: Assessment | None, feed: Feed, stand: list[Entry]) -> str:
    process = [entry for entry in stand if entry.kind not in ("feed", "sensor")]
    label = assessment.scenario.label if assessment else UNKNOWN
    if label not in (NORMAL, UNKNOWN):
        confirmed = any(entry.kind == "scenario" and entry.subject == label for entry in stand)
        return ("" if confirmed else "Suspected: ") + describe(plant, label)
    if process:
        return process[0].message.partition(". ")[0]
    if assessment is None:
        return "No assessment"
    if feed == "stale":
        return "No fresh data"
    if label == UNKNOWN:
        return "Cannot be judged"
    return _blemish(assessment) or "Normal operation"


def _blemish(assessment: Assessment) -> str | None:
    """What keeps a unit with no transient from being plainly normal."""
    safety, sensors = assessment.safety, assessment.sensors
    worse = [name for name, status in safety.items() if status != "green"]
    worst = max(worse, key=lambda name: _CHALLENGE.get(safety[name], 0), default=None)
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


def _time_left(plant: Plant, assessment: Assessment) -> list[Countdown]:
    """Likely events come first, and the soonest of those."""
    countdowns = [
        Countdown(name, describe(plant, name), each.probability, each.seconds, each.low, each.high)
        for name, each in assessment.prognosis.items()
    ]
    return sorted(countdowns, key=lambda each: (each.probability < LIKELY, each.seconds))


def _reached(events: list[tuple[str, Rule]], unit: Unit, assessment: Assessment) -> list[str]:
    """The events that hold now on good instruments, in the profile's order."""
    if (row := unit.row()) is None:
        return []
    values = row["values"][None].copy()
    values[:, [tag in assessment.sensors for tag in unit.plant.tags]] = math.nan
    return [words for words, rule in events if rule(values) == TRUE]


def _worst_first(summary: Summary) -> tuple[bool, int, int, float, str]:
    """Any trouble on a running unit comes before the alarms that an ended run left behind."""
    challenge = max((_CHALLENGE.get(status, 0) for status in summary.safety.values()), default=0)
    likely = [each.seconds for each in summary.time_left if each.probability >= LIKELY]
    rank = WORST_FIRST.index(summary.status)
    can_wait = summary.feed == "ended" or summary.status == "normal"
    return can_wait, rank, -challenge, min(likely, default=math.inf), summary.unit
