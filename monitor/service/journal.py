"""What remains to be written about one partition, and which of it goes into the next commit.

An alert is always committed together with a checkpoint of its unit, taken after it. So whoever
restores the checkpoints never makes that change again, and knows exactly which alerts stand.
Other units are saved a few at a time, oldest first, and `Progress.resume` follows them.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from monitor.messages import Alert
from monitor.service.records import PROGRESS_KEY, UNIT_KEY, Checkpoint, Keyed, Progress, Rejection


class Commit(NamedTuple):
    """The records of one transaction, by topic."""

    topics: dict[str, list[Keyed]]
    resume: int


class Unsaved(NamedTuple):
    """A unit's first record since its checkpoint."""

    offset: int
    since: float


class Journal:
    def __init__(self, checkpoint: Callable[[str], Checkpoint]) -> None:
        """`checkpoint` gives a running unit's whole state, as it is when asked."""
        self.position = 0  # the next offset to apply
        self.progress = Progress()  # as last committed
        self.alerts: list[Alert] = []
        self.rejections: list[Rejection] = []
        self.ended: dict[str, Checkpoint] = {}  # kept until no restart could replay their records
        self.rewound: list[str] = []  # their stored offsets are void, so the next commit has them
        self._unsaved: dict[str, Unsaved] = {}  # in the order of their offsets
        self._checkpoint = checkpoint

    def changed(self, unit: str, offset: int, now: float) -> None:
        if unit not in self._unsaved:
            self._unsaved[unit] = Unsaved(offset, now)

    @property
    def urgent(self) -> bool:
        return bool(self.alerts or self.rejections or self.rewound)

    @property
    def clean(self) -> bool:
        return not (self.urgent or self._unsaved) and self.position == self.progress.resume

    def due(self, before: float) -> bool:
        """Whether to commit, if changes from before that time should be saved by now."""
        oldest = next(iter(self._unsaved.values()), None)
        return self.urgent or (oldest.since <= before if oldest else not self.clean)

    def commit(self, before: float, limit: int) -> Commit:
        """Hand over what is urgent, and up to `limit` units with changes from before that time.

        It now counts as written. If writing fails, the journal and its ledger must be discarded.
        """
        oldest = itertools.islice(self._unsaved.items(), limit)
        units = [unit for unit, unsaved in oldest if unsaved.since <= before]
        units += [alert.unit for alert in self.alerts] + self.rewound
        topics: dict[str, list[Keyed]] = {
            "alerts": [(each.unit.encode(), msgspec.json.encode(each)) for each in self.alerts],
            "rejected": [_keyed(each) for each in self.rejections],
            "checkpoints": self._save(dict.fromkeys(units)),
        }
        self.alerts, self.rejections, self.rewound = [], [], []
        return Commit(topics, self.progress.resume)

    def _save(self, units: Iterable[str]) -> list[Keyed]:
        saved: dict[str, Checkpoint | None] = {}
        for unit in units:
            self._unsaved.pop(unit, None)
            saved[unit] = self.ended.get(unit) or self._checkpoint(unit)
        resume = next((each.offset for each in self._unsaved.values()), self.position)
        self.progress = Progress(resume, max(self.position, self.progress.settled))
        for unit in [unit for unit, each in self.ended.items() if each.offset < resume]:
            del self.ended[unit]
            saved[unit] = None
        records: list[Keyed] = [
            (UNIT_KEY + unit.encode(), msgspec.msgpack.encode(each) if each else None)
            for unit, each in saved.items()
        ]
        return [*records, (PROGRESS_KEY, msgspec.msgpack.encode(self.progress))]


def _keyed(rejection: Rejection) -> Keyed:
    key = None if rejection.key is None else rejection.key.encode()
    return key, msgspec.json.encode(rejection)
