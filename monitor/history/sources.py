"""Where past records come from: Kafka, or the demo's memory."""

import asyncio
import math
from bisect import bisect_left
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

import msgspec

from monitor.kafka.batches import Record
from monitor.kafka.cluster import Cluster, Place
from monitor.kafka.reading import offset_at, read
from monitor.messages import Assessment, Snapshot

MEMORY_BYTES = 64 << 20  # of each topic
BATCH = 1000
PATIENCE_S = 30

Batches = AsyncGenerator[Sequence[Record], None]
T = TypeVar("T")


class Source(Protocol):
    def places(self, topic: str) -> list[Place]: ...

    def read(self, place: Place, since: float = 0, until: float = math.inf) -> Batches:
        """What was written between two moments of the wall clock, in order."""


def decoded(record: Record, kind: type[T]) -> T | None:
    """Any client may have written to a topic."""
    try:
        return msgspec.json.decode(record.value or b"", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def written_at(record: Record) -> float:
    return record.timestamp / 1000


@asynccontextmanager
async def while_reachable(trouble: Callable[[], str | None]) -> AsyncIterator[None]:
    """Reading retries for ever. This gives up once there has been trouble for PATIENCE_S."""

    async def watch(deadline: asyncio.Timeout) -> None:
        while not deadline.expired():
            if not trouble():
                deadline.reschedule(asyncio.get_running_loop().time() + PATIENCE_S)
            await asyncio.sleep(1)

    try:
        async with asyncio.timeout(PATIENCE_S) as deadline:
            watcher = asyncio.create_task(watch(deadline))
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError as error:
        raise ConnectionError(trouble() or "Kafka does not answer") from error


class Topics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def places(self, topic: str) -> list[Place]:
        return self._cluster.places(topic)

    async def read(self, place: Place, since: float = 0, until: float = math.inf) -> Batches:
        start = await offset_at(self._cluster, place, since) if since > 0 else 0
        end = await offset_at(self._cluster, place, until) if until < math.inf else None
        async for records in read(self._cluster, place, start, end):
            yield records


@dataclass(slots=True)
class Kept:
    timestamp: int
    key: bytes | None
    value: bytes | None
    offset: int = 0


class Memory:
    """Topics of one partition, whose oldest records give way."""

    def __init__(self) -> None:
        self._records: dict[str, list[Kept]] = {"snapshots": [], "assessments": []}
        self._bytes = dict.fromkeys(self._records, 0)

    def keep(self, topic: str, messages: Iterable[Snapshot | Assessment], at: float) -> None:
        records = self._records[topic]
        for each in messages:
            value = msgspec.json.encode(each)
            records.append(Kept(int(1000 * at), each.unit.encode(), value))
            self._bytes[topic] += len(value)
        if self._bytes[topic] > MEMORY_BYTES:
            del records[: len(records) // 8 + 1]
            self._bytes[topic] = sum(len(each.value or b"") for each in records)

    def places(self, topic: str) -> list[Place]:
        return [Place(topic, 0)]

    async def read(self, place: Place, since: float = 0, until: float = math.inf) -> Batches:
        records = self._records[place.topic]
        start, end = (bisect_left(records, each, key=written_at) for each in (since, until))
        records = records[start:end]
        for first in range(0, len(records), BATCH):
            yield records[first : first + BATCH]
            await asyncio.sleep(0)
