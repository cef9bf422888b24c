"""The task that owns one partition of the snapshot topic.

1. Fence the former owner.
2. Restore the checkpoints.
3. Let the worker apply records to the ledger, and send their assessments.
4. Once the broker has those, commit alerts, rejections, checkpoints and the offset together.
5. After any failure, throw the state away and start again from 1.

Everything goes to this partition's number in the other topics.
"""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from aiokafka.errors import InvalidProducerIdMapping, KafkaError

from monitor.errors import InputError
from monitor.kafka import topics
from monitor.kafka.batches import Record
from monitor.kafka.cluster import Cluster, Place
from monitor.kafka.group import Member
from monitor.kafka.reading import Fetched, extents
from monitor.kafka.transactions import Transactions
from monitor.kafka.writing import Keyed, Writer
from monitor.service import moves
from monitor.service.ledger import Ledger
from monitor.service.records import Claim
from monitor.service.room import Room

RETRY_S = 1
DEAF_S = 5  # without an answer to a fetch, after which the partition counts as unreachable
UNSENT = 2000  # assessments that may await the broker, before no more snapshots are fetched
UNITS_A_COMMIT = 32  # few while snapshots are live, so that none waits long
UNITS_A_COMMIT_IN_HASTE = 1000
NEARLY_DUE = 0.8  # of --checkpoint-s. Such units go with those that are due, for fewer commits

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """What a worker's partitions have in common."""

    cluster: Cluster
    member: Member
    room: Room
    writer: Writer  # a repeated assessment is harmless, so these need no transaction
    running: asyncio.Event = field(default_factory=asyncio.Event)  # not rebalancing or stopping
    stores: dict[int, moves.Store] = field(default_factory=dict)  # that units are moving from


