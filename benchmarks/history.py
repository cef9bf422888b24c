"""The past of 100 units, each with one accident a day: `corewatch history`, and a board's list."""

import asyncio
import time

import aiohttp
import msgspec
from msgspec.structs import replace

from benchmarks.commands import ONE, timed
from benchmarks.rig import Rig, Table, child
from monitor.engine import Engine
from monitor.kafka.connection import Connection
from monitor.messages import Assessment
from producers.files.recordings import read
from tools import clients
from tools.broker import free_port
from tools.workers import until

SNAPSHOTS = 120  # of each accident. The quiet time between is never read, and so not written
DAY_S = 86_000  # a little short, since the broker keeps a week


async def measure(rig: Rig) -> Table:
    plant, rows = rig.bundle.plant, []
    recording = read(rig.library.entries[0].path.parents[1] / ONE, plant)
    snapshots = list(recording.snapshots(plant))[:SNAPSHOTS]
    snapshots[-1].last = True
    said = [each for each in Engine(rig.bundle).assess(snapshots) if isinstance(each, Assessment)]
    for days in (1, 7):
        connection = rig.connection()
        episodes = await _publish(connection, said, rig.scaled(100), days)
        options = "--broker", connection.broker, "--topic-prefix", connection.topic_prefix
        command = await asyncio.to_thread(timed, "-m", "corewatch", "history", *options)
        rows.append([str(days), str(episodes), command[0], f"{await _listing_s(options):.2f}"])
    return Table("History", ["Days", "Episodes", "The command, s", "A board's first list, s"], rows)


async def _publish(connection: Connection, said: list[Assessment], units: int, days: int) -> int:
    await connection.create_topics()
    began, episodes = time.time() - days * DAY_S, units * days
    async with clients.producer(connection) as producer:
        for number in range(episodes):
            unit, run = f"unit-{number % units}", str(number)
            for each in said:
                at_ms = round(1000 * (began + DAY_S / units * (number + each.time / said[-1].time)))
                alerts = [replace(x, id=run + x.id, unit=unit, run=run) for x in each.alerts]
                standing = [run + name for name in each.standing]
                own = replace(each, unit=unit, run=run, alerts=alerts, standing=standing)
                for topic, record in [("assessments", own), *(("alerts", x) for x in alerts)]:
                    value, name = msgspec.json.encode(record), connection.topic(topic)
                    await producer.send(name, value, unit.encode(), timestamp_ms=at_ms)
    return episodes


async def _listing_s(options: tuple[str, ...]) -> float:
    port = free_port()

    async def answers(path: str) -> bool:
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{port}/{path}") as response:
                return response.ok and bool(await response.read())
        except aiohttp.ClientError:
            return False

    with child("corewatch", "board", "--port", port, *options):
        await until(lambda: answers("-/ready"), "the board")
        began = time.perf_counter()
        if not await answers("api/v1/history"):
            raise ConnectionError("the board gave no history")
        return time.perf_counter() - began
