"""The task that owns one partition of the snapshot topic.

1. Fence the former owner.
2. Restore the checkpoints.
3. Assess each batch, and wait until the broker has the assessments.
4. Between batches, commit alerts, rejections, checkpoints and the offset in one transaction.
5. After any failure, throw the state away and start again from 1.

The journal's position decides what is applied. Records before it are skipped, and records that
Faust dropped in a rebalance, or that came while the partition was down, are fetched here.
"""

import asyncio
import logging
import time
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.kafka.connection import Connection
from monitor.service.inbox import BATCH, Inbox
from monitor.service.journal import Journal
from monitor.service.ledger import Ledger
from monitor.service.metrics import WorkerMetrics
from monitor.service.outlet import Outlet
from monitor.service.settings import Settings

BREATH_S = 0.002  # before a large batch, so that commits and health checks get a turn
RETRY_S = 2  # long enough for a fenced worker to learn that it has lost the partition
IDLE_TICKS = 5  # after which records that Faust has not brought are fetched here
UNITS_A_COMMIT = 32  # few while snapshots are live, so that none waits long
UNITS_A_COMMIT_IN_HASTE = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """What a worker's partitions have in common."""

    connection: Connection
    engine: Engine  # lends its models to each ledger
    settings: Settings
    metrics: WorkerMetrics
    running: asyncio.Event = field(default_factory=asyncio.Event)  # not rebalancing or stopping
    taken: asyncio.Event = field(default_factory=asyncio.Event)  # an inbox has shrunk
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # to assess a batch


class Mark(NamedTuple):
    """At this time, the partition ended at this offset."""

    time: float
    end: int


class Partition:
    def __init__(self, number: int, shared: Shared) -> None:
        self.number, self._shared = number, shared
        self.ledger: Ledger | None = None
        self.inbox = Inbox(shared.taken)
        self.saved_at = self._opened_at = time.time()
        self._changed, self._saved = asyncio.Event(), asyncio.Event()
        self._failed = self._shrunk = False
        self._resume = self._end = self._idle_ticks = 0
        self._mark: Mark | None = None
        self.task = asyncio.create_task(self._run())

    def offer(self, records: list[ConsumerRecord]) -> None:
        if not self._failed:
            self.inbox.put(records)

    def tick(self, mark: Mark, listening_since: float) -> None:
        """The broker has just said where the partition ends."""
        self._shrunk |= mark.end < self._end and mark.time > self._opened_at
        self._end = mark.end
        if not self.ledger:
            return
        self._mark = self._mark or mark
        if self.ledger.journal.position >= self._mark.end:
            self.ledger.sweep(max(listening_since, self._opened_at), self._mark.time)
            self._mark = None
        self._idle_ticks = self._idle_ticks + 1 if self.lag and not self.inbox else 0
        if self._idle_ticks >= IDLE_TICKS:
            self.inbox.skip_to(mark.end)
        self._changed.set()

    @property
    def lag(self) -> int:
        return max(0, self._end - (self.ledger.journal.position if self.ledger else self._resume))

    async def flush(self) -> None:
        """Once `running` is cleared, wait until everything is committed, or cannot be."""
        if self.ledger:
            self._saved.clear()
            self._changed.set()
            await self._saved.wait()

    async def _run(self) -> None:
        while True:
            await self._shared.running.wait()
            try:
                await self._own()
            except* (KafkaError, InputError, OSError) as errors:
                self._report(errors, traceback=False)
            except* Exception as errors:
                self._report(errors, traceback=True)
            self._failed = True
            self.inbox.clear()
            await asyncio.sleep(RETRY_S)

    def _report(self, error: BaseException, traceback: bool) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        self._shared.metrics.partition_failures.inc()
        details = {"partition": self.number, "cause": f"{type(error).__name__}: {error}"}
        log.error("partition failed; reloading", extra=details, exc_info=traceback and error)

    async def _own(self) -> None:
        shared = self._shared
        ledger = Ledger(shared.engine, shared.settings, shared.metrics)
        if self._failed:  # topics may have been deleted, or partitions added
            await shared.connection.create_topics(shared.settings.partitions)
        try:
            async with Outlet(shared.connection, self.number) as outlet:
                await self._restore(ledger)
                self.ledger, self._failed, self._opened_at = ledger, False, time.time()
                delivering = asyncio.Lock()
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._assess(ledger, outlet, delivering))
                    tasks.create_task(self._commit(ledger.journal, outlet, delivering))
        finally:
            self.ledger = self._mark = None
            self._saved.set()
            ledger.release()

    async def _restore(self, ledger: Ledger) -> None:
        connection = self._shared.connection
        stored: dict[bytes, bytes] = {}
        async with aclosing(connection.read("checkpoints", self.number)) as batches:
            async for records in batches:
                for record in records:
                    stored.pop(record.key, None)
                    if record.key and record.value is not None:
                        stored[record.key] = record.value
        start, self._end = await connection.extent("snapshots", self.number)
        ledger.restore(stored, self._end)
        self._resume, self._shrunk = ledger.journal.position, False
        details = {"partition": self.number, "offset": self._resume, "end": self._end}
        log.info("partition restored", extra=details)
        if 0 < self._resume < start:
            log.error("snapshots expired before they were read", extra=details | {"start": start})

    async def _assess(self, ledger: Ledger, outlet: Outlet, delivering: asyncio.Lock) -> None:
        while True:
            batch = await self.inbox.take()
            if batch.start > ledger.journal.position:
                missed = self._shared.connection.read(
                    "snapshots", self.number, ledger.journal.position, batch.start, committed=False
                )
                async with aclosing(missed):
                    async for records in missed:
                        await self._apply(records, ledger, outlet, delivering)
                ledger.journal.position = batch.start
            if batch.records:
                await self._apply(batch.records, ledger, outlet, delivering)

    async def _apply(
        self, records: list[ConsumerRecord], ledger: Ledger, outlet: Outlet, lock: asyncio.Lock
    ) -> None:
        await self._shared.running.wait()
        await lock.acquire()  # and keep it if delivery fails, so that nothing more is committed
        async with self._shared.turn:
            if len(records) > BATCH // 10:
                await asyncio.sleep(BREATH_S)
            assessed = ledger.apply(records, time.time())
        await outlet.publish((record.key, assessment) for record, assessment in assessed)
        lock.release()
        now, self._idle_ticks = time.time(), 0
        for record, _ in assessed:
            if record.timestamp:
                self._shared.metrics.latency.observe(max(0, now - record.timestamp / 1000))
        if ledger.journal.urgent:
            self._changed.set()

    async def _commit(self, journal: Journal, outlet: Outlet, delivering: asyncio.Lock) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            if self._shrunk:
                raise InputError("the snapshot topic has lost its latest records, or is a new one")
            while journal.due(self._save_before()):
                haste = self.inbox or not self._shared.running.is_set()
                async with delivering:
                    limit = UNITS_A_COMMIT_IN_HASTE if haste else UNITS_A_COMMIT
                    commit = journal.commit(self._save_before(), limit)
                await outlet.commit(commit)
                self.saved_at, self._resume = time.time(), commit.resume
            if journal.clean and not self.lag:
                self.saved_at = time.time()
            self._saved.set()

    def _save_before(self) -> float:
        running = self._shared.running.is_set()
        return time.time() - self._shared.settings.checkpoint_s if running else float("inf")
