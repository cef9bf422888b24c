"""Each unit in one line: what is wrong, how bad it is, and how long there is."""

import math
from collections import Counter
from typing import Literal

from msgspec import Struct

from monitor.board.alarms import STANDING, Entry, entries, pressing
from monitor.board.fleet import Fleet, Unit
from monitor.board.prospects import LIKELY, Countdown, past_events, time_left
from monitor.board.wording import CHALLENGE, headline, is_quiet
from monitor.messages import SYNTHETIC, URGENCY, Priority, SafetyStatus, Severity

LISTED_ALARMS = 40

Feed = Literal["live", "stale", "ended"]
Status = Literal["high", "medium", "stale", "low", "watch", "ended", "normal"]
WORST_FIRST: tuple[Status, ...] = ("high", "medium", "stale", "low", "watch", "normal", "ended")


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
    unsure: list[str] = []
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
    past = {each.unit: _is_past(each, alarms[each.unit]) for each in units}
    units.sort(key=lambda each: (past[each.unit] or each.status == "normal", *_worst_first(each)))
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
        alarms=sorted(waiting, key=lambda e: (past[e.unit], pressing(e)[:3]))[:LISTED_ALARMS],
    )


def summarise(fleet: Fleet, unit: Unit, alarms: list[Entry], now: float) -> Summary:
    age_s, assessment = unit.age_s(now), unit.assessment
    feed = _feed(unit, age_s is not None and age_s <= fleet.stale_after_s, alarms)
    standing = [entry for entry in alarms if entry.state in STANDING]
    summary = Summary(
        unit=unit.name,
        status=_status(unit, feed, standing),
        headline=headline(fleet.plant, assessment, feed == "stale", alarms),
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
        summary.time_left = time_left(fleet.plant, assessment)
        if not is_quiet(assessment):
            summary.reached, summary.unsure = past_events(fleet.events, unit, assessment)
    return summary


def _feed(unit: Unit, fresh: bool, alarms: list[Entry]) -> Feed:
    if unit.ended:
        return "ended"
    return "live" if fresh and not _is_silent(alarms) else "stale"


def _is_silent(alarms: list[Entry]) -> bool:
    return any(entry.kind == "feed" and entry.stands for entry in alarms)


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
    return "normal" if unit.assessment and is_quiet(unit.assessment) else "watch"


def _is_past(summary: Summary, alarms: list[Entry]) -> bool:
    """Any trouble on a running unit comes before the alarms that an ended run left behind.

    A unit that is known only by its alerts has ended too, or a worker would have called it silent.
    """
    return summary.feed == "ended" or (summary.time is None and not _is_silent(alarms))


def _worst_first(summary: Summary) -> tuple[int, int, float, str]:
    challenge = max((CHALLENGE.get(status, 0) for status in summary.safety.values()), default=0)
    likely = [each.seconds for each in summary.time_left if each.probability >= LIKELY]
    rank = WORST_FIRST.index(summary.status)
    return rank, -challenge, min(likely, default=math.inf), summary.unit
