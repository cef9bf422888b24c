"""Keeps a Fleet in step with Kafka. It joins no consumer group, so every board sees every unit."""

import asyncio
import logging
import time

import msgspec
from aiohttp import web
from aiokafka.errors import KafkaError

from monitor.board import server
from monitor.board.api import Board
from monitor.board.archive import Archive
from monitor.board.fleet import Fleet
from monitor.board.guard import Tokens
from monitor.bundle import Bundle
from monitor.history.sources import Topics, decoded, written_at
from monitor.kafka import topics
from monitor.kafka.batches import Record
from monitor.kafka.cluster import Cluster, Place
from monitor.kafka.connection import Connection
from monitor.kafka.decoding import NAME, Decoder, Reason, Unusable
from monitor.kafka.reading import Fetcher, extents
from monitor.kafka.writing import Writer
from monitor.messages import Action, Alert, Assessment
from monitor.service.http import health_routes

LOOK_BACK = 5000  # records of each partition of snapshots and assessments, at the start
TIDY_S = 60
PATIENCE_S = 8
STARTING = "The board is still reading the topics."
RESULTS: dict[str, type] = {"assessments": Assessment, "alerts": Alert, "actions": Action}
TOPICS = ("snapshots", *RESULTS)
STRAY = (Reason.TOMBSTONE, Reason.NOT_JSON, Reason.TOO_DEEP)  # these show no new unit


class Follower:
    def __init__(self, cluster: Cluster, fleet: Fleet) -> None:
        self.archive = Archive(fleet, Topics(cluster))
        self._cluster, self._fleet, self._writer = cluster, fleet, Writer(cluster)
        self._decode = Decoder(fleet.plant)
        self._offsets: dict[Place, int] = {}
        self._past: dict[Place, int] = {}  # where those that are still being read ended at first
        self._ids: dict[str, str | None] = {}
        fleet.trouble = STARTING

    async def record(self, actions: list[Action]) -> None:
        """One partition gives all boards one order. With a key each, compaction loses none."""
        records = [(each.id.encode(), msgspec.json.encode(each)) for each in actions]
        try:
            await asyncio.wait_for(self._writer.write(Place("actions", 0), records), PATIENCE_S)
        except (KafkaError, TimeoutError) as error:
            cause = str(error) or f"no answer in {PATIENCE_S} s, but it may yet arrive"
            raise ConnectionError(f"Kafka has not stored that: {cause}") from error

    async def run(self) -> None:
        for place, extent in (await extents(self._cluster, self._cluster.places(*TOPICS))).items():
            recent = extent.end - LOOK_BACK if place.topic in ("snapshots", "assessments") else 0
            self._offsets[place], self._past[place] = max(extent.start, recent), extent.end
        fetcher, tidied_at = Fetcher(self._cluster), 0.0
        while True:
            self._notice_changes()
            for each in await fetcher.fetch(self._offsets):
                for record in each.records:
                    self._take(each.place, record)
                self._offsets[each.place] = each.next
                await asyncio.sleep(0)
            self._past = {p: end for p, end in self._past.items() if self._offsets[p] < end}
            trouble = self._cluster.trouble and f"The board {self._cluster.trouble}"
            if trouble and not self._fleet.trouble:
                logging.getLogger(__name__).warning(trouble)
            self._fleet.trouble = trouble or (STARTING if self._past else None)
            if not self._fleet.trouble and time.time() > tidied_at + TIDY_S:
                self._fleet.tidy(tidied_at := time.time())
                self.archive.refresh()

    def _notice_changes(self) -> None:
        """A partition that was added, or a topic that was made again, is read from its start."""
        for topic in TOPICS:
            if now := self._cluster.topic(topic).id:
                is_new, self._ids[topic] = self._ids.get(topic, now) != now, now
            for place in self._cluster.places(topic):
                if place not in self._offsets or (now and is_new):
                    self._offsets[place] = self._past[place] = 0

    def _take(self, place: Place, record: Record) -> None:
        fleet, written, now = self._fleet, written_at(record), time.time()
        if place.topic == "snapshots":  # a plant's producer may keep any time that it likes
            is_past = record.offset < self._past.get(place, 0)
            return self._take_snapshot(record, min(written, now) if is_past else now)
        match decoded(record, RESULTS[place.topic]):
            case Assessment() as assessment:  # a worker's fast clock must not keep data young
                fleet.take(assessment, min(written, now))
            case Alert() as alert:  # a raise is known by its time, on every board
                fleet.take(alert, written)
                self.archive.history.take(alert, written, place.partition)
            case Action() as action:
                fleet.actions.add(action)
            case _:
                fleet.unreadable += 1

    def _take_snapshot(self, record: Record, at: float) -> None:
        try:
            self._fleet.take(self._decode(record.key, record.value), at)
        except Unusable as fault:
            name = (record.key or b"").decode(errors="replace")
            is_unit = name and NAME.fullmatch(name) and fault.reason not in STRAY
            if is_unit or name in self._fleet.units:
                self._fleet.refuse(name, f"The board {fault}.", at)


async def serve(
    connection: Connection, bundle: Bundle, fleet: Fleet, address: server.Address
) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every lost connection
    async with connection.cluster(*TOPICS) as cluster:
        await topics.provide(cluster)
        follower = Follower(cluster, fleet)

        def application(tokens: Tokens) -> web.Application:
            app = Board(bundle, follower.archive, follower.record).application(tokens)
            app.add_routes(health_routes(lambda: fleet.trouble))
            return app

        async def follow(links: str) -> None:
            print(links, flush=True)
            await follower.run()

        await server.serve(application, address, follow)