class Partition:
    def __init__(self, number: int, shared: Shared) -> None:
        self.place, self._shared = Place("snapshots", number), shared
        self.ledger: Ledger | None = None
        self.saved_at = self.listening_since = self._answered_at = self._idle_at = time.time()
        self._changed, self._saved = asyncio.Event(), asyncio.Event()
        self._unsent: deque[tuple[asyncio.Future[None], list[float]]] = deque()
        self._arriving: Sequence[Record] = ()  # from the first that brings a unit from elsewhere
        self._fault: BaseException | None = None
        self._resume = self._end = 0
        self._mark: Fetched | None = None  # the earliest answer whose end has not been reached
        self.task = asyncio.create_task(self._run())

    @property
    def offset(self) -> int | None:
        """The next one to apply, if the partition can take records now."""
        if not self.ledger or self._fault or self._arriving:
            return None
        unsent = sum(len(each) for _, each in self._unsent)
        return self.ledger.journal.position if unsent < UNSENT else None

    @property
    def lag(self) -> int:
        return max(0, self._end - (self.ledger.journal.position if self.ledger else self._resume))

    @property
    def unreachable(self) -> bool:
        return time.time() - max(self._answered_at, self._idle_at) > DEAF_S

    def accepts(self, fetched: Fetched) -> bool:
        if not self.ledger or fetched.start != self.offset:
            return False
        topic = self._shared.cluster.topic("snapshots").id
        if fetched.next < fetched.start or topic != self.ledger.journal.topic:
            self.fail(InputError("the snapshot topic has lost its latest records, or is a new one"))
        return not self._fault

    def admit(self, fetched: Fetched) -> Sequence[Record]:
        """Those of the accepted records that can be applied now."""
        ledger = self.ledger
        assert ledger
        if not 0 <= time.time() - self._answered_at <= DEAF_S:
            self.listening_since = time.time()  # nobody could publish, or the worker was paused
        self._answered_at, self._end, self._mark = time.time(), fetched.end, self._mark or fetched
        if fetched.expired:
            ledger.expired(fetched.next)
        for index, record in enumerate(fetched.records):
            if ledger.arrival(record):
                self._arriving = fetched.records[index:]
                return fetched.records[:index]
        return fetched.records

    def applied(self, fetched: Fetched) -> None:
        """Follows `admit`, with no wait between, once its records have been applied."""
        ledger = self.ledger
        assert ledger
        ledger.journal.position = self._arriving[0].offset if self._arriving else fetched.next
        if self._mark and ledger.journal.position >= self._mark.end:
            ledger.current_at, self._mark = self._mark.asked_at, None
        if outbox := ledger.outbox:
            place, ledger.outbox = self.place._replace(topic="assessments"), []
            receipt = self._shared.writer.write(place, [(r.key, data) for r, data in outbox])
            self._unsent.append((receipt, [record.timestamp / 1000 for record, _ in outbox]))
            receipt.add_done_callback(self._sent)
        if ledger.journal.urgent or self._arriving:
            self._changed.set()

    def _sent(self, receipt: asyncio.Future[None]) -> None:
        error = receipt.exception()
        if not self._unsent or self._unsent[0][0] is not receipt:
            return  # its ledger has been discarded
        _, published = self._unsent.popleft()
        if error:
            self.fail(error)
        else:
            self._shared.room.metrics.observe_latencies(published)

    def fail(self, fault: BaseException) -> None:
        self._fault = self._fault or fault
        self._changed.set()

    def tick(self) -> None:
        if self.offset is None or not self._shared.running.is_set():
            self._idle_at = time.time()  # nothing is being fetched for it
        elif self.ledger:
            self.ledger.sweep(self.listening_since)
            self._changed.set()

    async def flush(self) -> None:
        """Once `running` is cleared, wait until everything is committed, or cannot be."""
        if self.ledger:
            self._saved.clear()
            self._changed.set()
            await self._saved.wait()

    async def _run(self) -> None:
        shared = self._shared
        while True:
            await shared.running.wait()
            ledger = Ledger(self.place.partition, shared.room)
            try:
                await self._own(ledger)
            except Exception as error:
                foreseen = isinstance(error, KafkaError | InputError | OSError)
                details = {"partition": ledger.number, "cause": f"{type(error).__name__}: {error}"}
                log.error("partition failed; reloading", extra=details, exc_info=not foreseen)
                shared.room.metrics.partition_failures.inc()
            finally:
                self.ledger = self._mark = self._fault = None
                self._arriving = ()
                self._unsent.clear()
                self._saved.set()
                ledger.release()
            await asyncio.sleep(RETRY_S)
            await shared.member.confirm()  # or it might fence the partition's new owner

    async def _own(self, ledger: Ledger) -> None:
        cluster, room = self._shared.cluster, self._shared.room
        if not all(ledger.number in cluster.topic(each).leaders for each in cluster.names):
            await topics.provide(cluster, room.settings.partitions, level=True)
        name = f"{cluster.connection.topic_prefix}-{ledger.number}"
        async with Transactions(cluster, name) as transactions:
            stored = await moves.Store(cluster, ledger.number).read()
            await room.claims.catch_up(cluster)
            self._end = (await extents(cluster, [self.place], past_open=True))[self.place].end
            ledger.restore(stored, cluster.topic("snapshots").id, self._end)
            self.ledger, self._resume = ledger, ledger.journal.position
            self.listening_since = time.time()
            details = {"partition": ledger.number, "offset": self._resume, "end": self._end}
            log.info("partition restored", extra=details)
            while True:
                await self._changed.wait()
                self._changed.clear()
                await self._commit(ledger, transactions)

    async def _take_in(self, ledger: Ledger) -> None:
        """Bring over each unit whose next record comes from another partition."""
        shared, firsts = self._shared, {each.key: each for each in reversed(self._arriving)}
        sources: dict[int, dict[str, Claim]] = {}
        for key, record in firsts.items():
            if key and (claims := ledger.arrival(record)):
                sources.setdefault(claims[0].partition, {})[key.decode()] = claims[1]
        for number, wanted in sources.items():
            store = shared.stores.setdefault(number, moves.Store(shared.cluster, number))
            brought = await moves.bring(store, shared.room.fresh_engine(), wanted)
            for unit, claim in wanted.items():
                offset = firsts[unit.encode()].offset
                ledger.take_in(unit, offset, claim, brought.get(unit), time.time())
        self._arriving = ()

    async def _commit(self, ledger: Ledger, transactions: Transactions) -> None:
        journal, running = ledger.journal, self._shared.running
        while True:
            if self._fault:
                raise self._fault
            if self._arriving:
                await self._take_in(ledger)
            age_s = self._shared.room.settings.checkpoint_s if running.is_set() else -math.inf
            if not journal.due(time.time() - age_s):
                break
            haste = self.lag > UNITS_A_COMMIT or not running.is_set()
            limit = UNITS_A_COMMIT_IN_HASTE if haste else UNITS_A_COMMIT
            records = journal.commit(time.time() - NEARLY_DUE * age_s, limit)
            if self._unsent:
                await asyncio.wait([self._unsent[-1][0]])
            if self._fault:
                raise self._fault
            await self._write(transactions, records, journal.progress.resume)
            self.saved_at, self._resume = time.time(), journal.progress.resume
        if journal.clean and not self.lag:
            self.saved_at = time.time()
        self._saved.set()

    async def _write(
        self, transactions: Transactions, records: dict[str, list[Keyed]], resume: int
    ) -> None:
        placed = {self.place._replace(topic=name): each for name, each in records.items() if each}
        commit = placed, self._shared.cluster.connection.topic_prefix, {self.place: resume}
        try:
            await transactions.commit(*commit)
        except InvalidProducerIdMapping:  # the broker forgets an id that is idle for a week
            log.info(
                "transactional id expired; renewing", extra={"partition": self.place.partition}
            )
            await self._shared.member.confirm()
            await transactions.renew()
            await transactions.commit(*commit)
