"""Recordings as a live feed: all units on one schedule, published to Kafka."""

import asyncio
import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import msgspec
import numpy as np
from aiokafka.errors import KafkaError

from monitor.errors import InputError
from monitor.kafka.connection import Connection
from monitor.kafka.decoding import MAX_NAME, NAME
from monitor.messages import SYNTHETIC, Snapshot
from producers.files.recordings import Recording, snapshots
from producers.simulation.injection import Degradation

DELIVERY_TIMEOUT_S = 30
IN_FLIGHT = 20_000  # snapshots that may await the broker's answer

Cue = tuple[float, Snapshot]  # plant seconds after the replay's start, and what is due then


@dataclass(frozen=True)
class Track:
    """What one unit plays."""

    unit: str
    run: str
    chunks: Iterable[Recording]  # once for each pass
    span: tuple[float, float]  # the first and the last time


def track(unit: str, run: str, chunks: Iterable[Recording], start: float | None = None) -> Track:
    if not NAME.fullmatch(unit):  # a worker would reject every snapshot
        raise InputError(
            f"expected a unit's name of up to {MAX_NAME} characters, and no control character, "
            f"got {unit!r:.80}"
        )
    times = np.concatenate([chunk.times for chunk in chunks])
    if start is not None and not start <= times[-1]:
        raise InputError(
            f"--start: {unit} runs from {times[0]:.12g} to {times[-1]:.12g} s, got {start:g}"
        )
    first = times[0 if start is None else times.searchsorted(start)]
    return Track(unit, run, chunks, (float(first), float(times[-1])))


def schedule(
    tracks: Sequence[Track], degradation: Degradation, passes: int | None = 1, seed: int = 0
) -> Iterator[Cue]:
    """All units start together. Each pass is a new run; None passes means no end."""
    cues = (_cues(each, degradation, passes, [seed, at]) for at, each in enumerate(tracks))
    return heapq.merge(*cues, key=lambda cue: cue[0])


def _cues(
    track: Track, degradation: Degradation, passes: int | None, seed: list[int]
) -> Iterator[Cue]:
    plant, (first, last) = degradation.plant, track.span
    if track.run.startswith(SYNTHETIC):  # a drill is noisy already
        degradation = replace(degradation, noise=False)
    for number in count() if passes is None else range(passes):
        run = f"{track.run}-{number + 1}" if number else track.run
        origin = number * (last - first + plant.period_s) - first
        chunks = (chunk[chunk.times >= first] for chunk in track.chunks)
        degraded = degradation.apply(chunks, track.span, [*seed, number])
        for snapshot in snapshots(degraded, plant, run, rows=16):
            snapshot.unit = track.unit
            # Only the final pass ends the unit: before it, a new run clears the old one's alarms.
            snapshot.last &= number + 1 == passes
            yield origin + snapshot.time, snapshot


async def publish(
    connection: Connection,
    cues: Iterable[Cue],
    speed: float,
    stop: asyncio.Event,
    progress: Callable[[float], object] = lambda seconds: None,
) -> int:
    """Send each snapshot when it is due, and return their number once the broker has them all.

    On `stop`, each unit's run is ended, so that its silence raises no alarm.
    """
    await connection.create_topics()
    clock, playing = asyncio.get_running_loop().time, set[str]()
    async with _Publisher(connection) as publisher:
        began = clock()
        for seconds, snapshot in cues:
            # Every deadline counts from the start, so that delays do not add up.
            if (wait_s := began + seconds / speed - clock()) > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), wait_s)
            if stop.is_set():
                snapshot.last = True
                if not playing:
                    break
                if snapshot.unit not in playing:
                    continue
            await publisher.send(snapshot)
            (playing.discard if snapshot.last else playing.add)(snapshot.unit)
            progress(seconds)
    return publisher.sent


def parse_speed(text: str) -> float:
    with suppress(ValueError):
        speed = math.inf if text.strip().lower() == "max" else float(text)
        if speed >= 1e-3:
            return speed
    raise InputError(f"--speed: expected max, or a number from 0.001 up, got {text!r}")


class _Publisher:
    """An idempotent producer retries for ever, so this one keeps a deadline of its own."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.sent = connection, 0
        self._producer = connection.producer(linger_ms=2)
        self._topic = connection.topic("snapshots")
        self._pending: deque[tuple[float, asyncio.Future]] = deque()  # with their deadlines
        self._clock = asyncio.get_running_loop().time

    async def __aenter__(self) -> "_Publisher":
        await self._producer.start()
        return self

    async def send(self, snapshot: Snapshot) -> None:
        value, key = msgspec.json.encode(snapshot), snapshot.unit.encode()
        delivery = await self._producer.send(self._topic, value, key)
        self._pending.append((self._clock() + DELIVERY_TIMEOUT_S, delivery))
        await self._settle(IN_FLIGHT)
        if (self.sent + len(self._pending)) % 256 == 0:
            await asyncio.sleep(0)  # at full speed nothing else lets the sender run

    async def _settle(self, keep: int) -> None:
        while self._pending:
            deadline, delivery = self._pending[0]
            if not delivery.done():
                if len(self._pending) <= keep and self._clock() < deadline:
                    return
                await asyncio.wait([delivery], timeout=max(deadline - self._clock(), 1))
            if not delivery.done():
                raise KafkaError(f"no answer in {DELIVERY_TIMEOUT_S} s")
            delivery.result()
            self._pending.popleft()
            self.sent += 1

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                await self._settle(0)
        except KafkaError as failure:
            error = failure
        with suppress(TimeoutError):
            await asyncio.wait_for(self._producer.stop(), 5)
        await self._producer.client.close()
        if isinstance(error, KafkaError):
            raise InputError(
                f"Kafka at {self.connection.broker} confirmed only the first {self.sent:,} "
                f"snapshots: {error}"
            ) from error
