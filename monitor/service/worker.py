"""A worker's partitions: who gets which records, and whether the work is going on."""

import asyncio
import faulthandler
import logging
import time

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from monitor.errors import InputError
from monitor.service.partition import Mark, Partition, Shared

MAX_QUEUED_BYTES = 8 << 20
TICK_S = 1
PROBE_TIMEOUT_S = 5
FLUSH_TIMEOUT_S = 10

log = logging.getLogger(__name__)


class Stalled(Exception):
    """The broker answers, and yet the work does not advance."""


class Worker:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._metrics = shared, shared.metrics
        self._partitions: dict[int, Partition] = {}
        self._generation = 0
        self._stopping = False
        self._outage: str | None = None
        self._listening_since = self._answered_at = self._running_at = time.time()
        self._metrics.ready.set_function(lambda: not self.obstacle())
        self._metrics.broker_up.set_function(lambda: not self._outage)

    def obstacle(self) -> str | None:
        """Why the worker cannot work now."""
        if self._stopping:
            return "stopping"
        if self._outage:
            return self._outage
        if not self._shared.running.is_set():
            return "waiting for partitions"
        closed = sorted(number for number, each in self._partitions.items() if not each.ledger)
        return f"restoring partitions {closed}" if closed else None

    def offer(self, number: int, records: list[ConsumerRecord]) -> None:
        if partition := self._partitions.get(number):
            partition.offer(records)

    async def room(self) -> None:
        while sum(each.inbox.bytes for each in self._partitions.values()) > MAX_QUEUED_BYTES:
            self._shared.taken.clear()
            await self._shared.taken.wait()

    async def pause(self) -> None:
        """Stop assessing and commit everything, so that the next owner repeats nothing."""
        self._shared.running.clear()
        try:
            async with asyncio.timeout(FLUSH_TIMEOUT_S):
                await asyncio.gather(*(each.flush() for each in self._partitions.values()))
        except TimeoutError:
            log.warning("no final checkpoint; the next owner will redo the latest snapshots")

    async def assign(self, numbers: set[int], generation: int) -> None:
        # If a generation went by without us, another worker has had our partitions meanwhile.
        kept = numbers if generation - self._generation in (0, 1) else set()
        self._generation = generation
        await self._drop(self._partitions.keys() - kept)
        if self._stopping:
            return
        for number in numbers - self._partitions.keys():
            self._partitions[number] = Partition(number, self._shared)
        self._shared.running.set()
        self._metrics.rebalances.inc()
        log.info("partitions assigned", extra={"partitions": sorted(numbers)})

    async def stop(self) -> None:
        self._stopping = True
        await self.pause()
        await self._drop(set(self._partitions))

    async def _drop(self, numbers: set[int]) -> None:
        tasks = [self._partitions.pop(number).task for number in numbers]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._shared.taken.set()
        self._report()

    async def watch(self) -> None:
        """Ask the broker each second where the partitions end. Raises Stalled."""
        patience_s = self._shared.settings.checkpoint_s + self._shared.settings.stall_s
        try:
            async with self._shared.connection.consumer(committed=False) as probe:
                while True:
                    # Should the event loop itself hang, this prints where, and exits.
                    faulthandler.dump_traceback_later(patience_s + 60, exit=True)
                    await self._probe(probe)
                    self._report()
                    self._check_progress(patience_s)
                    await asyncio.sleep(TICK_S)
        finally:
            faulthandler.cancel_dump_traceback_later()

    async def _probe(self, probe: AIOKafkaConsumer) -> None:
        topic, asked_at = self._shared.connection.topic("snapshots"), time.time()
        places = [TopicPartition(topic, number) for number in self._partitions or [0]]
        try:
            async with asyncio.timeout(PROBE_TIMEOUT_S):
                ends = await probe.end_offsets(places)
        except (KafkaError, TimeoutError):
            await self._note_outage()
            return
        self._note_answer()
        if self._shared.running.is_set():
            self._running_at = asked_at
            for place, end in ends.items():
                if partition := self._partitions.get(place.partition):
                    partition.tick(Mark(asked_at, end), self._listening_since)

    async def _note_outage(self) -> None:
        connection = self._shared.connection
        self._outage = self._outage or f"Kafka at {connection.broker} does not answer in time"
        try:
            await connection.create_topics(self._shared.settings.partitions)
        except InputError as error:
            self._outage = str(error)
        log.error("broker lost; retrying", extra={"cause": self._outage})

    def _note_answer(self) -> None:
        now = time.time()
        if self._outage:
            log.info("broker is back")
        # Nobody could publish in an outage, and a paused worker heard nothing: silence and stalls
        # both count from here.
        if self._outage or not 0 <= now - self._answered_at <= TICK_S + PROBE_TIMEOUT_S:
            self._listening_since = now
        self._outage, self._answered_at = None, now

    def _report(self) -> None:
        self._metrics.lag.clear()
        self._metrics.checkpointed.clear()
        for number, each in self._partitions.items():
            self._metrics.lag.labels(number).set(each.lag)
            self._metrics.checkpointed.labels(number).set(each.saved_at)

    def _check_progress(self, patience_s: float) -> None:
        latest = {
            f"partition {n} has saved nothing": p.saved_at for n, p in self._partitions.items()
        }
        latest["the group has assigned nothing"] = self._running_at
        for fault, moment in latest.items():
            if not self._outage and time.time() - max(moment, self._listening_since) > patience_s:
                raise Stalled(f"{fault} for {patience_s:g} s, though the broker answers")
