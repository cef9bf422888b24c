"""Writing records in order, in whole batches, and with one request to each broker at a time."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

from aiokafka.errors import DuplicateSequenceNumber, KafkaConnectionError
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from monitor.kafka.cluster import NOT_AUTHORIZED, Cluster, Place, error_of, is_passing
from monitor.kafka.metadata import Address

BATCH_BYTES = 512 << 10
REPLICATION_TIMEOUT_MS = 8000
COMPRESSED = ("assessments", "checkpoints")

Keyed = tuple[bytes | None, bytes | None]


class Producer(NamedTuple):
    """Who writes. With an id, the broker drops a batch that a retry has sent twice."""

    id: int = -1
    epoch: int = -1
    transactional_id: str | None = None


class Packed(NamedTuple):
    data: bytes
    receipts: list[asyncio.Future[None]]


class Writer:
    """Retries for as long as an error may pass. Any other fails the receipts of that partition."""

    def __init__(self, cluster: Cluster, producer: Producer | None = None) -> None:
        self._cluster, self._producer = cluster, producer or Producer()
        self._queues: dict[Place, deque[Keyed | asyncio.Future[None]]] = {}
        self._packed: dict[Place, Packed] = {}  # sent again as it is, until the broker has it
        self._sending: set[Place] = set()
        self._sequences: Counter[Place] = Counter()
        self._scheduled = False

    def write(self, place: Place, records: Iterable[Keyed]) -> asyncio.Future[None]:
        """The receipt is done once the broker has these records, and all before them."""
        loop = asyncio.get_running_loop()
        receipt = loop.create_future()
        self._queues.setdefault(place, deque()).extend([*records, receipt])
        if not self._scheduled:  # what is written until then shares the requests
            self._scheduled = True
            loop.call_soon(self._dispatch)
        return receipt

    def abandon(self) -> None:
        self._queues.clear()
        self._packed.clear()

    def _dispatch(self) -> None:
        self._scheduled = False
        waiting = (self._queues.keys() | self._packed.keys()) - self._sending
        for leader, places in self._cluster.by_leader(waiting).items():
            for place in places:
                if place not in self._packed:
                    self._packed[place] = self._pack(place)
            self._sending.update(places)
            self._cluster.spawn(self._send(leader, {each: self._packed[each] for each in places}))

    def _pack(self, place: Place) -> Packed:
        producer, queue, receipts, count = self._producer, self._queues[place], [], 0
        codec = DefaultRecordBatch.CODEC_ZSTD if place.topic in COMPRESSED else 0
        transactional, sequence = bool(producer.transactional_id), self._sequences[place]
        batch = DefaultRecordBatchBuilder(
            2, codec, transactional, producer.id, producer.epoch, sequence, BATCH_BYTES
        )
        while queue:
            if not isinstance(item := queue[0], tuple):
                receipts.append(item)
            elif batch.append(count, None, *item, []):
                count += 1
            else:
                break
            queue.popleft()
        if not queue:
            del self._queues[place]
        self._sequences[place] = (sequence + count) % 2**31
        return Packed(bytes(batch.build()), receipts)

    async def _send(self, leader: Address | None, batches: dict[Place, Packed]) -> None:
        cluster, name = self._cluster, self._producer.transactional_id
        topics = cluster.by_topic({place: (each.data,) for place, each in batches.items()})
        try:
            request = ProduceRequest(name, -1, REPLICATION_TIMEOUT_MS, topics)
            answers = cluster.by_place((await cluster.ask(leader, request, "write")).topics)
        except KafkaConnectionError:
            answers = {}
        for place, (code, *_) in answers.items():
            if not (code and is_passing(code)):
                self._settle(place, batches.pop(place), code)
        if batches:
            self._dispatch()
            await cluster.recover()
            self._sending.difference_update(batches)
        self._dispatch()

    def _settle(self, place: Place, batch: Packed, code: int) -> None:
        self._packed.pop(place, None)
        self._sending.remove(place)
        receipts, error = batch.receipts, None
        if code not in (0, DuplicateSequenceNumber.errno):
            error = error_of(code, self._cluster.names[place.topic])
            if code == NOT_AUTHORIZED:
                error = self._cluster.refusal("write to", place.topic)
            receipts += [each for each in self._queues.pop(place, ()) if asyncio.isfuture(each)]
        for receipt in receipts:
            if not receipt.done():
                receipt.set_exception(error) if error else receipt.set_result(None)
