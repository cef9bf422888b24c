"""One run, or one episode of it, read back for a debrief or a recording.

What the monitor said is taken from the assessments as they were published, never worked out anew.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, suppress
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.errors import InputError
from monitor.history.episodes import SLACK_S, Episode, History, Period
from monitor.history.sources import Source, decoded, written_at
from monitor.history.survey import survey
from monitor.kafka.batches import Record
from monitor.kafka.cluster import Place
from monitor.kafka.decoding import Decoder, Unusable
from monitor.messages import Action, Assessment, Inject, Snapshot, is_synthetic
from monitor.reports.debrief.course import Course
from monitor.site import Site

AROUND_S = 1800  # what is told before and after an episode
EXERCISE_S = 4 * 3600  # and around one in a drill, which is told whole
MAX_SNAPSHOTS = 100_000  # the latest are told


class Choice(Period):
    """An episode; or else a unit's latest run within the period."""

    episode: str | None = None


class Head(Struct):
    run: str | None
    time: float
    last: bool = False


class Said(NamedTuple):
    head: Head
    record: Record


async def retell(
    source: Source, history: History, site: Site, choice: Choice, actions: Iterable[Action]
) -> Course:
    actions = list(actions)  # the log may grow meanwhile
    if choice.episode:
        episode = history.find(choice.episode)
        unit, told = episode.first.unit, await _episode(source, episode)
    else:
        unit, told = choice.unit or "", await _run(source, choice)
    if not told:
        which = "" if choice.run is None else f", run {choice.run!r:.80},"
        raise InputError(
            f"no assessment of {unit!r:.80}{which} is on record for that time. It was never "
            "assessed, or the records have expired"
        )
    readings = _Readings(site, unit, told)
    await readings.read(source, readings.first_at - AROUND_S, readings.last_at + SLACK_S)
    if not readings.found[0]:  # a backlog, or a producer that stamps records with another clock
        await readings.read(source, 0, math.inf)
    said = filter(None, (decoded(each.record, Assessment) for each in told))
    course = await asyncio.to_thread(Course, site.plant, readings.times, readings.values, said)
    _add_context(course, history, actions, readings)
    return course


async def _run(source: Source, period: Period) -> list[Said]:
    if period.unit is None:
        raise InputError("expected a unit or an episode to tell of")
    said = await _assessed(source, period, lambda head: period.run in (None, head.run))
    return _stretches([each for each in said if each.head.run == said[-1].head.run])[-1]


async def _episode(source: Source, episode: Episode) -> list[Said]:
    await survey(source, [episode])
    first, whole = episode.first, is_synthetic(episode.first.unit, episode.first.run)
    around_s = EXERCISE_S if whole else AROUND_S
    over_at = math.inf if episode.is_open else episode.ended_at or episode.changed_at
    end = math.inf if episode.is_open else max(episode.end, episode.seen_until)

    def is_wanted(head: Head) -> bool:
        return head.run == first.run and first.time - around_s <= head.time <= end + around_s

    period = Period(first.unit, None, episode.began_at - around_s, over_at + around_s)
    stretches = _stretches(await _assessed(source, period, is_wanted))

    def distance(stretch: list[Said]) -> float:
        own = (each.record for each in stretch if each.head.time == first.time)
        return min((abs(written_at(each) - episode.began_at) for each in own), default=math.inf)

    return min(stretches, key=distance)


async def _assessed(source: Source, period: Period, keep: Callable[[Head], bool]) -> list[Said]:
    """Every partition is read, since a unit moves when partitions are added."""
    said: list[Said] = []
    for place in source.places("assessments"):
        latest = deque[Said](maxlen=MAX_SNAPSHOTS)
        async for record in _records(source, place, period):
            if (head := decoded(record, Head)) and keep(head):
                latest.append(Said(head, record))
        said += latest
    return sorted(said, key=lambda each: each.record.timestamp)[-MAX_SNAPSHOTS:]


