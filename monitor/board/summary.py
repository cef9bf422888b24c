"""Each unit in one line: what is wrong, how bad it is, and how long there is."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from monitor.board import trainee
from monitor.board.alarms import STANDING, Entry, entries, pressing
from monitor.board.fleet import Fleet
from monitor.board.prospects import LIKELY, Countdown, past_events, time_left
from monitor.board.runs import RunView
from monitor.board.units import UnitView
from monitor.messages import (
    FROZEN,
    SILENT,
    UNKNOWN,
    URGENCY,
    Assessment,
    Barrier,
    Fault,
    SafetyStatus,
    Severity,
    is_synthetic,
)
from monitor.reports.wording import CHALLENGE, blemish, diagnosis, is_quiet
from monitor.wording import faults_of

LISTED_ALARMS = 40
BLINDING = SILENT, FROZEN  # the feed alarms under which the data is not current
UNASSESSED = "Snapshots have arrived, but no worker has assessed them."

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
    run: str | None = None
    again_at: float = 0  # tells apart two runs of one name
    date: str | None = None
    synthetic: bool = False
    unassessed: bool = False
    obstacle: str | None = None  # why snapshots that arrive get no assessment
    label: str | None = None
    probability: float | None = None
    onset: float | None = None
    severity: Severity | None = None
    faults: list[Fault] = []
    time_left: list[Countdown] = []
    reached: list[str] = []
    unsure: list[str] = []
    trusted: bool = True
    stage: str | None = None
    safety: dict[str, SafetyStatus] = {}
    caveats: dict[str, str] = {}
    barriers: dict[str, Barrier] = {}
    bad_instruments: int = 0
    standing: int = 0
    unacknowledged: int = 0
    returned: int = 0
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


class Look(NamedTuple):
    """A unit as one person may see it at one moment. Every answer of the API starts from this."""

    run: RunView
    alarms: list[Entry]
    summary: Summary


def look(fleet: Fleet, unit: UnitView, now: float, as_trainee: bool = False) -> Look:
    run = unit.shown()
    if as_trainee:
        unit, run = trainee.withheld(unit, run)
    alarms = entries(unit, run, fleet.actions, now)
    standing = [entry for entry in alarms if entry.state in STANDING]
    feed: Feed = "live" if fleet.is_fresh(run, now) and not _blinding(alarms) else "stale"
    feed, age_s = "ended" if run.ended else feed, run.age_s(now)
    states = Counter(entry.state for entry in alarms if entry.stands or entry.state != "shelved")
    summary = Summary(
        unit=unit.name,
        status=_status(run.assessment, feed, standing),
        headline="",
        feed=feed,
        age_s=None if age_s is None else round(age_s, 1),
        time=run.time,
        run=run.name,
        again_at=run.again_at,
        synthetic=is_synthetic(unit.name, run.name),
        unassessed=feed == "stale" and unit.awaits_worker(run),
        standing=len(standing),
        unacknowledged=states["unacknowledged"],
        returned=states["returned"],
        shelved=states["shelved"],
    )
    if summary.unassessed:
        summary.obstacle = UNASSESSED
    elif unit.refusal:
        reason, at = unit.refusal
        if now - at <= fleet.limit_s(run) or (feed == "stale" and at >= unit.taken_at):
            summary.obstacle = f"Snapshots are being set aside. {reason}"
    if run.assessment:
        _add_findings(summary, fleet, run.assessment)
    summary.headline = _headline(summary, run, alarms, as_trainee)
    return Look(run, alarms, summary)


def overview(fleet: Fleet, now: float, as_trainee: bool = False) -> Overview:
    looks = sorted(
        (look(fleet, u, now, as_trainee) for u in fleet.units.values()), key=_worst_first
    )
    units = [each.summary for each in looks]
    counts = Counter("ended" if each.feed == "ended" else each.status for each in units)
    return Overview(
        now=now,
        trouble=fleet.trouble,
        unreadable=fleet.unreadable,
        turned_away=fleet.turned_away,
        counts={status: counts[status] for status in WORST_FIRST},
        stale=sum(each.feed == "stale" for each in units),
        unacknowledged=sum(each.unacknowledged for each in units),
        units=units,
        alarms=_waiting(looks),
    )


def _waiting(looks: Iterable[Look]) -> list[Entry]:
    """Whole units, so that what is listed of a unit agrees with its count."""
    groups = [
        (_is_past(each), [e for e in each.alarms if e.state == "unacknowledged"])
        for each in looks
        if each.summary.unacknowledged
    ]
    listed: list[Entry] = []
    for _, group in sorted(groups, key=lambda each: (each[0], pressing(each[1][0])[:3])):
        if len(listed) < LISTED_ALARMS:
            listed += group
    return listed


def _add_findings(summary: Summary, fleet: Fleet, said: Assessment) -> None:
    summary.date, summary.stage = said.date, said.stage
    summary.safety, summary.caveats, summary.barriers = said.safety, said.caveats, said.barriers
    if said.scenario is trainee.NO_DIAGNOSIS:
        return
    summary.label, summary.onset = said.scenario.label, said.scenario.onset
    summary.probability, summary.faults = said.scenario.probability, faults_of(said)
    summary.severity, summary.trusted = said.severity, said.forecast.trusted
    summary.bad_instruments = len(said.sensors)
    summary.time_left = time_left(fleet.plant, said)
    summary.reached, summary.unsure = past_events(fleet.plant, said)


def _blinding(alarms: list[Entry]) -> list[Entry]:
    return [e for e in alarms if e.kind == "feed" and e.stands and e.subject in BLINDING]


def _status(assessment: Assessment | None, feed: Feed, standing: list[Entry]) -> Status:
    """A unit is normal only when fresh data says so. Shelving quiets it, but no more."""
    priorities = (e.priority for e in standing if e.kind != "feed" or e.subject not in BLINDING)
    worst = max(priorities, key=URGENCY.__getitem__, default=None)
    if feed == "stale" and URGENCY[worst] < URGENCY["medium"]:
        return "stale"
    if worst:
        return worst
    if feed == "ended":
        return "ended"
    return "normal" if assessment and is_quiet(assessment) else "watch"


def _headline(summary: Summary, run: RunView, alarms: list[Entry], as_trainee: bool) -> str:
    stand, said = [entry for entry in alarms if entry.stands], run.assessment
    if said and summary.faults:
        alerted = [entry.subject for entry in stand if entry.kind == "scenario"]
        unnamed = any(entry.subject == "older" for entry in stand)
        return diagnosis(run.plant, said, None if unnamed else alerted)
    if process := [entry for entry in stand if entry.kind not in ("feed", "sensor")]:
        return process[0].title
    if summary.feed == "stale" and summary.obstacle:
        return "Not being assessed" if summary.unassessed else "Snapshots set aside"
    if feed := [entry for entry in stand if entry.kind == "feed" and entry.subject != SILENT]:
        return feed[0].title
    if said is None or summary.feed == "stale":
        return "No fresh data" if said else "No assessment"
    if said.scenario.label == UNKNOWN:
        return "Cannot be judged"
    return blemish(said) or ("No rule alarm" if as_trainee else "Normal operation")


def _is_past(each: Look) -> bool:
    """Any trouble on a running unit comes before the alarms that an ended run left behind.

    A unit that is known only by its alerts has ended too, or a worker would have called it silent.
    """
    summary = each.summary
    only_alerts = summary.time is None and not summary.obstacle and not _blinding(each.alarms)
    return summary.feed == "ended" or only_alerts


def _worst_first(each: Look) -> tuple:
    summary = each.summary
    challenge = max((CHALLENGE.get(status, 0) for status in summary.safety.values()), default=0)
    likely = [left.seconds for left in summary.time_left if left.probability >= LIKELY]
    return (
        _is_past(each) or summary.status == "normal",
        WORST_FIRST.index(summary.status),
        -challenge,
        min(likely, default=math.inf),
        re.sub(r"\d+", lambda number: number[0].zfill(20), summary.unit),  # 5 comes before 15
    )
