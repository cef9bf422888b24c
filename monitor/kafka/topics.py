"""The topics, and how they are made and checked."""

import asyncio
import logging
from functools import partial

from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.errors import InvalidPartitionsError, KafkaError, TopicAlreadyExistsError
from aiokafka.protocol.admin import (
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DescribeConfigsRequest,
)

from monitor.errors import InputError
from monitor.kafka.cluster import NOT_AUTHORIZED, Cluster, error_of

PARTITIONS = 6
SETUP_TIMEOUT_S = 60
REQUEST_TIMEOUT_MS = 5000
BROKERS_DEFAULT = -1
POLICY = "cleanup.policy"
# Kafka never compacts the segment that it is writing, so small ones keep a restore short.
# Confluent Cloud allows none under 50 MiB.
COMPACTED = {
    POLICY: "compact",
    "segment.bytes": str(50 << 20),
    "delete.retention.ms": str(3_600_000),
}
# These are keyed by unit, so compaction would keep only each unit's last record.
WHOLE = {POLICY: "delete"}
TOPICS = {
    "snapshots": WHOLE,
    "assessments": WHOLE,
    "alerts": WHOLE | {"retention.ms": "-1"},  # few, and what history and a new board go by
    "rejected": WHOLE,
    "checkpoints": COMPACTED,
    "claims": COMPACTED,
    "actions": COMPACTED,
}

log = logging.getLogger(__name__)


async def provide(cluster: Cluster, partitions: int = PARTITIONS, level: bool = False) -> int:
    """Make those of the cluster's topics that are missing, whoever else is making them too.

    They get as many partitions as the snapshots have, and that number is returned. With `level`,
    those that have fewer get more.
    """
    try:
        async with asyncio.timeout(SETUP_TIMEOUT_S):
            while True:
                await cluster.refresh()
                sizes = {topic: len(cluster.topic(topic).leaders) for topic in cluster.names}
                partitions = sizes.get("snapshots") or partitions
                lacking = [t for t, size in sizes.items() if size < (partitions if level else 1)]
                if not lacking:
                    await cluster.insist(partial(_check_policies, cluster))
                    return partitions
                for topic in lacking:
                    await cluster.insist(partial(_make, cluster, topic, partitions))
                await asyncio.sleep(0.05)
    except (KafkaError, TimeoutError) as error:
        cause = f"{cluster.connection.broker}: {str(error) or 'no answer'}"
        raise InputError(cluster.trouble or f"cannot set up the topics at {cause}") from error


async def _make(cluster: Cluster, topic: str, partitions: int) -> None:
    name, exists = cluster.names[topic], bool(cluster.topic(topic).leaders)
    if exists:
        request = CreatePartitionsRequest([(name, (partitions, None))], REQUEST_TIMEOUT_MS, False)
    else:
        new = name, partitions, BROKERS_DEFAULT, (), list(TOPICS[topic].items())
        request = CreateTopicsRequest([new], REQUEST_TIMEOUT_MS, False)
    [(_, code, message)] = (await cluster.ask(cluster.metadata.controller, request)).topic_errors
    if code == NOT_AUTHORIZED:
        raise cluster.refusal(f"give {partitions} partitions to" if exists else "create", topic)
    if code not in (0, TopicAlreadyExistsError.errno, InvalidPartitionsError.errno):
        raise error_of(code, f"{name}: {message}")


async def _check_policies(cluster: Cluster) -> None:
    """A topic that was made beforehand may be set to throw away what is needed."""
    wanted = {name: TOPICS[topic][POLICY] for topic, name in cluster.names.items()}
    request = DescribeConfigsRequest([(ConfigResourceType.TOPIC, n, [POLICY]) for n in wanted])
    for code, message, _, name, entries in (await cluster.ask_anyone(request)).resources:
        if code == NOT_AUTHORIZED:
            log.info("no right to check a topic's cleanup.policy", extra={"topic": name})
        elif code:
            raise error_of(code, f"{name}: {message}")
        elif entries and entries[0][1] != wanted[name]:
            raise InputError(
                f"{name}: expected {POLICY}={wanted[name]}, got {entries[0][1]}, with which Kafka "
                "would delete records that are needed. Set it with kafka-configs"
            )
