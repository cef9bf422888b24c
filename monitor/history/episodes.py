"""Episodes: a run's alarms, grouped from the first raise until the unit has been quiet again.

Only process alarms hold an episode open, or one dead instrument would make a month one episode.
Instrument and feed alarms join one that is under way, and otherwise make minor ones of their own.
The grouping goes by the alerts alone, so every reader of the topic finds the same episodes.
"""

import math
from collections import OrderedDict
from hashlib import blake2b

from msgspec import Struct

from monitor.errors import InputError
from monitor.messages import Alert, Assessment, Size
from monitor.reports.wording import is_withdrawal
from monitor.wording import faults_of, own_size

QUIET_S = 600  # on the plant's clock. An alarm within this of an episode's end belongs to it
SLACK_S = 10  # by which an alert and its assessment may be written apart
MINOR_S = 3600  # for so long a minor episode's assessments are read, to see if its run ends
GONE = 100_000  # so many assessments of its partition, and none of its own: the unit has gone
MAX_EPISODES = 100_000
MAX_ALARMS = 200  # of an episode; the standing ones and the diagnoses are kept beyond it


class Period(Struct):
    """Which part of the past is wanted. The moments are in seconds since 1970."""

    unit: str | None = None
    run: str | None = None
    since: float = 0
    until: float = math.inf

    def holds(self, unit: str | None, run: str | None, start: float, end: float) -> bool:
        named = self.unit in (None, unit) and self.run in (None, run)
        return named and end >= self.since and start <= self.until


def is_process(alert: Alert) -> bool:
    return alert.kind not in ("sensor", "feed")


class Episode:
    def __init__(self, first: Alert, at: float, partition: int) -> None:
        self.id = blake2b(f"{first.id} {at:.3f}".encode(), digest_size=5).hexdigest()
        self.first, self.began_at, self.partition = first, at, partition
        self.alarms: dict[str, Alert] = {}
        self.cleared: dict[str, float | None] = {}  # when; None if it was withdrawn
        self.left_out = 0
        self.is_major = False  # it has a process alarm
        self.holding: set[str] = set()  # the alarms that keep it open
        self.end, self.changed_at = first.time, at  # the last change of those
        self.latest_raise = first.time
        self.replaced_at = math.inf  # when the run's next episode began
        # What the assessments add:
        self.peaks: dict[str, Size] = {}
        self.seen_until = first.time
        self.ended_at: float | None = None  # when its run ended, or was no longer watched
        self.read_to = at - SLACK_S
        self.unseen = 0

    def takes(self, alert: Alert) -> bool:
        """A run that is played again under its name shows by an id, a time or a first-out."""
        if alert.id in self.alarms or alert.time < self.latest_raise:
            return False
        if self.is_major and self.holding:
            return not alert.first_out
        since = self.first.time if is_process(alert) and not self.is_major else self.end
        return alert.time - since <= QUIET_S

    def add(self, alert: Alert, at: float, partition: int) -> None:
        if is_process(alert) and not self.is_major:
            self.is_major, self.holding = True, set()
        self.alarms[alert.id], self.latest_raise = alert, alert.time
        if is_process(alert) == self.is_major:
            self.holding.add(alert.id)
            self._changed(alert.time, at, partition)

    def clear(self, alert: Alert, at: float, partition: int) -> None:
        withdrawn = is_withdrawal(alert)  # its time may then be on another run's clock
        self.cleared[alert.id] = None if withdrawn else alert.time
        if alert.id in self.holding:
            self.holding.remove(alert.id)
            self._changed(self.end if withdrawn else alert.time, at, partition)
            if withdrawn:
                self.ended_at = self.ended_at or at
        if len(self.alarms) > MAX_ALARMS and alert.kind != "scenario":
            del self.alarms[alert.id], self.cleared[alert.id]
            self.left_out += 1

    def _changed(self, time: float, at: float, partition: int) -> None:
        self.end, self.changed_at, self.partition = max(self.end, time), at, partition
        self.read_to, self.unseen = min(self.read_to, at - SLACK_S), 0

    def see(self, said: Assessment, at: float) -> None:
        """Seeing an assessment twice changes nothing."""
        standing = [self.alarms[each] for each in said.standing if each in self.alarms]
        if said.run != self.first.run or at > self.replaced_at:
            return
        self.unseen = 0
        named = {each.subject for each in standing if each.kind == "scenario"}
        for fault in faults_of(said):
            if fault.severity and fault.label in named:
                size = own_size(fault.severity)
                if size.mean >= self.peaks.get(fault.label, size).mean:
                    self.peaks[fault.label] = size
        if any(is_process(each) == self.is_major for each in standing):
            self.seen_until = max(self.seen_until, said.time)
            if said.last:
                self.ended_at = at

    @property
    def is_open(self) -> bool:
        return bool(self.holding) and self.ended_at is None

    @property
    def wants_reading(self) -> bool:
        """Whether the assessments from `read_to` on may add to it."""
        if not self.is_major:
            return self.is_open and self.read_to < self.changed_at + MINOR_S
        return self.read_to < self.changed_at + SLACK_S or (self.is_open and self.unseen < GONE)


class History:
    def __init__(self) -> None:
        self.episodes: OrderedDict[str, Episode] = OrderedDict()
        self._latest: dict[tuple[str, str | None], Episode] = {}  # by unit and run
        self._standing: dict[str, Episode] = {}  # by alarm

    def take(self, alert: Alert, at: float, partition: int = 0) -> None:
        if alert.state == "cleared":
            if episode := self._standing.pop(alert.id, None):
                episode.clear(alert, at, partition)
            return
        episode = self._latest.get((alert.unit, alert.run))
        if episode is None or not episode.takes(alert):
            if episode and episode.is_major:
                episode.replaced_at = at
                if episode.holding:
                    episode.ended_at = episode.ended_at or at
            episode = self._latest[alert.unit, alert.run] = Episode(alert, at, partition)
            self.episodes[episode.id] = episode
        episode.add(alert, at, partition)
        self._standing[alert.id] = episode
        if len(self.episodes) > MAX_EPISODES:
            self._forget(self.episodes.popitem(last=False)[1])

    def _forget(self, episode: Episode) -> None:
        if self._latest.get(key := (episode.first.unit, episode.first.run)) is episode:
            del self._latest[key]
        for alarm in episode.alarms:
            if self._standing.get(alarm) is episode:
                del self._standing[alarm]

    def find(self, name: str) -> Episode:
        if name not in self.episodes:
            raise InputError(f"no episode {name!r:.80}: `corewatch history` lists them")
        return self.episodes[name]

    def within(self, period: Period) -> list[Episode]:
        """Newest first. One that is open reaches to the present."""

        def is_wanted(each: Episode) -> bool:
            last_at = math.inf if each.is_open else each.ended_at or each.changed_at
            return period.holds(each.first.unit, each.first.run, each.began_at, last_at)

        return sorted(filter(is_wanted, self.episodes.values()), key=lambda each: -each.began_at)
