"""Episodes as `corewatch history` and the board's page list them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from monitor.history.episodes import QUIET_S, Episode
from monitor.messages import UNKNOWN, URGENCY, Action, AlertKind, Priority, Size, is_synthetic
from monitor.plant import Plant
from monitor.reports.wording import describe, title


class PastAlarm(Struct):
    id: str
    kind: AlertKind
    subject: str
    priority: Priority
    title: str
    time: float
    cleared: float | None


class Listed(Struct):
    id: str
    unit: str
    run: str | None
    synthetic: bool
    began_at: float
    time: float  # of its first alarm, on the plant's clock
    date: str | None
    duration_s: float
    state: Literal["open", "cleared", "ended"]  # ended: the run did, while alarms stood
    priority: Priority
    diagnosis: str
    scenarios: list[str]
    peaks: dict[str, Size]
    alarms: list[PastAlarm]
    more_alarms: int
    actions: list[Action]


def listed(plant: Plant, episodes: Sequence[Episode], actions: Iterable[Action]) -> list[Listed]:
    by_run: dict[tuple[str | None, str | None], list[Action]] = defaultdict(list)
    for action in actions:
        by_run[action.unit, action.run].append(action)
    return [_one(plant, each, by_run[each.first.unit, each.first.run]) for each in episodes]


def _one(plant: Plant, episode: Episode, actions: list[Action]) -> Listed:
    first, raised = episode.first, list(episode.alarms.values())
    worst = max(raised, key=lambda e: (e.kind == "scenario", URGENCY[e.priority]), default=first)
    scenarios = list(dict.fromkeys(each.subject for each in raised if each.kind == "scenario"))
    named = [describe(plant, each) for each in scenarios if each != UNKNOWN]
    end = max(episode.end, episode.seen_until)

    def belongs(action: Action) -> bool:
        if action.alarm:
            replayed = not episode.began_at <= (action.raised_at or 0) < episode.replaced_at
            return action.alarm in episode.alarms and not replayed
        if not episode.began_at - QUIET_S <= action.at < episode.replaced_at:
            return False
        time = first.time if action.time is None else action.time
        return time >= first.time - QUIET_S and (episode.is_open or time <= end + QUIET_S)

    return Listed(
        id=episode.id,
        unit=first.unit,
        run=first.run,
        synthetic=is_synthetic(first.unit, first.run),
        began_at=episode.began_at,
        time=first.time,
        date=first.date,
        duration_s=end - first.time,
        state="open" if episode.is_open else "ended" if episode.ended_at else "cleared",
        priority=max((each.priority for each in (first, *raised)), key=URGENCY.__getitem__),
        diagnosis="; ".join(named) or title(plant, worst),
        scenarios=scenarios,
        peaks=episode.peaks,
        alarms=[
            PastAlarm(
                *(each.id, each.kind, each.subject, each.priority, title(plant, each), each.time),
                cleared=episode.cleared.get(each.id),
            )
            for each in raised
        ],
        more_alarms=episode.left_out,
        actions=sorted(filter(belongs, actions), key=lambda each: each.at),
    )