async def _records(source: Source, place: Place, period: Period) -> AsyncIterator[Record]:
    key = (period.unit or "").encode()
    async with aclosing(source.read(place, period.since, period.until)) as batches:
        async for records in batches:
            for record in [each for each in records if each.key == key]:
                yield record


def _stretches(said: list[Said]) -> list[list[Said]]:
    """A run's assessments, split where it is played again or its clock steps back.

    A worker that restarts repeats some, exactly. Those are dropped.
    """
    stretches: list[list[Said]] = [[]]
    seen: set[bytes | None] = set()
    for each in said:
        if stretch := stretches[-1]:
            ended, value = stretch[-1].head.last, each.record.value
            if value in seen and not (ended and value == stretch[0].record.value):
                continue
            if ended or each.head.time <= stretch[-1].head.time:
                stretches.append([])
                seen = set()
        stretches[-1].append(each)
        seen.add(each.record.value)
    return stretches


class _Readings:
    """The snapshots behind some assessments. Tags that came apart, or on change, are joined."""

    def __init__(self, site: Site, unit: str, told: list[Said]) -> None:
        self.site, self.unit, self.run = site, unit, told[0].head.run
        self._assessed_at = [written_at(each.record) for each in told]
        self.first_at, self.last_at = self._assessed_at[0], self._assessed_at[-1]
        self._rows = {each.head.time: row for row, each in enumerate(told)}
        self.times = np.array(list(self._rows))
        self.values = np.full((len(told), len(site.plant.tags)), np.nan)
        self.found = np.zeros(len(told), bool)
        self.injects: dict[tuple[float, str, str], Inject] = {}
        self._latest: dict[str, float | None] = {}
        self._read_at: dict[str, float] = {}  # by tag, on the plant's clock

    async def read(self, source: Source, since: float, until: float) -> None:
        decode = Decoder(self.site.plant)
        for place in source.places("snapshots"):
            async for record in _records(source, place, Period(self.unit, None, since, until)):
                with suppress(Unusable):
                    snapshot = decode(record.key, record.value)
                    if snapshot.run in (None, self.run):
                        self._take(snapshot, written_at(record))

    def _take(self, snapshot: Snapshot, at: float) -> None:
        plant, time, row = self.site.plant, snapshot.time, self._rows.get(snapshot.time)
        if row is not None and self.found[row] and at > self._assessed_at[row] + 1:
            return  # a resend, or a later run of the same name
        self.injects |= {(e.time, e.kind, e.subject): e for e in snapshot.injects or ()}
        self._latest |= snapshot.values
        self._read_at |= dict.fromkeys(snapshot.values, time)
        if row is not None:
            since = time - (self.site.hold_s if snapshot.changes else plant.period_s)
            fresh = {tag for tag, read_at in self._read_at.items() if since < read_at <= time}
            self.values[row] = [self._latest[tag] if tag in fresh else None for tag in plant.tags]
            self.found[row] = True


def _add_context(
    course: Course, history: History, actions: list[Action], readings: _Readings
) -> None:
    """What is in no assessment: the truth of an exercise, the crew's doings, and feed alarms."""
    unit, run, (start, end) = readings.unit, readings.run, readings.times[[0, -1]]
    since = readings.first_at - SLACK_S
    course.injects = sorted(readings.injects.values(), key=lambda each: each.time)
    course.actions = [
        each
        for each in sorted(actions, key=lambda each: each.at)
        if (each.unit, each.run) == (unit, run) and each.at >= since
        if each.time is None or start <= each.time <= end
    ]
    for episode in history.within(Period(unit, run, since, readings.last_at + AROUND_S)):
        for alert in episode.alarms.values():
            if alert.run == run and alert.time <= end and alert.id not in course.raised:
                cleared = episode.cleared.get(alert.id)
                if cleared is None or cleared >= start:
                    course.raised[alert.id] = alert
                    course.cleared |= {} if cleared is None else {alert.id: cleared}
    if lost := int((~readings.found).sum()):
        course.remarks.append(f"The readings of {lost:,} of them are no longer on record.")
    if len(readings.times) == MAX_SNAPSHOTS:
        course.remarks.append("These are the latest of a longer run.")
