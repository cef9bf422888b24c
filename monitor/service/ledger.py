"""One partition's units, and what remains to be written about them. No I/O happens here.

An alert is always committed together with a checkpoint of its unit, taken after it. So whoever
restores the checkpoints never makes that change again, and knows exactly which alerts stand.
Other units are saved a few at a time, oldest first, and `Progress.resume` follows them.
"""

import itertools
import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from aiokafka import ConsumerRecord
from msgspec.structs import replace

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.messages import Alert, Assessment, Snapshot
from monitor.service import silence
from monitor.service.decoding import Decoder, Reason, Unusable
from monitor.service.metrics import WorkerMetrics
from monitor.service.records import (
    PROGRESS_KEY,
    UNIT_KEY,
    Checkpoint,
    Keyed,
    Progress,
    Rejection,
    unpack,
)
from monitor.service.settings import Settings

log = logging.getLogger(__name__)


class Commit(NamedTuple):
    """The records of one transaction, by topic."""

    topics: dict[str, list[Keyed]]
    resume: int


class Unsaved(NamedTuple):
    """A unit's first record since its checkpoint."""

    offset: int
    since: float


class Ledger:
    def __init__(self, engine: Engine, settings: Settings, metrics: WorkerMetrics) -> None:
        self.position = 0  # the next offset to apply
        self._engine = engine.fresh()
        self._decode = Decoder(engine.plant, metrics.lost_readings.inc)
        self._settings, self._metrics = settings, metrics
        self._silence_s = settings.silence_s or max(30, 3 * engine.plant.period_s)
        self._progress = Progress()  # as last committed
        self._units: dict[str, Checkpoint] = {}
        self._ended: dict[str, Checkpoint] = {}  # kept until no restart could replay their records
        self._unsaved: dict[str, Unsaved] = {}  # in the order of their offsets
        self._rewound: list[str] = []  # their stored offsets are void, so the next commit has them
        self._alerts: list[Alert] = []
        self._rejections: list[Rejection] = []

    def restore(self, stored: dict[bytes, bytes], end: int) -> None:
        """Take up the checkpoint topic's latest records. `end` is the snapshot topic's."""
        while stored:
            key, data = stored.popitem()
            try:
                if key == PROGRESS_KEY:
                    self._progress = unpack(data, Progress)
                else:
                    self._restore(key.removeprefix(UNIT_KEY).decode(), unpack(data, Checkpoint))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self._start_afresh(key.decode(errors="replace"), error)
        if self._progress.settled > end:
            log.warning("the snapshot topic is shorter than before; reading it from its start")
            self._forget_offsets()
        self.position = self._progress.resume

    def _restore(self, unit: str, checkpoint: Checkpoint) -> None:
        state, checkpoint.state = checkpoint.state, None
        try:
            if state is not None:
                self._engine.restore(unit, state)
        except InputError as error:
            self._start_afresh(unit, error)
        self._units[unit] = checkpoint
        if unit in self._engine.units:
            self._metrics.units.add(unit, checkpoint.heard_at, self._standing(unit))
        else:
            self._end(unit)

    def _start_afresh(self, unit: str, error: Exception) -> None:
        log.error("unusable checkpoint", extra={"unit": unit, "cause": str(error)})
        self._metrics.unusable_checkpoints.inc()

    def _forget_offsets(self) -> None:
        self._progress = Progress()
        for checkpoint in (self._units | self._ended).values():
            checkpoint.offset = -1
        self._rewound = list(self._units)

    def release(self) -> None:
        for unit in self._units:
            self._metrics.units.forget(unit)

    def apply(
        self, records: Sequence[ConsumerRecord], now: float
    ) -> list[tuple[ConsumerRecord, bytes]]:
        """Assess the records that are new. They must reach back to `position` without a gap."""
        admitted, snapshots = [], []
        for record in records:
            if record.offset >= self.position and (snapshot := self._admit(record, now)):
                admitted.append(record)
                snapshots.append(snapshot)
        self.position = max(self.position, records[-1].offset + 1)
        results = self._engine.assess(snapshots) if snapshots else []
        self._metrics.observe(snapshots, results)
        assessed = [(r, a) for r, a in zip(admitted, results, strict=True) if type(a) is Assessment]
        for _, assessment in assessed:
            self._note(assessment, now)
        for unit in dict.fromkeys(each.unit for each in snapshots):
            if unit not in self._engine.units:
                self._end(unit)
        return [(record, msgspec.json.encode(each)) for record, each in assessed]

    def _admit(self, record: ConsumerRecord, now: float) -> Snapshot | None:
        try:
            snapshot = self._decode(record.key, record.value)
            unit = snapshot.unit
            known = self._units.get(unit) or self._ended.get(unit)
            if known and known.offset >= record.offset:
                return None
            if unit not in self._units:
                self._add(unit, now)
        except Unusable as fault:
            self._reject(record, fault)
            return None
        self._units[unit].offset = record.offset
        if unit not in self._unsaved:
            self._unsaved[unit] = Unsaved(record.offset, now)
        return snapshot

    def _add(self, unit: str, now: float) -> None:
        # The gauges hold the units of all this worker's partitions.
        if len(self._metrics.units.states) >= self._settings.max_units:
            expected = f"at most {self._settings.max_units} units on a worker (--max-units)"
            raise Unusable(Reason.TOO_MANY_UNITS, expected, f"one more, {unit!r}")
        self._ended.pop(unit, None)
        self._units[unit] = Checkpoint(-1, now)
        self._metrics.units.add(unit, now)

    def _reject(self, record: ConsumerRecord, fault: Unusable) -> None:
        # A full worker may refuse what the former owner took, and that must not go unreported.
        if record.offset >= self._progress.settled or fault.reason is Reason.TOO_MANY_UNITS:
            self._rejections.append(Rejection.of(record, fault))
            self._metrics.rejected.labels(fault.reason.value).inc()
            where = {"partition": record.partition, "offset": record.offset}
            log.warning("record rejected", extra=where | {"cause": str(fault)})

    def _note(self, assessment: Assessment, now: float) -> None:
        unit = self._units[assessment.unit]
        unit.heard_at, unit.run, unit.time = now, assessment.run, assessment.time
        if unit.feed_alert:
            self._announce([silence.resumed(unit.feed_alert, assessment.time)])
            unit.feed_alert = None
        self._alerts += assessment.alerts

    def _announce(self, alerts: list[Alert]) -> None:
        self._alerts += alerts
        self._metrics.observe_alerts(alerts)

    def _standing(self, unit: str) -> list[Alert]:
        feed_alert = self._units[unit].feed_alert
        return [*self._engine.standing(unit), *([feed_alert] if feed_alert else [])]

    def _end(self, unit: str) -> None:
        checkpoint = self._ended[unit] = self._units.pop(unit)
        if checkpoint.feed_alert:
            self._announce([silence.withdrawn(checkpoint.feed_alert, checkpoint.time)])
            checkpoint.feed_alert = None
        self._metrics.units.forget(unit)

    def sweep(self, since: float, until: float) -> None:
        """Find the silent units. Whatever was published between the two times has been applied."""
        for unit, each in list(self._units.items()):
            if until - max(since, each.heard_at) < self._silence_s:
                continue
            if not each.feed_alert:
                each.feed_alert = silence.silent(unit, each.run, each.time, self._silence_s)
                each.silent_since = until
                self._announce([each.feed_alert])
            elif until - each.silent_since >= self._settings.forget_s:
                self._announce(
                    [silence.withdrawn(a, each.time) for a in self._engine.standing(unit)]
                )
                self._engine.forget(unit)
                self._end(unit)
                self._metrics.forgotten_units.inc()

    @property
    def urgent(self) -> bool:
        return bool(self._alerts or self._rejections or self._rewound)

    @property
    def clean(self) -> bool:
        return not (self.urgent or self._unsaved) and self.position == self._progress.resume

    def due(self, before: float) -> bool:
        """Whether to commit, if changes from before that time should be saved by now."""
        oldest = next(iter(self._unsaved.values()), None)
        return self.urgent or (oldest.since <= before if oldest else not self.clean)

    def commit(self, before: float, limit: int) -> Commit:
        """Hand over what is urgent, and up to `limit` units with changes from before that time.

        The ledger now counts it as written. If writing fails, the ledger must be discarded.
        """
        oldest = itertools.islice(self._unsaved.items(), limit)
        units = [unit for unit, unsaved in oldest if unsaved.since <= before]
        units += [alert.unit for alert in self._alerts] + self._rewound
        topics: dict[str, list[Keyed]] = {
            "alerts": [(each.unit.encode(), msgspec.json.encode(each)) for each in self._alerts],
            "rejected": [_keyed(each) for each in self._rejections],
            "checkpoints": self._save(dict.fromkeys(units)),
        }
        self._alerts, self._rejections, self._rewound = [], [], []
        return Commit(topics, self._progress.resume)

    def _save(self, units: Iterable[str]) -> list[Keyed]:
        saved: dict[str, Checkpoint | None] = {}
        for unit in units:
            self._unsaved.pop(unit, None)
            saved[unit] = self._ended.get(unit) or replace(
                self._units[unit], state=self._engine.save(unit)
            )
        resume = next((each.offset for each in self._unsaved.values()), self.position)
        self._progress = Progress(resume, max(self.position, self._progress.settled))
        for unit in [unit for unit, each in self._ended.items() if each.offset < resume]:
            del self._ended[unit]
            saved[unit] = None
        records: list[Keyed] = [
            (UNIT_KEY + unit.encode(), msgspec.msgpack.encode(each) if each else None)
            for unit, each in saved.items()
        ]
        return [*records, (PROGRESS_KEY, msgspec.msgpack.encode(self._progress))]


def _keyed(rejection: Rejection) -> Keyed:
    key = None if rejection.key is None else rejection.key.encode()
    return key, msgspec.json.encode(rejection)
