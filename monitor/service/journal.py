"""What remains to be written about one partition, and which of it goes into the next commit.

An alert is always committed together with a checkpoint of its unit, taken after it. So whoever
restores the checkpoints never makes that change again, and knows exactly which alerts stand.
Other units are saved a few at a time, oldest first, and `Progress.resume` follows them.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from monitor.kafka.writing import Keyed
from monitor.messages import Alert
from monitor.service.records import PROGRESS_KEY, UNIT_KEY, Checkpoint, Claim, Progress, Rejection

_json, _pack = msgspec.json.encode, msgspec.msgpack.encode


class Unsaved(NamedTuple):
    """A unit's first record since its checkpoint."""

    offset: int
    since: float


class Journal:
    def __init__(self, checkpoint: Callable[[str], Checkpoint]) -> None:
        """`checkpoint` gives a held unit's whole state, as it is when asked."""
        self.position = 0  # the next offset to apply
        self.progress = Progress()  # as last committed
        self.topic: str | None = None
        self.alerts: list[Alert] = []
        self.rejections: list[Rejection] = []
        self.claims: dict[str, Claim | None] = {}  # made or given up
        self.dropped: dict[str, Checkpoint] = {}  # kept until no restart could replay their records
        self._unsaved: dict[str, Unsaved] = {}  # in the order of their offsets
        self._checkpoint = checkpoint

    def changed(self, unit: str, offset: int, now: float) -> None:
        if unit not in self._unsaved:
            self._unsaved[unit] = Unsaved(offset, now)

    @property
    def urgent(self) -> bool:
        return bool(self.alerts or self.rejections or self.claims)

    @property
    def clean(self) -> bool:
        saved = self.position == self.progress.resume and self.topic == self.progress.topic
        return saved and not (self.urgent or self._unsaved)

    def due(self, before: float) -> bool:
        """Whether to commit, if changes from before that time should be saved by now."""
        oldest = next(iter(self._unsaved.values()), None)
        return self.urgent or (oldest.since <= before if oldest else not self.clean)

    def commit(self, before: float, limit: int) -> dict[str, list[Keyed]]:
        """The records of one transaction, by topic.

        It has what is urgent, and up to `limit` units with changes from before that time. They now
        count as written. If writing fails, the journal and its ledger must be discarded.
        """
        oldest = itertools.islice(self._unsaved.items(), limit)
        units = [unit for unit, unsaved in oldest if unsaved.since <= before]
        units += [*(alert.unit for alert in self.alerts), *self.claims]
        topics: dict[str, list[Keyed]] = {
            "alerts": [(each.unit.encode(), _json(each)) for each in self.alerts],
            "rejected": [_keyed(each) for each in self.rejections],
            "claims": [(u.encode(), _pack(c) if c else None) for u, c in self.claims.items()],
            "checkpoints": self._save(dict.fromkeys(units)),
        }
        self.alerts, self.rejections, self.claims = [], [], {}
        return topics

    def _save(self, units: Iterable[str]) -> list[Keyed]:
        saved: dict[str, Checkpoint | None] = {}
        for unit in units:
            self._unsaved.pop(unit, None)
            saved[unit] = self.dropped.get(unit) or self._checkpoint(unit)
        resume = next((each.offset for each in self._unsaved.values()), self.position)
        self.progress = Progress(resume, max(self.position, self.progress.settled), self.topic)
        for unit in [unit for unit, each in self.dropped.items() if each.offset < resume]:
            del self.dropped[unit]
            saved[unit] = None
        records: list[Keyed] = [
            (UNIT_KEY + unit.encode(), _pack(each) if each else None)
            for unit, each in saved.items()
        ]
        return [*records, (PROGRESS_KEY, _pack(self.progress))]


def _keyed(rejection: Rejection) -> Keyed:
    return None if rejection.key is None else rejection.key.encode(), _json(rejection)
