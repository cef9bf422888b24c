"""Break workers and their broker while snapshots flow, then compare with the offline engine.

python -m tools.fault_run. It starts its own broker and workers on loopback, and stops them.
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

from msgspec.structs import replace

from monitor.bundle import Bundle, load_bundle
from monitor.kafka.connection import Connection
from monitor.messages import Snapshot
from monitor.service.settings import Settings
from tools import traffic
from tools.audit import Audit, audit
from tools.broker import Broker
from tools.workers import Worker, until

FLOW_S = 2  # each fault strikes at some moment of this much traffic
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
    def __init__(self, broker: Broker, rng: random.Random, session_s: float) -> None:
        self.connection = Connection(broker.address, "faults")
        self.rejects: list[tuple[int, int]] = []
        self.takeovers_s: list[float] = []
        self._broker, self._rng, self._session_s = broker, rng, session_s
        self._workers: list[Worker] = []
        self._stack = AsyncExitStack()

    async def play(self, snapshots: list[Snapshot], kills: int) -> None:
        faults: list[Callable[[], Awaitable[None]]] = [self.kill] * kills
        faults += [self.join_and_leave] * (1 + kills // 10) + [self.pause, self.restart_broker]
        self._rng.shuffle(faults)
        share = len(snapshots) // len(faults) + 1
        await self.connection.create_topics()
        async with self._stack:
            await self._settle(2)
            for number, fault in enumerate(faults):
                print(f"{number + 1}/{len(faults)} {fault.__name__}", file=sys.stderr, flush=True)
                self._pending = snapshots[number * share : (number + 1) * share]
                await fault()
                await self._settle(2)
            await traffic.drained(self.connection)
            for worker in list(self._workers):
                await self._leave(worker)

    async def kill(self) -> None:
        victim = self._workers.pop(self._rng.randrange(2))
        struck_at = await self._amid_traffic(victim.process.kill)
        if self._rng.random() < 0.5:  # otherwise its successor joins before it is missed
            await self._taken_over()
            self.takeovers_s.append(time.monotonic() - struck_at)

    async def join_and_leave(self) -> None:
        await self._settle(3)
        leaver = self._rng.choice(self._workers)
        await self._amid_traffic(leaver.process.terminate)
        await self._leave(leaver)

    async def pause(self) -> None:
        sleeper = self._workers.pop()
        await self._amid_traffic(lambda: sleeper.process.send_signal(signal.SIGSTOP))
        await self._taken_over()
        sleeper.process.send_signal(signal.SIGCONT)
        self._workers.append(sleeper)

    async def restart_broker(self) -> None:
        await self._flow(steps=1)  # all at once, so that the workers are still at it
        self._broker.process.kill()
        for worker in self._workers:
            await until(partial(worker.logged, "broker lost; retrying"), "the outage's notice")
            assert not await worker.is_ready(), "a worker is ready without a broker"
        await asyncio.to_thread(self._broker.start)

    async def _amid_traffic(self, strike: Callable[[], None]) -> float:
        flow = asyncio.create_task(self._flow())
        await asyncio.sleep(self._rng.uniform(0.1, FLOW_S))
        strike()
        struck_at = time.monotonic()
        await flow
        return struck_at

    async def _flow(self, steps: int = 20) -> None:
        size = len(self._pending) // steps + 1
        async with self.connection.producer() as producer:
            for step in range(steps):
                await asyncio.sleep(FLOW_S / steps)
                records = map(traffic.keyed, self._pending[step * size : (step + 1) * size])
                *_, broken = await traffic.publish(producer, self.connection, [*records, BROKEN])
                self.rejects.append((broken.partition, broken.offset))

    async def _taken_over(self) -> None:
        await until(lambda: self._workers[0].owns(Settings.partitions), "the takeover")

    async def _settle(self, count: int) -> None:
        while len(self._workers) < count:
            checkpoint_s = self._rng.choice([0, 1, 3 * self._session_s])
            worker = Worker(self.connection, session_s=self._session_s, checkpoint_s=checkpoint_s)
            self._workers.append(self._stack.enter_context(worker))
        for worker in self._workers:
            await until(partial(worker.owns, Settings.partitions // count), "an even share")

    async def _leave(self, worker: Worker) -> None:
        status = await worker.stop()
        assert status == 0, f"SIGTERM gave exit status {status}"
        self._workers.remove(worker)


async def fault_run(
    units: int, snapshots: int, kills: int, session_s: float, seed: int
) -> tuple[Audit, list[float]]:
    """Returns the comparison, and how long each timed takeover took."""
    bundle, rng = load_bundle(), random.Random(seed)
    sent = fleet(bundle, units, snapshots // units, rng)
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        run = FaultRun(broker, rng, session_s)
        await run.play(sent, kills)
        return await audit(run.connection, bundle, sent, run.rejects), run.takeovers_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=200)
    parser.add_argument("--snapshots", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--session-s", type=float, default=Settings.session_s)
    parser.add_argument("--seed", type=int, default=0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    result, takeovers_s = asyncio.run(fault_run(**vars(parser.parse_args())))
    print(result)
    print("takeovers, s:", *(f"{each:.1f}" for each in sorted(takeovers_s)))
    sys.exit(0 if result.passed else 1)


if __name__ == "__main__":
    main()
