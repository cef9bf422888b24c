"""Everything that one partition writes, to the same partition number of the output topics."""

import asyncio
from collections.abc import Iterable
from typing import Self

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.producer.message_accumulator import BatchBuilder

from monitor.kafka.connection import Connection
from monitor.service.journal import Commit
from monitor.service.records import Keyed

_closing: set[asyncio.Task[None]] = set()


class Outlet:
    """Opening one fences the partition's former owner, and rolls back its open transaction."""

    def __init__(self, connection: Connection, number: int) -> None:
        self._connection, self._number = connection, number
        # A repeated assessment is identical and harmless, so these need not wait for a commit.
        self._plain = connection.producer()
        self._fenced = connection.producer(transactional_id=f"{connection.topic_prefix}-{number}")

    async def __aenter__(self) -> Self:
        try:
            await self._fenced.start()
            await self._plain.start()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        # stop() waits for unsent records, which in an outage takes as long as the outage.
        tasks = {asyncio.create_task(each.stop()) for each in (self._plain, self._fenced)}
        _closing.update(tasks)
        for task in tasks:
            task.add_done_callback(_closing.discard)
        await asyncio.wait(tasks, timeout=1)

    async def publish(self, assessments: Iterable[Keyed]) -> None:
        await self._deliver(self._plain, "assessments", assessments)

    async def commit(self, commit: Commit) -> None:
        snapshots = TopicPartition(self._connection.topic("snapshots"), self._number)
        await self._fenced.begin_transaction()
        async with asyncio.TaskGroup() as tasks:
            for topic, records in commit.topics.items():
                tasks.create_task(self._deliver(self._fenced, topic, records))
            tasks.create_task(
                self._fenced.send_offsets_to_transaction(
                    {snapshots: commit.resume}, self._connection.topic_prefix
                )
            )
        await self._fenced.commit_transaction()

    async def _deliver(
        self, producer: AIOKafkaProducer, name: str, records: Iterable[Keyed]
    ) -> None:
        """Return once the broker has them all. Whole batches cost far less than a send each."""
        batches: list[BatchBuilder] = []
        for key, value in records:
            while not (batches and batches[-1].append(timestamp=None, key=key, value=value)):
                batches.append(producer.create_batch())
        # One at a time, so that no later record can overtake one that failed.
        for batch in batches:
            topic = self._connection.topic(name)
            await (await producer.send_batch(batch, topic, partition=self._number))
