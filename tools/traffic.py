"""Synthetic snapshots for a worker, and what it made of them."""

import asyncio
import random
from collections.abc import AsyncIterator, Iterable

import msgspec
import numpy as np
from aiokafka import AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.structs import RecordMetadata

from monitor.bundle import Bundle
from monitor.kafka.connection import Connection
from monitor.kafka.reading import extents
from monitor.kafka.writing import Keyed
from monitor.messages import NORMAL, Snapshot
from producers.files.recordings import Recording
from producers.simulation.drills import drill, sizes
from tools import clients
from tools.workers import until


def transient(
    bundle: Bundle, unit: str, count: int, rng: random.Random, scenario: str | None = None
) -> list[Snapshot]:
    """A drill, of any scenario unless one is named. It starts in the first third."""
    period_s = bundle.plant.period_s
    values = drill(
        bundle,
        scenario or rng.choice(sorted({NORMAL, *sizes(bundle)})),
        onset_s=period_s * rng.randint(1, max(1, count // 3)),
        duration_s=period_s * count,
        seed=rng.getrandbits(32),
    )[:count]
    recording = Recording(unit, period_s * np.arange(len(values)), values)
    return recording.snapshots(bundle.plant, run=f"{rng.getrandbits(16):04x}", last=False)


def interleave(runs: Iterable[list[Snapshot]]) -> list[Snapshot]:
    """The first snapshot of each, then the second of each, and so on."""
    ranked = [(rank, each) for run in runs for rank, each in enumerate(run)]
    return [each for _, each in sorted(ranked, key=lambda pair: pair[0])]


def keyed(snapshot: Snapshot) -> Keyed:
    return snapshot.unit.encode(), msgspec.json.encode(snapshot)


async def publish(
    producer: AIOKafkaProducer, connection: Connection, records: Iterable[Keyed]
) -> list[RecordMetadata]:
    topic = connection.topic("snapshots")
    receipts = [await producer.send(topic, value, key) for key, value in records]
    return [await receipt for receipt in receipts]


async def records_of(
    connection: Connection, topic: str, committed: bool = True
) -> AsyncIterator[ConsumerRecord]:
    """All that the topic holds now, as another client reads it, one partition after another."""
    ends = await ends_of(connection, topic, committed)
    async with clients.consumer(connection, committed, fetch_max_wait_ms=20) as consumer:
        await asyncio.sleep(0)  # aiokafka cannot stop a consumer whose tasks have not yet run
        for place, end in ends.items():
            consumer.assign([place])
            while end and await consumer.position(place) < end:
                for record in (await consumer.getmany(timeout_ms=20)).get(place, ()):
                    yield record


async def ends_of(
    connection: Connection, topic: str, committed: bool = True
) -> dict[TopicPartition, int]:
    async with connection.cluster(topic) as cluster:
        found = await extents(cluster, cluster.places(topic), past_open=not committed)
    name = connection.topic(topic)
    return {TopicPartition(name, place.partition): each.end for place, each in found.items()}


async def checkpointed_units(connection: Connection) -> set[bytes]:
    """The keys that compaction will keep."""
    alive = {each.key: bool(each.value) async for each in records_of(connection, "checkpoints")}
    return {key for key, kept in alive.items() if kept and key.startswith(b"unit/")}


async def drained(connection: Connection) -> None:
    """Wait until the checkpoints cover every snapshot published so far."""
    ends = await ends_of(connection, "snapshots", committed=False)
    places = list(ends)
    async with clients.admin(connection) as admin:

        async def covered() -> bool:
            group = connection.topic_prefix
            try:
                done = await admin.list_consumer_group_offsets(group, None, places)
            except KafkaError as error:
                if error.retriable:  # a new broker has no group coordinator yet
                    return False
                raise
            return all(p in done and max(0, done[p].offset) >= ends[p] for p in places)

        await until(covered, "the workers to checkpoint every snapshot")
