"""A worker's partitions: fetching and assessing their records, and whether the work goes on."""

import asyncio
import faulthandler
import itertools
import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress

from monitor.errors import InputError
from monitor.kafka import topics
from monitor.kafka.cluster import Cluster
from monitor.kafka.group import Member
from monitor.kafka.reading import WAIT_S, Fetched, Fetcher
from monitor.kafka.writing import Writer
from monitor.service.partition import Partition, Shared
from monitor.service.room import Room

BATCH = 1000  # records that are assessed together
# A fetch, an engine call and a send cost as much as twenty snapshots, so live ones share them.
# This is the least time between two fetches, and the most that it delays a snapshot.
PACE_S = 0.035
BREATH_S = 0.002  # between the batches of a backlog, for commits and heartbeats
TICK_S = 1
STORES_S = 120  # how long other partitions' checkpoints are kept, for units that move from there
FLUSH_TIMEOUT_S = 10

log = logging.getLogger(__name__)


class Stalled(Exception):
    """The broker answers, and yet the work does not advance."""


class Worker:
    def __init__(self, cluster: Cluster, room: Room) -> None:
        group = cluster.connection.topic_prefix
        self.member = Member(cluster, "snapshots", group, room.settings.session_s)
        self._shared = Shared(cluster, self.member, room, Writer(cluster))
        self._room, self._metrics, self._fetcher = room, room.metrics, Fetcher(cluster)
        self._partitions: dict[int, Partition] = {}
        self._stopping = False
        self._outage: str | None = None
        self._back_at = self._running_at = time.time()
        self._fetch_at = 0.0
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

    async def fetch(self) -> list[Fetched]:
        await asyncio.sleep(self._fetch_at - time.monotonic())
        await self._shared.running.wait()
        offsets = {each.place: each.offset for each in self._partitions.values()}
        wanted = {place: offset for place, offset in offsets.items() if offset is not None}
        fetched = await self._fetcher.fetch(wanted, WAIT_S if wanted == offsets else 2 * PACE_S)
        behind = any(each.next < each.end for each in fetched)
        self._fetch_at = time.monotonic() + (0 if behind else PACE_S)
        return fetched

    async def take(self, fetched: list[Fetched]) -> None:
        for number, batch in enumerate(_batches(fetched)):
            if number:
                await asyncio.sleep(BREATH_S)
            if self._shared.running.is_set():
                self._apply(batch)

    def _apply(self, batch: list[Fetched]) -> None:
        owned = ((self._partitions.get(each.place.partition), each) for each in batch)
        parts = [(p, each, p.admit(each)) for p, each in owned if p and p.accepts(each)]
        try:
            self._room.apply([(p.ledger, r) for p, _, r in parts if p.ledger and r], time.time())
        except Exception as error:  # not one unit's: the engine sets those aside
            for partition, *_ in parts:
                partition.fail(error)
            return
        for partition, each, _ in parts:
            partition.applied(each)

    async def pause(self) -> None:
        """Stop assessing and commit everything, so that the next owner repeats nothing."""
        self._shared.running.clear()
        try:
            async with asyncio.timeout(FLUSH_TIMEOUT_S):
                await asyncio.gather(*(each.flush() for each in self._partitions.values()))
        except TimeoutError:
            log.warning("no final checkpoint; the next owner will redo the latest snapshots")

    async def assign(self, numbers: set[int], unbroken: bool) -> None:
        await self._drop(self._partitions.keys() - (numbers if unbroken else set()))
        if self._stopping:
            return
        for number in numbers - self._partitions.keys():
            self._partitions[number] = Partition(number, self._shared)
        self._shared.running.set()
        self._metrics.rebalances.inc()
        self._report()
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

    async def watch(self) -> None:
        """What is done by the clock. Raises Stalled."""
        patience_s = self._room.settings.checkpoint_s + self._room.settings.stall_s
        try:
            for tick in itertools.count():
                if tick % 10 == 0:  # should the event loop hang, this prints where, and exits
                    faulthandler.dump_traceback_later(patience_s + 60, exit=True)
                if tick % (STORES_S // TICK_S) == 0:
                    self._shared.stores.clear()
                for each in self._partitions.values():
                    each.tick()
                await self._check_cluster()
                if self._shared.running.is_set():
                    self._running_at = time.time()
                self._report()
                self._check_progress(patience_s)
                asleep_at = time.time()
                await asyncio.sleep(TICK_S)
                if not 0 < time.time() - asleep_at < 30:  # it was paused, or the clock was set
                    self._back_at = time.time()
        finally:
            faulthandler.cancel_dump_traceback_later()

    async def _check_cluster(self) -> None:
        cluster = self._shared.cluster
        if not cluster.trouble and not all(map(cluster.places, cluster.names)):
            with suppress(InputError):  # it shows below, or in the partitions' failures
                await topics.provide(cluster, self._room.settings.partitions, level=True)
        deaf = sorted(number for number, each in self._partitions.items() if each.unreachable)
        outage = cluster.trouble
        if deaf and not outage:
            outage = f"Kafka at {cluster.connection.broker} does not answer for partitions {deaf}"
        if outage:
            log.error("broker lost; retrying", extra={"cause": outage})
            self._back_at = time.time()
        elif self._outage:
            log.info("broker is back")
        self._outage = outage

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
            if time.time() - max(moment, self._back_at) > patience_s:
                raise Stalled(f"{fault} for {patience_s:g} s, though the broker answers")


def _batches(fetched: list[Fetched]) -> Iterator[list[Fetched]]:
    """Each has a share of every partition's records, so that many units go side by side."""
    count = max(1, math.ceil(sum(len(each.records) for each in fetched) / BATCH))
    cut = [each.cut(count) for each in fetched]
    for turn in range(count):
        yield [pieces[turn] for pieces in cut if turn < len(pieces)]
