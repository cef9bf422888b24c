"""Keeps a Fleet in step with Kafka. It joins no consumer group, so every board sees every unit."""

import asyncio
import logging
import time
from contextlib import suppress

import msgspec
from aiohttp import web
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from monitor.board import server
from monitor.board.actions import Action
from monitor.board.api import Board
from monitor.board.fleet import Fleet
from monitor.bundle import Bundle
from monitor.kafka.connection import Connection
from monitor.kafka.decoding import Decoder, Unusable
from monitor.messages import Alert, Assessment
from monitor.service.http import health_routes

LOOK_BACK = 5000  # records of each partition of snapshots and assessments, at the start
SURVEY_S = 2
PATIENCE_S = 8
STARTING = "The board is still reading the topics."

_RESULTS = {"assessments": Assessment, "alerts": Alert, "actions": Action}


class Follower:
    def __init__(self, connection: Connection, fleet: Fleet, producer: AIOKafkaProducer) -> None:
        self._connection, self._fleet, self._producer = connection, fleet, producer
        self._names = {connection.topic(name): name for name in ("snapshots", *_RESULTS)}
        self._decode = Decoder(fleet.plant)
        self._caught_up = False
        fleet.trouble = STARTING

    async def record(self, actions: list[Action]) -> None:
        """One partition gives all boards one order. With a key each, compaction loses none."""
        topic = self._connection.topic("actions")
        try:
            async with asyncio.timeout(PATIENCE_S):
                deliveries = [
                    await self._producer.send(topic, msgspec.json.encode(each), each.id.encode(), 0)
                    for each in actions
                ]
                await asyncio.shield(asyncio.gather(*deliveries))
        except (KafkaError, TimeoutError) as error:
            raise ConnectionError(self._complaint(error)) from error

    async def run(self, partitions: int) -> None:
        async with self._connection.consumer(metadata_max_age_ms=10_000) as consumer:
            await self._assign(consumer, partitions)
            while True:
                try:
                    await self._follow(consumer)
                except (KafkaError, TimeoutError) as error:
                    if not self._fleet.trouble:
                        logging.getLogger(__name__).warning(self._complaint(error))
                    self._fleet.trouble = self._complaint(error)
                    await asyncio.sleep(SURVEY_S)

    def _complaint(self, error: Exception) -> str:
        return f"Kafka at {self._connection.broker} does not answer ({type(error).__name__})."

    async def _assign(self, consumer: AIOKafkaConsumer, partitions: int) -> None:
        places = [TopicPartition(topic, n) for topic in self._names for n in range(partitions)]
        positions = {place: await consumer.position(place) for place in consumer.assignment()}
        consumer.assign(places)
        starts, ends = await consumer.beginning_offsets(places), await consumer.end_offsets(places)
        for place in places:
            if self._names[place.topic] in ("snapshots", "assessments"):
                starts[place] = max(starts[place], ends[place] - LOOK_BACK)
            consumer.seek(place, positions.get(place, starts[place]))

    async def _follow(self, consumer: AIOKafkaConsumer) -> None:
        """Ask where the topics end, which also shows that the broker lives, and read a while."""
        partitions = min(len(consumer.partitions_for_topic(topic) or ()) for topic in self._names)
        if partitions * len(self._names) > len(consumer.assignment()):
            await self._assign(consumer, partitions)
        ends = await asyncio.wait_for(consumer.end_offsets(list(consumer.assignment())), PATIENCE_S)
        until = time.monotonic() + SURVEY_S
        while time.monotonic() < until:
            for records in (await consumer.getmany(timeout_ms=200, max_records=500)).values():
                for record in records:
                    self._take(record)
            if not self._caught_up:
                self._caught_up = all([await consumer.position(p) >= e for p, e in ends.items()])
            self._fleet.trouble = None if self._caught_up else STARTING
            await asyncio.sleep(0)
        if self._caught_up:
            self._fleet.tidy(time.time())

    def _take(self, record: ConsumerRecord) -> None:
        name, written = self._names[record.topic], record.timestamp / 1000
        if name == "snapshots":
            # Workers report the unusable ones. A plant's producer may keep any time it likes.
            with suppress(Unusable):
                snapshot = self._decode(record.key, record.value)
                self._fleet.take(snapshot, time.time() if self._caught_up else written)
            return
        try:
            result = msgspec.json.decode(record.value or b"", type=_RESULTS[name])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self._fleet.unreadable += 1
            return
        if isinstance(result, Action):
            self._fleet.actions.add(result)
        else:
            # A worker's fast clock must not keep data young. But a raise is known by its time.
            self._fleet.take(result, written if name == "alerts" else min(written, time.time()))


async def serve(
    connection: Connection, bundle: Bundle, fleet: Fleet, host: str, port: int, token: str | None
) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry
    partitions = await connection.create_topics()
    producer = connection.producer()
    follower = Follower(connection, fleet, producer)

    def application(token: str | None) -> web.Application:
        app = Board(bundle, fleet, follower.record).application(token)
        app.add_routes(health_routes(lambda: fleet.trouble))
        return app

    async def follow(address: str) -> None:
        print(f"The board: {address}", flush=True)
        await follower.run(partitions)

    await producer.start()
    try:
        await server.serve(application, host, port, token, follow)
    finally:
        with suppress(TimeoutError):  # without a broker it would wait for ever
            await asyncio.wait_for(producer.stop(), SURVEY_S)
