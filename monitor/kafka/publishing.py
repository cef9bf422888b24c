"""The one way in which every source puts its snapshots on Kafka."""

import asyncio
from collections import deque
from contextlib import AsyncExitStack
from functools import lru_cache
from typing import Self

import msgspec
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2

from monitor.errors import InputError
from monitor.kafka import topics
from monitor.kafka.cluster import Place
from monitor.kafka.connection import Connection
from monitor.kafka.transactions import idempotent
from monitor.kafka.writing import Writer
from monitor.messages import Snapshot

PATIENCE_S = 30
IN_FLIGHT = 20_000  # snapshots that may await the broker's answer


class Publisher:
    """Each snapshot arrives once and in its unit's order, or InputError says how many did.

    It is spent after that error. Leaving the block waits for what is still on its way.
    """

    def __init__(self, connection: Connection, patience_s: float = PATIENCE_S) -> None:
        self._connection, self._patience_s = connection, patience_s
        self._pending: deque[tuple[float, asyncio.Future[None]]] = deque()  # with their deadlines
        self._confirmed = self._size = 0

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._cluster = await stack.enter_async_context(self._connection.cluster("snapshots"))
            self._size = await topics.provide(self._cluster)
            try:
                async with asyncio.timeout(self._patience_s):
                    self._writer = Writer(self._cluster, await idempotent(self._cluster))
            except (KafkaError, TimeoutError) as error:
                cause = f"Kafka at {self._connection.broker} does not let this client write"
                raise InputError(f"{cause}: {str(error) or 'no answer'}") from error
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        async with self._stack:
            try:
                if not failure:
                    await self.flush()
            finally:
                self._count()
                for _deadline, receipt in self._pending:
                    receipt.cancel()  # which also marks its error as seen
                self._pending.clear()

    @property
    def sent(self) -> int:
        """How many snapshots, from the first on, the broker has confirmed."""
        self._count()
        return self._confirmed

    async def send(self, snapshot: Snapshot) -> None:
        if (size := len(self._cluster.topic("snapshots").leaders)) > self._size:
            await self.flush()  # a unit's records on its new partition must be the later ones
            self._size = size
        key = snapshot.unit.encode()
        place = Place("snapshots", partition_of(key, self._size))
        receipt = self._writer.write(place, [(key, msgspec.json.encode(snapshot))])
        self._pending.append((asyncio.get_running_loop().time() + self._patience_s, receipt))
        await self._settle(IN_FLIGHT)
        if (self._confirmed + len(self._pending)) % 256 == 0:
            await asyncio.sleep(0)  # at full speed nothing else lets the writer run

    async def flush(self) -> None:
        await self._settle(0)

    def _count(self) -> None:
        while self._pending and self._pending[0][1].done() and not self._pending[0][1].exception():
            self._pending.popleft()
            self._confirmed += 1

    async def _settle(self, keep: int) -> None:
        self._count()
        while self._pending:
            deadline, receipt = self._pending[0]
            left_s = deadline - asyncio.get_running_loop().time()
            if len(self._pending) <= keep and left_s > 0 and not receipt.done():
                return
            await asyncio.wait([receipt], timeout=max(left_s, 1))
            cause = (
                receipt.exception() if receipt.done() else f"no answer in {self._patience_s:g} s"
            )
            if cause:
                raise InputError(
                    f"Kafka at {self._connection.broker} confirmed only the first "
                    f"{self.sent:,} snapshots: {cause}"
                )
            self._count()


@lru_cache(maxsize=1 << 17)
def partition_of(key: bytes, partitions: int) -> int:
    """As Java clients choose it."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions
