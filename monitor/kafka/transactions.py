"""Writing to several partitions, and moving a group's offset, all or not at all."""

import asyncio
from collections.abc import Mapping
from typing import Any, Self

from aiokafka.client import CoordinationType
from aiokafka.protocol import transaction as requests

from monitor.kafka.cluster import Cluster, Place, error_codes, error_of
from monitor.kafka.writing import Keyed, Producer, Writer

TIMEOUT_MS = 60_000  # after which the broker rolls back a transaction that was left open


class Transactions:
    """Entering fences the id's former user, and rolls back what that one left open.

    After any error it is spent. To `renew` it would fence whoever has the id by then.
    """

    def __init__(self, cluster: Cluster, transactional_id: str) -> None:
        self._cluster, self._id = cluster, transactional_id

    async def __aenter__(self) -> Self:
        await self.renew()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.abandon()

    async def renew(self) -> None:
        granted = await self._ask(requests.InitProducerIdRequest(self._id, TIMEOUT_MS))
        self._producer = granted.producer_id, granted.producer_epoch
        self._writer = Writer(self._cluster, Producer(*self._producer, self._id))

    async def commit(
        self, records: Mapping[Place, list[Keyed]], group: str, offsets: Mapping[Place, int]
    ) -> None:
        cluster, us = self._cluster, (self._id, *self._producer)
        parts = cluster.by_topic(dict.fromkeys(records, ()))
        topics = [(name, [number for (number,) in numbers]) for name, numbers in parts]
        await self._ask(requests.AddPartitionsToTxnRequest(*us, topics))
        await asyncio.gather(*(self._writer.write(*each) for each in records.items()))
        await self._ask(requests.AddOffsetsToTxnRequest(*us, group))
        parts = cluster.by_topic({place: (offset, "") for place, offset in offsets.items()})
        await self._ask(
            requests.TxnOffsetCommitRequest(self._id, group, *self._producer, parts), group
        )
        await self._ask(requests.EndTxnRequest(*us, True))

    async def _ask(self, request: Any, group: str | None = None) -> Any:
        """Of the group's coordinator if one is named, and else of the transactions'."""
        kind = CoordinationType.GROUP if group else CoordinationType.TRANSACTION
        response = await self._cluster.ask_coordinator(kind, group or self._id, request)
        return _checked(response, group or self._id)


async def idempotent(cluster: Cluster) -> Producer:
    """A producer whose retries repeat nothing."""

    async def attempt() -> Producer:
        granted = await cluster.ask_anyone(requests.InitProducerIdRequest(None, TIMEOUT_MS))
        return Producer(_checked(granted, "a producer id").producer_id, granted.producer_epoch)

    return await cluster.insist(attempt)


def _checked(response: Any, subject: str) -> Any:
    if codes := error_codes(response):
        raise error_of(codes[0], subject)
    return response
