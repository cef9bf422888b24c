"""A worker and a fleet: processor time in a backlog, then delay and memory when live."""

import asyncio
import gc
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import numpy as np

from benchmarks.fleet import CALM_ROUNDS, MIXES, Fleet
from benchmarks.rig import Rig, Table, Topics, cpu_s, memory_mb, open_topics
from monitor.kafka.connection import Connection
from monitor.kafka.writing import Keyed
from monitor.service.records import PROGRESS_KEY, UNIT_KEY
from tools import traffic
from tools.workers import PATIENCE_S, Worker

BACKLOG = range(CALM_ROUNDS, 2 * CALM_ROUNDS)
BACKLOG_SCRAPES = 2
# The backlog's --checkpoint-s, for each unit: so long that a worker is through before it saves.
CHECKPOINT_S_A_UNIT = 0.003
BURSTS = 3
SCRAPE_S = 5  # as in deploy/prometheus
NEAR_S = 0.05  # a snapshot this close to a scrape or a checkpoint counts as during it
# Units, and the periods that they run live: enough for the first checkpoints to fall due.
FLEETS = {1000: 4, 10_000: 2}


class Moment(msgspec.Struct, frozen=True):
    """The part that a snapshot and its assessment have in common."""

    unit: str
    time: float


moment_of = msgspec.json.Decoder(Moment).decode


@dataclass
class Watch:
    """A worker as a producer, a consumer and Prometheus see it. Times are the wall clock's."""

    topics: Topics
    worker: Worker
    scrapes: list[tuple[float, float]] = field(default_factory=list)
    memory_mb: list[float] = field(default_factory=list)
    sizes: dict[str, float] = field(default_factory=dict)  # mean bytes of a record

    async def scrape(self) -> None:
        while True:
            began = time.time()
            await self.worker.get("/metrics")
            self.scrapes.append((began, time.time()))
            for _ in range(SCRAPE_S * 5):
                self.memory_mb.append(memory_mb(self.worker.process))
                await asyncio.sleep(0.2)

    async def play(self, records: Sequence[Keyed], span_s: float) -> np.ndarray:
        """Publish evenly over the span. Returns when each was due, and when its answer was read."""
        consumer, places = self.topics.consumer, self.topics.places("assessments")
        consumer.assign(places)
        for place, end in (await consumer.end_offsets(places)).items():
            consumer.seek(place, end)
        moments = [moment_of(value or b"") for _, value in records]
        due = time.time() + 0.1 + np.linspace(0, span_s, len(records), endpoint=False)
        async with asyncio.timeout(span_s + PATIENCE_S):
            _, read = await asyncio.gather(self._send(records, due), self._read(len(records)))
        return np.column_stack([due, [read[each] for each in moments]])

    async def _send(self, records: Sequence[Keyed], due: np.ndarray) -> None:
        topic = self.topics.connection.topic("snapshots")
        for (key, value), at in zip(records, due.tolist(), strict=True):
            if (wait_s := at - time.time()) > 0:
                await asyncio.sleep(wait_s)
            await self.topics.producer.send(topic, value, key)

    async def _read(self, count: int) -> dict[Moment, float]:
        read, total = dict[Moment, float](), 0
        while len(read) < count:
            for records in (await self.topics.consumer.getmany(timeout_ms=1000)).values():
                read |= dict.fromkeys((moment_of(each.value) for each in records), time.time())
                total += sum(each.serialized_value_size for each in records)
        self.sizes["assessment"] = total / count
        return read

    async def checkpoints(self) -> list[tuple[float, float]]:
        """Read uncommitted, since a killed worker may leave a transaction open for a minute."""
        records = traffic.records_of(self.topics.connection, "checkpoints", committed=False)
        saved = [
            (each.timestamp / 1000, each.serialized_value_size)
            async for each in records
            if each.key.startswith(UNIT_KEY)
        ]
        self.sizes["checkpoint"] = np.mean([size for _, size in saved]) if saved else np.nan
        return [(at, at) for at, _ in saved]


def during(trips: np.ndarray, spans: Sequence[tuple[float, float]]) -> np.ndarray:
    """The trips that overlap one of the spans, which must not nest."""
    starts, ends = np.array(sorted(spans)).reshape(-1, 2).T
    begun = np.searchsorted(starts - NEAR_S, trips[:, 1], "right")
    return trips[begun > np.searchsorted(ends + NEAR_S, trips[:, 0])]


def delay_ms(trips: np.ndarray, percentile: float) -> float:
    return 1000 * np.percentile(trips[:, 1] - trips[:, 0], percentile) if len(trips) else np.nan


