"""Recordings as a live feed: all units on one schedule, published to Kafka."""

import asyncio
import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from monitor.errors import InputError
from monitor.kafka.connection import Connection
from monitor.kafka.decoding import MAX_NAME, NAME
from monitor.kafka.publishing import Publisher
from monitor.messages import SYNTHETIC, Snapshot
from producers.files.recordings import Recording, snapshots
from producers.simulation.injection import Degradation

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
    clock, playing = asyncio.get_running_loop().time, set[str]()
    async with Publisher(connection) as publisher:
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
