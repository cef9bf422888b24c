"""The records that Faust has fetched for a partition, joined into batches while they wait."""

import asyncio
from collections import deque
from typing import NamedTuple

from aiokafka import ConsumerRecord

BATCH = 1000


class Batch(NamedTuple):
    start: int
    records: list[ConsumerRecord]


class Inbox:
    def __init__(self, taken: asyncio.Event) -> None:
        """`taken` is set whenever the inbox shrinks."""
        self.bytes = 0
        self._batches: deque[Batch] = deque()
        self._arrived, self._taken = asyncio.Event(), taken

    def __len__(self) -> int:
        return len(self._batches)

    def put(self, records: list[ConsumerRecord]) -> None:
        self.bytes += _weight(records)
        last = self._batches[-1].records if self._batches else []
        if last and len(last) + len(records) <= BATCH and last[-1].offset + 1 == records[0].offset:
            last += records
        else:
            self._batches.append(Batch(records[0].offset, records))
        self._arrived.set()

    def skip_to(self, offset: int) -> None:
        """An empty batch, which leaves its taker to fetch whatever comes before it."""
        self._batches.append(Batch(offset, []))
        self._arrived.set()

    async def take(self) -> Batch:
        while not self._batches:
            self._arrived.clear()
            await self._arrived.wait()
        batch = self._batches.popleft()
        self.bytes -= _weight(batch.records)
        self._taken.set()
        return batch

    def clear(self) -> None:
        self.bytes = 0
        self._batches.clear()
        self._taken.set()


def _weight(records: list[ConsumerRecord]) -> int:
    """Roughly the memory that they take."""
    return sum(300 + each.serialized_key_size + each.serialized_value_size for each in records)