async def measure(rig: Rig) -> Table:
    gc.set_threshold(1_000_000)  # a pause here would count against the worker
    figures = {}
    for units, periods in FLEETS.items():
        rounds = BACKLOG.stop + periods + BURSTS
        fleet = rig.library.fleet(
            rig.scaled(units), rounds, MIXES["one in ten"], stagger=BACKLOG.stop - CALM_ROUNDS + 4
        )
        figures[fleet.units] = await work_off(rig, fleet)
        figures[fleet.units] |= await watch(rig, fleet, periods, fleet.plant.period_s)
    (few, small), (many, large) = figures.items()
    rows = [[name, f"{small[name]:,.0f}", f"{large[name]:,.0f}"] for name in small]
    growth_kb = 1000 * (large["Memory at most, MB"] - small["Memory at most, MB"]) / (many - few)
    return Table(
        "A live fleet on one worker",
        ["Figure", f"{few:,} units", f"{many:,} units"],
        [*rows, ["Growth of that memory, KB a unit", "", f"{growth_kb:.0f}"]],
    )


def _bytes(rig: Rig, connection: Connection, topic: str) -> int:
    logs = rig.folder.glob(f"kafka/**/{connection.topic(topic)}-*/*.log")
    return sum(each.stat().st_size for each in logs)


async def _stored(rig: Rig, connection: Connection, topic: str) -> float:
    """Bytes a record in the broker's files. A checkpoint's share includes the commits."""
    records = traffic.records_of(connection, topic, committed=False)
    units = [not each.key.startswith(PROGRESS_KEY) async for each in records]
    return _bytes(rig, connection, topic) / max(sum(units), 1)


async def watch(rig: Rig, fleet: Fleet, periods: int, period_s: float) -> dict[str, float]:
    """With default settings: a warm-up, the units spread over the period, then all at once."""
    live = range(BACKLOG.stop, BACKLOG.stop + periods)
    connection = rig.connection()
    async with open_topics(connection) as topics:
        with Worker(connection) as worker:
            await worker.ready()
            seen = Watch(topics, worker)
            scraping = asyncio.create_task(seen.scrape())
            await topics.put_through(fleet.records(range(BACKLOG.stop)), [worker.process])
            records, spent = fleet.records(live), cpu_s(worker.process)
            written = _bytes(rig, connection, "assessments")
            trips = await seen.play(records, periods * period_s)
            written = _bytes(rig, connection, "assessments") - written
            live_s = cpu_s(worker.process) - spent
            bursts = [
                delay_ms(await seen.play(fleet.records(range(tick, tick + 1)), 0), 100)
                for tick in range(live.stop, len(fleet.values))
            ]
            scraping.cancel()
            with suppress(asyncio.CancelledError):
                await scraping
    saving, scraped = during(trips, await seen.checkpoints()), during(trips, seen.scrapes)
    stored = {name: await _stored(rig, connection, name) for name in ("assessments", "checkpoints")}
    return {
        "Live, µs a snapshot": 1e6 * live_s / len(trips),
        "Live, % of a core": 100 * live_s / (periods * period_s),
        "Delay, median, ms": delay_ms(trips, 50),
        "Delay, 99%, ms": delay_ms(trips, 99),
        "Delay, 99% during a scrape, ms": delay_ms(scraped, 99),
        "Delay, 99% during a checkpoint, ms": delay_ms(saving, 99),
        "Delay, longest, ms": delay_ms(trips, 100),
        "Snapshots timed": len(trips),
        "Of those, during a scrape": len(scraped),
        "Of those, during a checkpoint": len(saving),
        "All at once, last one out, median, ms": float(np.median(bursts)),
        "All at once, last one out, worst, ms": max(bursts),
        "Bytes a snapshot": float(np.mean([len(value or b"") for _, value in records])),
        **{f"Bytes of each {name}": size for name, size in seen.sizes.items()},
        **{f"Bytes of each on the broker, {name}": size for name, size in stored.items()},
        "The same, of the live assessments alone": written / len(trips),
        "Memory at most, MB": max(seen.memory_mb),
    }


async def work_off(rig: Rig, fleet: Fleet) -> dict[str, float]:
    """The same work for each unit, whatever the fleet: its backlog, scrapes, and one checkpoint.

    Both come by the clock, so at fixed intervals only a long backlog would pay for them.
    """
    connection, backlog = rig.connection(), fleet.records(BACKLOG)
    async with open_topics(connection) as topics:
        checkpoint_s = CHECKPOINT_S_A_UNIT * fleet.units
        # Or the wait for a large fleet's checkpoints would raise a feed alert on every unit.
        with Worker(connection, checkpoint_s=checkpoint_s, silence_s=3600) as worker:
            await worker.ready()
            await topics.put_through(fleet.records(range(BACKLOG.start)), [worker.process])
            await traffic.drained(connection)
            began, before = time.time(), cpu_s(worker.process)
            await topics.put_through(backlog, [worker.process])
            assessed = cpu_s(worker.process)
            for _ in range(BACKLOG_SCRAPES):
                await worker.get("/metrics")
            await traffic.drained(connection)
            saved = cpu_s(worker.process)
    checkpoints = [at for at, _ in await Watch(topics, worker).checkpoints() if at >= began]
    return {
        "Backlog, µs a snapshot": 1e6 * (saved - before) / len(backlog),
        "Of those, until the last assessment": 1e6 * (assessed - before) / len(backlog),
        "Backlog, checkpoints for 1,000 snapshots": 1000 * len(checkpoints) / len(backlog),
    }
