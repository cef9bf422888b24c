"""Put units that come and go through one worker, and watch its memory.

python -m tools.soak. It starts its own broker and worker on loopback, and stops them.
"""

import argparse
import asyncio
import itertools
import random
import signal
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from monitor.bundle import Bundle, load_bundle
from monitor.kafka.connection import Connection
from monitor.messages import NORMAL, Snapshot
from tools import clients, traffic
from tools.broker import Broker
from tools.workers import Worker, until

SAMPLES = 100
GROWTH = 1.05  # allowed from the second quarter to the last


@dataclass
class Soak:
    memory_mb: list[float] = field(default_factory=list)
    assessed: int = 0
    cpu_s: float = 0
    forgotten: int = 0
    checkpoints_left: int = 0

    @property
    def quarters_mb(self) -> list[float]:
        size = len(self.memory_mb) // 4
        return [median(self.memory_mb[n * size : (n + 1) * size]) for n in range(4)]

    @property
    def passed(self) -> bool:
        return self.quarters_mb[3] <= GROWTH * self.quarters_mb[1] and not self.checkpoints_left

    def __str__(self) -> str:
        return (
            f"{self.assessed} snapshots, {self.assessed / self.cpu_s:.0f} a CPU-second\n"
            f"median memory by quarter, MB: {' '.join(f'{mb:.0f}' for mb in self.quarters_mb)}\n"
            f"{self.forgotten} silent units forgotten, {self.checkpoints_left} checkpoints left"
        )


def passing_units(bundle: Bundle, places: int, rng: random.Random) -> Iterator[Snapshot]:
    """One new unit after another in each place. Half are healthy; one in ten just falls silent."""
    drills = [traffic.transient(bundle, "drill", 200, rng, kind) for kind in [NORMAL, None] * 15]
    names = (f"unit-{number}" for number in itertools.count())

    def tenants() -> Iterator[Snapshot]:
        for unit in names:
            *run, final = rng.choice(drills)[: rng.randint(10, 200)]
            yield from (replace(each, unit=unit) for each in run)
            yield replace(final, unit=unit, last=rng.random() > 0.1)

    return map(next, itertools.cycle([tenants() for _ in range(places)]))


async def soak(connection: Connection, snapshots: int, units: int, seed: int) -> Soak:
    source = map(traffic.keyed, passing_units(load_bundle(), units, random.Random(seed)))
    result, step = Soak(), snapshots // SAMPLES
    with Worker(connection, silence_s=5, forget_s=1, checkpoint_s=5) as worker:

        async def assessed(count: int) -> bool:
            return await worker.total("corewatch_assessments_total") >= count

        async def empty() -> bool:
            return not await worker.total("corewatch_units")

        await worker.ready()
        async with clients.producer(connection) as producer:
            for sample in range(1, SAMPLES + 1):
                await traffic.publish(producer, connection, itertools.islice(source, step))
                await until(partial(assessed, (sample - 1) * step), "the worker to keep up")
                result.memory_mb.append(await worker.total("process_resident_memory_bytes") / 1e6)
                if sample % 10 == 0:
                    print(f"{sample * step} sent, {result.memory_mb[-1]:.0f} MB", file=sys.stderr)
        await traffic.drained(connection)
        await until(empty, "every unit to be forgotten")
        result.assessed = int(await worker.total("corewatch_assessments_total"))
        result.forgotten = int(await worker.total("corewatch_forgotten_units_total"))
        result.cpu_s = await worker.total("process_cpu_seconds_total")
        await worker.stop()
    result.checkpoints_left = len(await traffic.checkpointed_units(connection))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapshots", type=int, default=1_000_000)
    parser.add_argument("--units", type=int, default=500, help="at any one time")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        result = asyncio.run(soak(Connection(broker.address, "soak"), **options))
    print(result)
    sys.exit(0 if result.passed else 1)


if __name__ == "__main__":
    main()
