"""Fleets whose units play real recordings, each through noisy instruments of its own."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from export.data.dataset import list_entries
from export.data.manifest import Entry
from monitor.kafka.writing import Keyed
from monitor.messages import NORMAL, Snapshot
from monitor.plant import Plant
from producers.files.recordings import Recording, read
from producers.simulation.delivery import deliver
from producers.simulation.faults import with_noise
from tools.traffic import keyed

ACCIDENTS = 100  # recordings drawn from the data set
CALM_ROUNDS = 10  # NPPAD's faults start after this many snapshots
SHORTEST = 100  # rows
# Name, and the share of the units that have an accident.
MIXES = {"healthy": 0.0, "one in ten": 0.1, "all accidents": 1.0}


@dataclass(frozen=True)
class Fleet:
    plant: Plant
    values: np.ndarray  # rounds x units x instruments

    @property
    def units(self) -> int:
        return self.values.shape[1]

    def snapshots(self, tick: int) -> list[Snapshot]:
        """One round: a snapshot of every unit."""
        time, tags = tick * self.plant.period_s, self.plant.tags
        return [
            Snapshot(f"unit-{number}", time, dict(zip(tags, row, strict=True)), "bench")
            for number, row in enumerate(self.values[tick].tolist())
        ]

    def records(self, rounds: range) -> list[Keyed]:
        return [keyed(each) for tick in rounds for each in self.snapshots(tick)]


class Library:
    """A steady recording, and a seeded draw of the accidents."""

    def __init__(self, data: Path, plant: Plant, accidents: int = ACCIDENTS) -> None:
        self.plant, self.entries = plant, list_entries(data, plant)
        self.steady = read(next(e.path for e in self.entries if e.scenario == NORMAL), plant)
        self.accidents = dict(self._draw(accidents))

    def _draw(self, count: int) -> Iterator[tuple[Entry, Recording]]:
        faulty = [each for each in self.entries if each.scenario != NORMAL]
        for entry in random.Random(0).sample(faulty, min(count, len(faulty))):
            if len((recording := read(entry.path, self.plant)).times) >= SHORTEST:
                yield entry, recording

    def fleet(
        self, units: int, rounds: int, share: float, stagger: int = 0, lead: int = 0
    ) -> Fleet:
        """`share` of the units have an accident, each put off by up to `stagger` rounds.

        With a `lead` of steady rounds, the readings come as a site would deliver them.
        """
        rng, accidents = np.random.default_rng(0), cycle(self.accidents.values())
        values = np.empty((rounds, units, len(self.plant.tags)))
        stricken = set(rng.permutation(units)[: round(share * units)].tolist())
        for unit in range(units):
            recording = next(accidents) if unit in stricken else self.steady
            rows = np.maximum(np.arange(rounds) - lead - rng.integers(stagger + 1), 0)
            if lead:
                more = recording.values[np.append(rows, rows[-1] + 1 + np.arange(10))]
                delivered = deliver(self.plant, more, lead + CALM_ROUNDS, rng)
                values[:, unit] = delivered.readings[:rounds]
            else:
                values[:, unit] = with_noise(self.plant, recording.values[rows], rng)
        return Fleet(self.plant, values)
