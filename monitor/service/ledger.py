"""One partition's units: restoring them, applying records to them, and noticing their silence.

No I/O happens here. Whatever must be written goes into the journal.
"""

import logging
from collections.abc import Sequence
from itertools import islice

import msgspec
from aiokafka import ConsumerRecord
from msgspec.structs import replace

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.kafka.decoding import Decoder, Reason, Unusable
from monitor.messages import Alert, Assessment, Snapshot
from monitor.service import silence
from monitor.service.journal import Journal
from monitor.service.metrics import WorkerMetrics
from monitor.service.records import PROGRESS_KEY, UNIT_KEY, Checkpoint, Progress, Rejection, unpack
from monitor.service.settings import Settings

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, engine: Engine, settings: Settings, metrics: WorkerMetrics) -> None:
        self.journal = Journal(self._checkpoint)
        self._engine = engine.fresh()
        self._decode = Decoder(engine.plant, metrics.lost_readings.inc)
        self._settings, self._metrics = settings, metrics
        self._silence_s = settings.silence_s or max(30, 3 * engine.plant.period_s)
        self._units: dict[str, Checkpoint] = {}

    def _checkpoint(self, unit: str) -> Checkpoint:
        return replace(self._units[unit], state=self._engine.save(unit))

    def restore(self, stored: dict[bytes, bytes], end: int) -> None:
        """Take up the checkpoint topic's latest records. `end` is the snapshot topic's."""
        while stored:
            key, data = stored.popitem()
            try:
                if key == PROGRESS_KEY:
                    self.journal.progress = unpack(data, Progress)
                else:
                    self._restore(key.removeprefix(UNIT_KEY).decode(), unpack(data, Checkpoint))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self._start_afresh(key.decode(errors="replace"), error)
        if self.journal.progress.settled > end:
            log.warning("the snapshot topic is shorter than before; reading it from its start")
            self._forget_offsets()
        self.journal.position = self.journal.progress.resume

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
        self.journal.progress = Progress()
        for checkpoint in (self._units | self.journal.ended).values():
            checkpoint.offset = -1
        self.journal.rewound = list(self._units)

    def release(self) -> None:
        """Free the units now. A worker seldom collects cycles, and a discarded ledger is in one."""
        while self._units:
            unit, _ = self._units.popitem()
            self._engine.forget(unit)
            self._metrics.units.forget(unit)

    def apply(
        self, records: Sequence[ConsumerRecord], now: float
    ) -> list[tuple[ConsumerRecord, bytes]]:
        """Assess the records that are new. They must reach back to the journal's position."""
        admitted, snapshots, start = [], [], self.journal.position
        for record in records:
            if record.offset >= start and (snapshot := self._admit(record, now)):
                admitted.append(record)
                snapshots.append(snapshot)
        self.journal.position = max(start, records[-1].offset + 1)
        answers, waiting, unseen = [], iter(admitted), iter(snapshots)
        for piece in self._engine.pieces(snapshots):
            encoded = iter(self._metrics.observe(list(islice(unseen, len(piece))), piece))
            for result, record in zip(piece, waiting, strict=False):
                if isinstance(result, Assessment):
                    self._note(result, now)
                    answers.append((record, next(encoded)))
        for unit in dict.fromkeys(each.unit for each in snapshots):
            if unit not in self._engine.units:
                self._end(unit)
        return answers

    def _admit(self, record: ConsumerRecord, now: float) -> Snapshot | None:
        try:
            snapshot = self._decode(record.key, record.value)
            unit = snapshot.unit
            known = self._units.get(unit) or self.journal.ended.get(unit)
            if known and known.offset >= record.offset:
                return None
            if unit not in self._units:
                self._add(unit, now)
        except Unusable as fault:
            self._reject(record, fault)
            return None
        self._units[unit].offset = record.offset
        self.journal.changed(unit, record.offset, now)
        return snapshot

    def _add(self, unit: str, now: float) -> None:
        # The gauges hold the units of all this worker's partitions.
        if len(self._metrics.units.states) >= self._settings.max_units:
            expected = f"at most {self._settings.max_units} units on a worker (--max-units)"
            raise Unusable(Reason.TOO_MANY_UNITS, expected, f"one more, {unit!r}")
        self.journal.ended.pop(unit, None)
        self._units[unit] = Checkpoint(-1, now)
        self._metrics.units.add(unit, now)

    def _reject(self, record: ConsumerRecord, fault: Unusable) -> None:
        # A full worker may refuse what the former owner took, and that must not go unreported.
        if record.offset >= self.journal.progress.settled or fault.reason is Reason.TOO_MANY_UNITS:
            self.journal.rejections.append(Rejection.of(record, fault))
            self._metrics.rejected.labels(fault.reason.value).inc()
            where = {"partition": record.partition, "offset": record.offset}
            log.warning("record rejected", extra=where | {"cause": str(fault)})

    def _note(self, assessment: Assessment, now: float) -> None:
        unit = self._units[assessment.unit]
        unit.heard_at, unit.run, unit.time = now, assessment.run, assessment.time
        if unit.feed_alert:
            self._announce([silence.resumed(unit.feed_alert, assessment.time)])
            unit.feed_alert = None
        self.journal.alerts += assessment.alerts

    def _announce(self, alerts: list[Alert]) -> None:
        self.journal.alerts += alerts
        self._metrics.observe_alerts(alerts)

    def _standing(self, unit: str) -> list[Alert]:
        feed_alert = self._units[unit].feed_alert
        return [*self._engine.standing(unit), *([feed_alert] if feed_alert else [])]

    def _end(self, unit: str) -> None:
        checkpoint = self.journal.ended[unit] = self._units.pop(unit)
        if checkpoint.feed_alert:
            self._announce([silence.withdrawn(checkpoint.feed_alert, checkpoint.time)])
            checkpoint.feed_alert = None
        self._metrics.units.forget(unit)

    def sweep(self, since: float, until: float) -> None:
        """Find the silent units. Whatever was published between the two times has been applied."""
        cutoff = until - self._silence_s
        if since > cutoff:
            return
        for unit in [unit for unit, each in self._units.items() if each.heard_at <= cutoff]:
            each = self._units[unit]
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
