"""Break workers and brokers while snapshots flow, then compare with the offline engine.

python -m tools.fault_run. It starts three brokers and its workers on loopback, and stops them.
"""

import argparse
import asyncio
import random
import signal
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from aiokafka.admin import NewPartitions
from aiokafka.protocol.metadata import MetadataRequest
from msgspec.structs import replace

from monitor.batching import batched
from monitor.bundle import Bundle, load_bundle
from monitor.kafka.connection import Connection
from monitor.kafka.publishing import Publisher
from monitor.kafka.reading import read
from monitor.kafka.writing import Writer
from monitor.messages import Snapshot
from monitor.service.settings import Settings
from tools import clients, traffic
from tools.audit import Audit, audit
from tools.broker import Broker, three_brokers
from tools.workers import PATIENCE_S, Worker, balanced, until

FLOW_S = 2  # each fault strikes at some moment of this much traffic
STEPS = 20
BROKEN = (b"broken", b'{"unit": "broken", "ti')


def fleet(bundle: Bundle, units: int, count: int, rng: random.Random) -> list[Snapshot]:
    """Units whose runs end or start anew, with a few snapshots repeated or late."""
    runs = []
    for number in range(units):
        first = rng.choice([count, rng.randint(count // 4, count // 2)])
        run = []
        for length in filter(None, (first, count - first)):
            part = traffic.transient(bundle, f"unit-{number}", length, rng)
            part[-1] = replace(part[-1], last=rng.random() < 0.5)
            for at in rng.sample(range(2, length), length // 100 + 1):
                part.insert(at, part[at - rng.choice([1, 2])])
            run += part
        runs.append(run)
    return traffic.interleave(runs)


class FaultRun:
    def __init__(self, brokers: list[Broker], rng: random.Random, session_s: float) -> None:
        self.connection = Connection(",".join(each.address for each in brokers), "faults")
        self.timings_s: dict[str, list[float]] = {"takeovers": [], "after the cluster": []}
        self._brokers, self._rng, self._session_s = brokers, rng, session_s
        self._workers: list[Worker] = []
        self._stack = AsyncExitStack()

    async def play(self, snapshots: list[Snapshot], kills: int) -> None:
        faults: list[Callable[[], Awaitable[None]]] = [self.kill] * kills
        faults += [self.join_and_leave, self.freeze_broker] * (1 + kills // 10)
        faults += [self.pause, self.kill_broker, self.transactions, self.add_partitions]
        self._rng.shuffle(faults)
        share = len(snapshots) // (len(faults) + 1) + 1
        await self.connection.create_topics()
        async with self._stack as stack:
            topics = self.connection.cluster("snapshots", "rejected")
            self._cluster = await stack.enter_async_context(topics)
            self._publisher = await stack.enter_async_context(
                Publisher(self.connection, PATIENCE_S)
            )
            self._writer = Writer(self._cluster)
            for number, fault in enumerate([self.calm, *faults]):
                await self._settle(2)
                print(f"{number}/{len(faults)} {fault.__name__}", file=sys.stderr, flush=True)
                self._pending = snapshots[number * share : (number + 1) * share]
                await fault()
            await self._settle(2)
            await traffic.drained(self.connection)
            for worker in list(self._workers):
                await self._leave(worker)

    async def calm(self) -> None:
        await self._flow()
        await self._answered()

    async def kill(self) -> None:
        victim = self._workers.pop(self._rng.randrange(2))
        struck_at = await self._amid_traffic(victim.process.kill)
        if self._rng.random() < 0.5:  # otherwise its successor joins before it is missed
            await self._settle(1)
            self.timings_s["takeovers"].append(time.monotonic() - struck_at)

    async def join_and_leave(self) -> None:
        await self._settle(3)
        leaver = self._rng.choice(self._workers)
        await self._amid_traffic(leaver.process.terminate)
        await self._leave(leaver)

    async def pause(self) -> None:
        sleeper = self._workers.pop()
        await self._amid_traffic(partial(sleeper.process.send_signal, signal.SIGSTOP))
        await self._settle(1)
        sleeper.process.send_signal(signal.SIGCONT)
        self._workers.append(sleeper)

    async def freeze_broker(self) -> None:
        broker = await self._lose_broker(signal.SIGSTOP)
        broker.process.send_signal(signal.SIGCONT)
        await self._whole()

    async def kill_broker(self) -> None:
        broker = await self._lose_broker(signal.SIGKILL)
        await asyncio.to_thread(broker.start)
        await self._whole()

    async def transactions(self) -> None:
        """One for every few snapshots. Before each, one with a wild reading is rolled back."""
        async with clients.producer(self.connection, transactional_id="plant") as producer:
            for part in batched(self._pending, len(self._pending) // (5 * STEPS) + 1):
                wild = [replace(each, values=dict.fromkeys(each.values, 0.0)) for each in part]
                for snapshots, end in (wild, "abort"), (part, "commit"):
                    await producer.begin_transaction()
                    await traffic.publish(producer, self.connection, map(traffic.keyed, snapshots))
                    await getattr(producer, f"{end}_transaction")()

    async def add_partitions(self) -> None:
        """Most units move, some to other workers, with records still unread where they were."""
        flow, wanted = asyncio.create_task(self._flow(2 * FLOW_S)), self._partitions + 2
        async with clients.admin(self.connection) as admin:
            await admin.create_partitions(
                {self.connection.topic("snapshots"): NewPartitions(wanted)}
            )
        await until(lambda: self._partitions == wanted, "the new partitions")
        await flow

    @property
    def _partitions(self) -> int:
        return len(self._cluster.places("snapshots"))

    async def _lose_broker(self, how: signal.Signals) -> Broker:
        """Time the workers from when the cluster has dropped a broker that led a partition."""

        async def dropped() -> bool:
            await self._cluster.refresh()
            return leader not in self._cluster.metadata.brokers

        leader = self._rng.choice(list(self._cluster.topic("snapshots").leaders.values()))
        [broker] = [each for each in self._brokers if ("127.0.0.1", each.port) == leader]
        flow = asyncio.create_task(self._amid_traffic(partial(broker.process.send_signal, how)))
        await until(dropped, "the cluster to drop the broker")
        began = time.monotonic()
        await flow
        await self._answered()
        self.timings_s["after the cluster"].append(time.monotonic() - began)
        return broker

    async def _whole(self) -> None:
        async def in_sync() -> bool:
            response = await self._cluster.ask_anyone(MetadataRequest())
            return all(len(each[4]) == 3 for topic in response.topics for each in topic[-1])

        await until(in_sync, "every replica to catch up")

    async def _answered(self) -> None:
        """Send a broken record to every partition, and wait until each has been reported."""

        places = self._cluster.places("snapshots")
        await asyncio.gather(*(self._writer.write(place, [BROKEN]) for place in places))
        sent = await self.broken()

        async def reported() -> bool:
            places = self._cluster.places("rejected")
            return sum([len(r) for p in places async for r in read(self._cluster, p)]) >= len(sent)

        await until(reported, "the workers to report the broken records")

    async def broken(self) -> list[tuple[int, int]]:
        async with self.connection.cluster("snapshots") as cluster:
            return [
                (place.partition, record.offset)
                for place in cluster.places("snapshots")
                async for records in read(cluster, place)
                for record in records
                if record.key == BROKEN[0]
            ]

    async def _amid_traffic(self, strike: Callable[[], None]) -> float:
        flow = asyncio.create_task(self._flow())
        await asyncio.sleep(self._rng.uniform(0.1, FLOW_S))
        strike()
        struck_at = time.monotonic()
        await flow
        return struck_at

    async def _flow(self, span_s: float = FLOW_S) -> None:
        receipts = []
        for part in batched(self._pending, len(self._pending) // STEPS + 1):
            await asyncio.sleep(span_s / STEPS)
            for snapshot in part:
                await self._publisher.send(snapshot)
            place = self._rng.choice(self._cluster.places("snapshots"))
            receipts.append(self._writer.write(place, [BROKEN]))
        await asyncio.gather(self._publisher.flush(), *receipts)

    async def _settle(self, count: int) -> None:
        while len(self._workers) < count:
            checkpoint_s = self._rng.choice([0, 1, 3 * self._session_s])
            worker = Worker(self.connection, session_s=self._session_s, checkpoint_s=checkpoint_s)
            self._workers.append(self._stack.enter_context(worker))
        await balanced(self._workers, self._partitions)

    async def _leave(self, worker: Worker) -> None:
        status = await worker.stop()
        assert status == 0, f"SIGTERM gave exit status {status}"
        self._workers.remove(worker)


async def fault_run(
    brokers: list[Broker], units: int, snapshots: int, kills: int, session_s: float, seed: int
) -> tuple[Audit, dict[str, list[float]]]:
    """Returns the comparison, and how long the workers took to recover."""
    bundle, rng = load_bundle(), random.Random(seed)
    sent = fleet(bundle, units, snapshots // units, rng)
    run = FaultRun(brokers, rng, session_s)
    await run.play(sent, kills)
    return await audit(run.connection, bundle, sent, await run.broken()), run.timings_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=200)
    parser.add_argument("--snapshots", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--session-s", type=float, default=Settings.session_s)
    parser.add_argument("--seed", type=int, default=0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder, three_brokers(Path(folder)) as brokers:
        result, timings_s = asyncio.run(fault_run(brokers, **options))
    print(result)
    for name, seconds in timings_s.items():
        print(f"{name}, s:", *(f"{each:.1f}" for each in sorted(seconds)))
    sys.exit(0 if result.passed else 1)


if __name__ == "__main__":
    main()
