"""Each contender works off a backlog on Kafka, up to and including the commit that covers it."""

import pickle
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks.contenders import on_faust
from benchmarks.fleet import CALM_ROUNDS, MIXES, Fleet
from benchmarks.rig import Rig, Table, child, cpu_s, open_topics
from monitor.kafka.connection import Connection
from monitor.service.settings import Settings
from tools import traffic
from tools.workers import Worker, balanced

ROUNDS = CALM_ROUNDS + 20
CHECKPOINT_S = 5  # Quix's default. With the worker's own 30 s, no unit would be saved in the run


class Contender(NamedTuple):
    program: str  # a module of benchmarks.contenders, or "serve"
    kind: str = ""
    units: int = 1000  # those that take one message at a time get fewer, which costs them nothing
    mix: str = "one in ten"
    workers: int = 1


PLAIN, PEER = "Plain build", "Peer, whole engine"
CONTENDERS = {
    PLAIN: Contender("on_faust", "plain", 50),
    PEER: Contender("on_quix", "engine", 50),
    "Peer, ONNX models only": Contender("on_quix", "models", 200),
    "Peer, batched, no saved state": Contender("on_quix", "batches"),
    "Ceiling": Contender("on_faust", "ceiling"),
    "Corewatch": Contender("serve"),
    "Corewatch, two workers": Contender("serve", units=2000, workers=2),
    "Corewatch, all accidents": Contender("serve", mix="all accidents"),
}


class Rates(NamedTuple):
    """Snapshots a second."""

    cpu: float
    wall: float


async def measure(rig: Rig) -> Table:
    rates = {}
    for name, each in CONTENDERS.items():
        fleet = rig.library.fleet(rig.scaled(each.units), ROUNDS, MIXES[each.mix])
        rates[name] = await race(rig, rig.connection(), each, fleet)
    ratios = [f"Times the {name.lower()}" for name in (PLAIN, PEER)]
    return Table(
        "A backlog on Kafka",
        ["Contender", "Snapshots a CPU-second", "A second", *ratios],
        [
            [name, f"{cpu:,.0f}", f"{wall:,.0f}"]
            + [f"{cpu / rates[other].cpu:.1f}" for other in (PLAIN, PEER)]
            for name, (cpu, wall) in rates.items()
        ],
    )


async def race(rig: Rig, connection: Connection, contender: Contender, fleet: Fleet) -> Rates:
    """The rounds before the faults start are the warm-up."""
    backlog = fleet.records(range(CALM_ROUNDS, len(fleet.values)))
    async with open_topics(connection) as topics, _running(rig, connection, contender) as running:
        await topics.put_through(fleet.records(range(CALM_ROUNDS)), running)
        await traffic.drained(connection)  # or the warm-up's commit would count
        began, spent = time.perf_counter(), cpu_s(*running)
        await topics.put_through(backlog, running)
        wall_s = time.perf_counter() - began
        await traffic.drained(connection)
        return Rates(len(backlog) / max(cpu_s(*running) - spent, 0.01), len(backlog) / wall_s)


@asynccontextmanager
async def _running(
    rig: Rig, connection: Connection, contender: Contender
) -> AsyncIterator[list[subprocess.Popen]]:
    if contender.kind == "plain":
        (rig.folder / on_faust.MODELS).write_bytes(pickle.dumps(replace(rig.papers, windows={})))
    if contender.program != "serve":
        arguments = connection.broker, connection.topic_prefix, rig.folder, contender.kind
        with child(f"benchmarks.contenders.{contender.program}", *arguments) as process:
            yield [process]
        return
    with ExitStack() as stack:
        start = partial(Worker, connection, checkpoint_s=CHECKPOINT_S)
        workers = [stack.enter_context(start()) for _ in range(contender.workers)]
        await balanced(workers, Settings.partitions)
        yield [each.process for each in workers]
