"""Reading partitions from offsets that the caller keeps. Only committed records are seen."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncGenerator, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from aiokafka.errors import KafkaError, OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest, OffsetResetStrategy

from monitor.kafka.batches import Record, committed
from monitor.kafka.cluster import NOT_AUTHORIZED, Cluster, Lane, Place, error_of, is_passing
from monitor.kafka.metadata import Address

PARTITION_BYTES = 1 << 20
FETCH_BYTES = 4 << 20
WAIT_S = 0.5  # a broker holds a fetch this long for a record to come
GATHER_S = 0.003  # for the other brokers' answers, so that they make one batch

log = logging.getLogger(__name__)


class Extent(NamedTuple):
    start: int
    end: int


class Fetched(NamedTuple):
    place: Place
    start: int  # the offset that was asked for
    records: list[Record]
    next: int  # less than `start` if the partition has become shorter
    end: int  # it lies before any open transaction
    asked_at: float  # on the wall clock; the partition had nothing past `end` then
    expired: int = 0  # offsets from `start` on that the broker has deleted

    def cut(self, count: int) -> list["Fetched"]:
        """The same, as up to this many answers in a row."""
        size = math.ceil(len(self.records) / count)
        if size == len(self.records):
            return [self]
        pieces = [self.records[at : at + size] for at in range(0, len(self.records), size)]
        bounds = pairwise([self.start, *(piece[0].offset for piece in pieces[1:]), self.next])
        return [
            self._replace(start=start, records=piece, next=stop)
            for piece, (start, stop) in zip(pieces, bounds, strict=True)
        ]


async def extents(
    cluster: Cluster, places: Iterable[Place], past_open: bool = False
) -> dict[Place, Extent]:
    """Where each begins, and where it ends: before any open transaction, or `past_open` ones."""
    places = list(places)
    starts = await _offsets(cluster, places, OffsetResetStrategy.EARLIEST, past_open)
    ends = await _offsets(cluster, places, OffsetResetStrategy.LATEST, past_open)
    return {place: Extent(starts[place], ends[place]) for place in places}


async def offset_at(cluster: Cluster, place: Place, seconds: float) -> int:
    """The first record from that moment of the wall clock on, or else the partition's end."""
    end = (await extents(cluster, [place]))[place].end
    offset = (await _offsets(cluster, [place], max(0, int(seconds * 1000))))[place]
    return end if offset < 0 else offset


async def _offsets(
    cluster: Cluster, places: list[Place], moment: int, past_open: bool = False
) -> dict[Place, int]:
    async def attempt() -> dict[Place, int]:
        found = {}
        for leader, led in cluster.by_leader(places).items():
            topics = cluster.by_topic(dict.fromkeys(led, (moment,)))
            response = await cluster.ask(leader, OffsetRequest(-1, not past_open, topics))
            for place, (code, _, offset) in cluster.by_place(response.topics).items():
                if code:
                    raise error_of(code, place)
                found[place] = offset
        return found

    return await cluster.insist(attempt)


async def read(
    cluster: Cluster, place: Place, start: int = 0, end: int | None = None
) -> AsyncGenerator[list[Record], None]:
    """One partition's records from offset `start` to before `end`, or else its present end."""
    if end is None:
        end = (await extents(cluster, [place]))[place].end
    while start < end:
        [leader] = cluster.by_leader([place])
        for each in await _fetch(cluster, leader, {place: start}, 0.02, "read"):
            if each.next < start:
                return
            if records := [record for record in each.records if record.offset < end]:
                yield records
            start = each.next


class Fetcher:
    """Follows many partitions, with one request out to each broker, so none delays another."""

    def __init__(self, cluster: Cluster, lane: Lane = "fetch") -> None:
        self._cluster, self._lane = cluster, lane
        self._asked: dict[Address | None, asyncio.Task[list[Fetched]]] = {}

    async def fetch(self, offsets: Mapping[Place, int], wait_s: float = WAIT_S) -> list[Fetched]:
        """What has come from these offsets on. In an outage it is nothing, after about a second."""
        for leader, places in self._cluster.by_leader(offsets).items():
            if leader not in self._asked:
                wanted = {place: offsets[place] for place in places}
                fetching = _fetch(self._cluster, leader, wanted, wait_s, self._lane)
                self._asked[leader] = self._cluster.spawn(fetching)
        if not self._asked:
            await asyncio.sleep(wait_s)
            return []
        tasks = list(self._asked.values())
        await asyncio.wait(tasks, timeout=wait_s + WAIT_S, return_when=asyncio.FIRST_COMPLETED)
        if len(tasks) > 1:
            await asyncio.wait(tasks, timeout=GATHER_S)
        answered = [leader for leader, task in self._asked.items() if task.done()]
        fetched = {
            each.place: each
            for task in map(self._asked.pop, answered)
            if not task.cancelled()  # as when the cluster is closed
            for each in task.result()
            if offsets.get(each.place) == each.start
        }
        return list(fetched.values())


async def _fetch(
    cluster: Cluster, leader: Address | None, offsets: dict[Place, int], wait_s: float, lane: Lane
) -> list[Fetched]:
    """The partitions that this broker answers for. Only a lack of rights raises."""
    asked_at, fetched = time.time(), []
    parts = [(place, (offset, PARTITION_BYTES)) for place, offset in offsets.items()]
    turn = int(asked_at * 1000) % len(parts)  # the last ones get nothing when the answer is full
    topics = cluster.by_topic(dict(parts[turn:] + parts[:turn]))
    try:
        request = FetchRequest(round(wait_s * 1000), 1, FETCH_BYTES, 1, topics)
        answers = cluster.by_place((await cluster.ask(leader, request, lane)).topics)
    except KafkaError:
        answers = {}
    for place, (code, _, end, _, aborted, *_, data) in answers.items():
        start = offsets[place]
        try:
            if not code:
                records, position = committed(data, start, aborted) if data else ([], start)
                fetched.append(Fetched(place, start, records, position, end, asked_at))
            elif code == OffsetOutOfRangeError.errno:
                fetched += await _out_of_range(cluster, place, start)
            elif code == NOT_AUTHORIZED:
                raise cluster.refusal("read", place.topic)
            elif not is_passing(code):
                raise error_of(code, place)
        except KafkaError as error:
            log.error("cannot read a partition", extra={"place": place, "cause": str(error)})
    if len(fetched) < len(offsets) and not any(each.records for each in fetched):
        await cluster.recover()
    return fetched


async def _out_of_range(cluster: Cluster, place: Place, start: int) -> list[Fetched]:
    """Go on from the partition's first record."""
    await cluster.refresh()  # so that the caller can see whether the topic is a new one
    extent = (await extents(cluster, [place], past_open=True))[place]
    if extent.start <= start <= extent.end:
        return []
    expired = max(0, extent.start - start)
    return [Fetched(place, start, [], extent.start, extent.end, time.time(), expired)]
