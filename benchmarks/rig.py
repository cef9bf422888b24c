"""What the parts share: the recordings, a broker, a scratch folder, and the processes measured."""

import asyncio
import subprocess
import sys
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from benchmarks.fleet import Library
from monitor.bundle import Bundle
from monitor.kafka.connection import Connection
from monitor.kafka.writing import Keyed
from monitor.service.settings import Settings
from tools import clients, traffic
from tools.workers import PATIENCE_S

if TYPE_CHECKING:
    from benchmarks.papers import Papers

ROOT = Path(__file__).parent.parent
POLL_S = 0.05


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Rig:
    bundle: Bundle
    library: Library
    folder: Path
    broker: str
    scale: float = 1  # of the fleets and the long recordings

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def connection(self) -> Connection:
        return Connection(self.broker, f"bench-{uuid.uuid4().hex[:8]}")

    @cached_property
    def papers(self) -> "Papers":
        from benchmarks.papers import fit  # only the plain build needs the train extra

        return fit(self.library)


@dataclass(frozen=True)
class Topics:
    """Both ends of a contender: what goes in, and the count of what comes out."""

    connection: Connection
    producer: AIOKafkaProducer
    consumer: AIOKafkaConsumer

    def places(self, topic: str) -> list[TopicPartition]:
        name = self.connection.topic(topic)
        return [TopicPartition(name, number) for number in range(Settings.partitions)]

    async def count(self, topic: str) -> int:
        return sum((await self.consumer.end_offsets(self.places(topic))).values())

    async def put_through(
        self, records: Sequence[Keyed], processes: Sequence[subprocess.Popen]
    ) -> None:
        """Publish at full speed, and return once there are as many new assessments."""
        expected = await self.count("assessments") + len(records)
        await traffic.publish(self.producer, self.connection, records)
        async with asyncio.timeout(PATIENCE_S):
            while await self.count("assessments") < expected:
                if ended := [each.args for each in processes if each.poll() is not None]:
                    raise ChildProcessError(f"{ended[0]!r} exited before it had answered")
                await asyncio.sleep(POLL_S)


@asynccontextmanager
async def open_topics(connection: Connection) -> AsyncIterator[Topics]:
    await connection.create_topics()
    async with clients.producer(connection) as producer, clients.consumer(connection) as consumer:
        yield Topics(connection, producer, consumer)


@contextmanager
def child(module: str, *arguments: object) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_s(*processes: subprocess.Popen) -> float:
    """User and system time, of all threads."""
    times = [psutil.Process(each.pid).cpu_times() for each in processes]
    return sum(each.user + each.system for each in times)


def memory_mb(process: subprocess.Popen) -> float:
    return psutil.Process(process.pid).memory_info().rss / 1e6
