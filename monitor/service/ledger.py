"""One partition's units: restoring them, admitting their records, and giving them up.

No I/O happens here. Whatever must be written goes into the outbox or the journal.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.kafka.batches import Record
from monitor.kafka.decoding import Decoder, Reason, Unusable
from monitor.messages import MAX_TIME_S, URGENCY, Alert, Assessment, SetAside, Snapshot
from monitor.service.journal import Journal
from monitor.service.records import (
    PROGRESS_KEY,
    UNIT_KEY,
    Checkpoint,
    Claim,
    Progress,
    Rejection,
    unpack,
)
from monitor.service.room import Entry, Room
from monitor.service.silence import cleared

WITHDRAWN = "Withdrawn: the unit is no longer watched. This is no sign of recovery."
MOVED = "Withdrawn: the unit is now watched on another partition."
REFUSALS = {
    SetAside.NOT_SECONDS: (Reason.NOT_SECONDS, f"a time in seconds, under {MAX_TIME_S:g}"),
    SetAside.FAILED: (Reason.FAILED, "a snapshot that the engine does not fail on"),
}

log = logging.getLogger(__name__)


class Need(NamedTuple):
    """How much it matters to keep a unit that is not known to be live."""

    urgency: int  # of its alarms
    fresh: bool  # it has sent once, and is not yet silent
    running: bool
    heard_at: float


class Ledger:
    def __init__(self, number: int, room: Room) -> None:
        self.number, self.journal = number, Journal(self._checkpoint)
        self.units: dict[str, Checkpoint] = {}  # with those whose run has ended
        self.outbox: list[tuple[Record, bytes]] = []  # assessments, with their snapshots' records
        self.current_at = 0.0  # whatever was published before this time has been applied
        self._room, self._metrics, self._settings = room, room.metrics, room.settings
        self._period_s = room.engine.plant.period_s
        self._decode = Decoder(room.engine.plant, room.metrics.lost_readings.inc)
        self._apart: dict[str, Engine] = {}  # for units that another of the room's ledgers holds
        room.ledgers.append(self)

    def engine_of(self, unit: str) -> Engine:
        return self._apart.get(unit) or self._room.engine

    def _checkpoint(self, unit: str) -> Checkpoint:
        return replace(self.units[unit], state=self.engine_of(unit).save(unit))

    def restore(self, stored: dict[bytes, bytes], topic: str | None, end: int) -> None:
        """Take up the checkpoint topic's latest records, given the snapshot topic's id and end."""
        journal = self.journal
        while stored:
            key, data = stored.popitem()
            try:
                if key == PROGRESS_KEY:
                    journal.progress = unpack(data, Progress)
                else:
                    self._restore(key.removeprefix(UNIT_KEY).decode(), unpack(data, Checkpoint))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self._start_afresh(key.decode(errors="replace"), error)
        if journal.progress.settled > end or journal.progress.topic not in (None, topic):
            log.warning("the snapshot topic is new or shorter; reading it from its start")
            journal.progress = Progress()
            for unit, checkpoint in (self.units | journal.dropped).items():
                checkpoint.offset, journal.claims[unit] = -1, checkpoint.claim
        journal.position, journal.topic = journal.progress.resume, topic

    def _restore(self, unit: str, checkpoint: Checkpoint) -> None:
        if checkpoint.state and not checkpoint.claim:  # as version 0.1.0 wrote it
            since = int(1000 * checkpoint.heard_at)
            checkpoint.claim = self.journal.claims[unit] = Claim(since, self.number, since)
        if checkpoint.claim:
            self._hold(unit, checkpoint)
        else:
            self.journal.dropped[unit] = checkpoint

    def _hold(self, unit: str, checkpoint: Checkpoint) -> None:
        if any(self._room.holders(unit)):
            self._apart[unit] = self._room.fresh_engine()
        state, checkpoint.state, self.units[unit] = checkpoint.state, None, checkpoint
        self.journal.dropped.pop(unit, None)
        try:
            if state:
                self.engine_of(unit).restore(unit, state)
        except InputError as error:
            self._start_afresh(unit, error)
        self.settle(unit)

    def _start_afresh(self, unit: str, error: Exception) -> None:
        log.error("unusable checkpoint", extra={"unit": unit, "cause": str(error)})
        self._metrics.unusable_checkpoints.inc()

    def release(self) -> None:
        """Free the units now. A worker seldom collects cycles, and a discarded ledger is in one."""
        self._room.ledgers.remove(self)
        for unit in list(self.units):
            self._free(unit)

    def arrival(self, record: Record) -> tuple[Claim, Claim] | None:
        """If the record brings its unit from another partition, that one's claim, and a new one."""
        found = self._room.claims.latest.get(record.key)
        if not found or found[0].partition == self.number:
            return None
        (former, seen_at), unit = found, (record.key or b"").decode(errors="replace")
        known = self.units.get(unit) or self.journal.dropped.get(unit)
        if known and (known.offset >= record.offset or not self._outranked(known, former)):
            return None
        if (record.timestamp, self.number) < former.rank and seen_at >= self.current_at:
            return None  # it is from before the unit left
        try:
            self._decode(record.key, record.value)
        except Unusable:
            return None
        return former, Claim(max(record.timestamp, former.since + 1), self.number, former.origin)

    def take_in(
        self, unit: str, offset: int, claim: Claim, brought: Checkpoint | None, now: float
    ) -> None:
        """Hold a unit whose first record here has this offset."""
        if not brought:
            claim = replace(claim, origin=claim.since)
        if unit in self.units:
            self._cede(unit, claim)
        checkpoint = Checkpoint(heard_at=now, offset=offset - 1, claim=claim)
        if brought:
            checkpoint.run, checkpoint.time = brought.run, brought.time
            checkpoint.pace, checkpoint.state = brought.pace, brought.state
            self._metrics.moved_units.inc()
        self._hold(unit, checkpoint)
        self.journal.claims[unit] = claim

    def admit(self, records: Sequence[Record], now: float) -> Iterator[Entry]:
        """The usable records that no checkpoint covers."""
        for record in records:
            try:
                snapshot = self._decode(record.key, record.value)
            except Unusable as fault:
                self._reject(record, fault)
                continue
            unit = snapshot.unit
            known = self.units.get(unit) or self.journal.dropped.get(unit)
            if known and known.offset >= record.offset:
                continue
            if not (new := unit not in self.units) or self._add(unit, record, now):
                held = self.units[unit]
                held.offset, held.new = record.offset, new
                self.journal.changed(unit, record.offset, now)
                yield Entry(self, record, snapshot)

    def _add(self, unit: str, record: Record, now: float) -> bool:
        if admitted := self._room.make_way(unit, now):
            self.take_in(unit, record.offset, Claim(record.timestamp, self.number, 0), None, now)
        else:
            expected = f"at most {self._settings.max_units} live units on a worker (--max-units)"
            self._reject(record, Unusable(Reason.TOO_MANY_UNITS, expected, f"one more, {unit!r}"))
        return admitted

    def _reject(self, record: Record, fault: Unusable) -> None:
        # A full worker may refuse what the former owner took, and that must not go unreported.
        if record.offset >= self.journal.progress.settled or fault.reason is Reason.TOO_MANY_UNITS:
            self.journal.rejections.append(Rejection.of(self.number, record, fault))
            self._metrics.rejected.labels(fault.reason.value).inc()
            where = {"partition": self.number, "offset": record.offset}
            log.warning("record rejected", extra=where | {"cause": str(fault)})

    def expired(self, until: int) -> None:
        """The broker has deleted the records from the journal's position to before this offset."""
        progress = self.journal.progress
        first = max(self.journal.position, progress.settled)
        if first < until and (progress.settled or progress.topic):  # or they predate any worker
            message = f"expected offset {first}, got {until}: those between expired unread"
            self.journal.rejections.append(Rejection(Reason.EXPIRED, message, self.number, first))
            self._metrics.rejected.labels(Reason.EXPIRED.value).inc(until - first)
            log.error("snapshots are lost", extra={"partition": self.number, "cause": message})

    def note(
        self,
        record: Record,
        snapshot: Snapshot,
        result: Assessment | SetAside,
        encoded: bytes,
        now: float,
    ) -> None:
        held = self.units[snapshot.unit]
        if isinstance(result, SetAside):
            self.announce(held.set_aside(snapshot, result, now))
            if result in REFUSALS:
                self._reject(record, Unusable(*REFUSALS[result], f"one at {snapshot.time:.15g}"))
            return
        if resumed := held.assessed(result, now, self._period_s):
            self.announce(resumed)
        self.journal.alerts += result.alerts
        if record.offset >= self.journal.progress.settled:
            self.outbox.append((record, encoded))

    def announce(self, alerts: list[Alert]) -> None:
        self.journal.alerts += alerts
        self._metrics.observe_alerts(alerts)

    def settle(self, unit: str) -> None:
        """Bring the gauges into line with whether the unit runs."""
        held, engine = self.units[unit], self.engine_of(unit)
        if self._runs(unit):
            feed_alerts = [held.feed_alert] if held.feed_alert else []
            self._metrics.units.add(unit, held.heard_at, engine.standing(unit) + feed_alerts)
            return
        self.announce(held.clear(WITHDRAWN))
        if not any(each._runs(unit) for each in self._room.holders(unit)):
            self._metrics.units.forget(unit)

    def _runs(self, unit: str) -> bool:
        return unit in self.engine_of(unit).units or self.units[unit].cause in REFUSALS

    def sweep(self, since: float) -> None:
        """Find the units that are silent, or have left. Nothing could be heard before `since`."""
        now, claims, forget_s = self.current_at, self._room.claims.latest, self._settings.forget_s
        for unit, held in list(self.units.items()):
            claim, seen_at = claims.get(unit.encode(), (None, now))
            limit_s = self._settings.silence_s or held.limit_s(self._period_s)
            if claim and claim.partition != self.number and self._outranked(held, claim):
                if seen_at < now:
                    self._cede(unit, claim)
            elif now - max(since, held.heard_at) < limit_s:
                continue
            elif self._runs(unit) and not held.feed_alert:
                self.announce(held.check(unit, now, limit_s))
            elif now - max(held.heard_at, held.silent_since) >= forget_s:
                self.forget(unit)

    def need(self, unit: str) -> Need | None:
        """None for a unit that must stay."""
        held, running = self.units[unit], self._runs(unit)
        fresh = running and not held.feed_alert
        if held.offset >= self.journal.position or (fresh and not held.new):
            return None
        standing = self.engine_of(unit).standing(unit) if running else []
        urgency = max((URGENCY[each.priority] for each in standing), default=0)
        return Need(urgency, fresh, running, held.heard_at)

    def forget(self, unit: str) -> None:
        if self._runs(unit):  # an ended run's alerts stay as they were
            self._withdraw(unit, WITHDRAWN)
            self._metrics.forgotten_units.inc()
        self._drop(unit, WITHDRAWN)

    def _outranked(self, held: Checkpoint, claim: Claim) -> bool:
        return not held.claim or held.claim.rank < claim.rank

    def _cede(self, unit: str, claim: Claim) -> None:
        """Its alarms stand on if the newer claim goes on from this state."""
        own = self.units[unit].claim
        if self._runs(unit) and not (own and own.origin == claim.origin):
            self._withdraw(unit, MOVED)
        self._drop(unit, MOVED)

    def _withdraw(self, unit: str, message: str) -> None:
        time, standing = self.units[unit].time, self.engine_of(unit).standing(unit)
        self.announce([cleared(alert, time, message) for alert in standing])

    def _drop(self, unit: str, message: str) -> None:
        held = self.journal.dropped[unit] = self.units[unit]
        self.announce(held.clear(message))
        held.claim = self.journal.claims[unit] = None
        self._free(unit)

    def _free(self, unit: str) -> None:
        del self.units[unit]
        engine = self._apart.pop(unit, self._room.engine)
        engine.forget(unit)
        if not (other := next(self._room.holders(unit), None)):
            self._metrics.units.forget(unit)
            return
        if engine is self._room.engine and (state := other._apart.pop(unit).save(unit)):
            engine.restore(unit, state)
        other.settle(unit)
