"""How a unit keeps its alarms and what it has learnt when its records move to another partition.

That happens when partitions are added, or when a producer with another partitioner takes over.

1. Each partition commits a claim for every unit that it takes in.
2. A partition that meets a later record of a unit which another has claimed reads that one's
   checkpoint of it. It applies the unit's remaining records there, and publishes nothing of them.
   The engine is deterministic, so this gives the state that the other will reach.
3. It commits a newer claim, and goes on from that state.
4. The other publishes the results of its own records, and then gives the unit up.

Neither waits for the other, and they may belong to different workers.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.kafka.batches import Record
from monitor.kafka.cluster import Cluster, Place
from monitor.kafka.decoding import Decoder, Unusable
from monitor.kafka.reading import extents, read
from monitor.messages import Snapshot
from monitor.service.records import PROGRESS_KEY, UNIT_KEY, Checkpoint, Claim, Progress, unpack


class Store:
    """The latest record for each key in one partition of the checkpoint topic."""

    def __init__(self, cluster: Cluster, number: int) -> None:
        self.cluster, self.number = cluster, number
        self._records: dict[bytes, bytes] = {}
        self._offset, self._reading = 0, asyncio.Lock()

    async def read(self) -> dict[bytes, bytes]:
        """It waits for an open transaction to end."""
        place = Place("checkpoints", self.number)
        async with self._reading:
            end = (await extents(self.cluster, [place], past_open=True))[place].end
            async for records in read(self.cluster, place, self._offset, end):
                for record in records:
                    self._records.pop(record.key or b"", None)
                    if record.key and record.value is not None:
                        self._records[record.key] = record.value
            self._offset = end
        return self._records


async def bring(store: Store, engine: Engine, claims: Mapping[str, Claim]) -> dict[str, Checkpoint]:
    """The units of the store's partition, as they were when these new claims to them begin."""
    stored, brought = await store.read(), {}
    for unit in claims:
        with suppress(KeyError, msgspec.DecodeError, InputError):  # it then starts afresh
            checkpoint = unpack(stored[UNIT_KEY + unit.encode()], Checkpoint)
            if checkpoint.state:
                engine.restore(unit, checkpoint.state)
                brought[unit.encode()] = checkpoint
    if not brought:
        return {}

    def remaining(records: list[Record]) -> Iterator[Snapshot]:
        for record in records:
            if record.key in brought and record.offset > brought[record.key].offset:
                with suppress(Unusable):
                    snapshot = decode(record.key, record.value)
                    if (record.timestamp, store.number) < claims[snapshot.unit].rank:
                        yield snapshot

    decode, start = Decoder(engine.plant), unpack(stored[PROGRESS_KEY], Progress).resume
    async for records in read(store.cluster, Place("snapshots", store.number), start):
        engine.assess(list(remaining(records)))
    named = {key.decode(): checkpoint for key, checkpoint in brought.items()}
    return {unit: replace(each, state=engine.save(unit)) for unit, each in named.items()}
