"""Which partition holds each unit. Every worker follows the whole claims topic."""

import asyncio
import time
from contextlib import suppress

import msgspec

from monitor.kafka.cluster import Cluster, Place
from monitor.kafka.reading import Fetcher, extents
from monitor.service.records import Claim, unpack

WAIT_S = 2


class Claims:
    def __init__(self) -> None:
        self.latest: dict[bytes | None, tuple[Claim, float]] = {}  # by key, with when it was seen
        self._offsets: dict[Place, int] = {}

    def note(self, partition: int, key: bytes | None, value: bytes | None, now: float) -> None:
        known, _ = self.latest.get(key, (None, 0))
        if known and known.partition == partition:
            del self.latest[key]
            known = None
        with suppress(msgspec.DecodeError):
            if (
                value
                and (claim := unpack(value, Claim))
                and not (known and known.rank > claim.rank)
            ):
                self.latest[key] = claim, now

    async def follow(self, cluster: Cluster) -> None:
        fetcher, topic = Fetcher(cluster, "watch"), cluster.topic("claims").id
        while True:
            if topic != cluster.topic("claims").id:
                topic, self.latest, self._offsets = cluster.topic("claims").id, {}, {}
            offsets = {place: self._offsets.get(place, 0) for place in cluster.places("claims")}
            for each in await fetcher.fetch(offsets, WAIT_S):
                self._offsets[each.place] = each.next
                for record in each.records:
                    self.note(each.place.partition, record.key, record.value, time.time())

    async def catch_up(self, cluster: Cluster) -> None:
        for place, extent in (await extents(cluster, cluster.places("claims"))).items():
            while self._offsets.get(place, 0) < extent.end:
                await asyncio.sleep(0.02)
