"""aiokafka's own clients, which stand for other people's programs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from monitor.kafka.connection import Connection


def producer(connection: Connection, **settings: Any) -> AIOKafkaProducer:
    defaults = {"enable_idempotence": True, "max_batch_size": 512 << 10}
    return AIOKafkaProducer(**_arguments(connection) | defaults | settings)


def consumer(connection: Connection, committed: bool = True, **settings: Any) -> AIOKafkaConsumer:
    isolation = "read_committed" if committed else "read_uncommitted"
    defaults = {"isolation_level": isolation, "auto_offset_reset": "earliest"}
    return AIOKafkaConsumer(**_arguments(connection) | defaults | settings)


@asynccontextmanager
async def admin(connection: Connection) -> AsyncIterator[AIOKafkaAdminClient]:
    client = AIOKafkaAdminClient(**_arguments(connection))
    try:
        await client.start()
        yield client
    finally:
        await client.close()


def _arguments(connection: Connection) -> dict[str, Any]:
    return {"bootstrap_servers": connection.servers, **connection.security}
