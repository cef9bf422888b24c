"""The topics, and how they are made."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.errors import InvalidPartitionsError, TopicAlreadyExistsError, for_code

# Kafka never compacts the segment that it is writing, so small ones keep a restore short.
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(16 << 20),
    "delete.retention.ms": str(3_600_000),
}
TOPICS: dict[str, dict[str, str]] = {
    "snapshots": {},
    "assessments": {},
    "alerts": {},
    "rejected": {},
    "checkpoints": COMPACTED,
    "actions": COMPACTED,
}


async def provide(
    admin: AIOKafkaAdminClient, full_name: Callable[[str], str], partitions: int
) -> int:
    """Return once the broker shows them all at one size, whoever else is creating them too."""
    wanted = {full_name(name): settings for name, settings in TOPICS.items()}
    while True:
        sizes = await _sizes(admin)
        partitions = sizes.get(full_name("snapshots")) or partitions
        lacking = [name for name in wanted if sizes.get(name, 0) < partitions]
        if not lacking:
            return partitions
        for name in lacking:
            with suppress(TopicAlreadyExistsError, InvalidPartitionsError):
                if name in sizes:
                    await admin.create_partitions({name: NewPartitions(partitions)})
                else:
                    await _create(admin, name, partitions, wanted[name])
        await asyncio.sleep(0.1)


async def _sizes(admin: AIOKafkaAdminClient) -> dict[str, int]:
    # Asking for a topic by name would make some brokers create it, with their own settings.
    return {each["topic"]: len(each["partitions"]) for each in await admin.describe_topics()}


async def _create(
    admin: AIOKafkaAdminClient, name: str, partitions: int, settings: dict[str, str]
) -> None:
    replicas = min(3, len((await admin.describe_cluster())["brokers"]))
    topic = NewTopic(name, partitions, replicas, topic_configs=settings)
    [(_, code, message)] = (await admin.create_topics([topic])).topic_errors
    if code:
        raise for_code(code)(f"{name}: {message}")
