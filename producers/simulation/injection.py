"""What a replay adds on request: drills, and seeded faults over a recording's chunks."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.messages import NORMAL, Inject, Snapshot
from monitor.plant import Plant
from producers.files.recordings import Recording
from producers.files.tables import key
from producers.simulation.faults import FAULTS, Fault, offset, with_fault
from producers.simulation.script import FeedStyle, Script, inject, load_script, tell
from producers.simulation.stage import Stage, with_outages


@dataclass(frozen=True)
class Failure:
    """One instrument's fault. What is None is left to chance."""

    fault: Fault
    column: int | None
    time: float | None


def parse_failure(text: str, plant: Plant) -> Failure:
    """KIND[:TAG][@SECONDS], as in "stick:LVPZ@200"."""
    parts = re.fullmatch(r"(\w+)(?::(.+?))?(?:@(-?\d+\.?\d*))?", text.strip())
    fault = next((each for each in FAULTS if parts and key(parts[1]) == each), None)
    if parts is None or fault is None:
        raise InputError(
            f"--fault: expected KIND[:TAG][@SECONDS] with a kind of {', '.join(FAULTS)}, "
            f"got {text!r}"
        )
    columns = {key(tag): at for at, tag in enumerate(plant.tags)}
    if parts[2] and key(parts[2]) not in columns:
        raise InputError(f"--fault: expected one of the plant's instruments, got {parts[2]!r}")
    return Failure(fault, columns.get(key(parts[2] or "")), float(parts[3]) if parts[3] else None)


def parse_drill(text: str, stage: Stage, onset_s: float, duration_s: float) -> Script:
    """SCENARIO[:SIZE], as in "LOCA:40"."""
    parts = re.fullmatch(r"(.*?)(?::(\d+\.?\d*))?", text.strip(), re.DOTALL)
    assert parts is not None
    scenario = {key(label): label for label in stage.plant.labels}.get(key(parts[1]), parts[1])
    size = float(parts[2]) if parts[2] else None
    if (
        size is not None
        and scenario in stage.plant.labels
        and not stage.courses.sizes.get(scenario)
    ):
        raise InputError(f"--drill: {scenario} has no size, got {text!r}")
    faults = [] if scenario == NORMAL else [stage.fault(onset_s, scenario, size)]
    unit = "-".join(filter(None, ["drill", scenario, parts[2]]))
    return Script(1, unit, duration_s, faults=faults)


def performed(
    bundle: Bundle,
    drills: Sequence[str],
    exercises: Sequence[Path],
    timing_s: tuple[float, float],
    feed: FeedStyle,
    seed: int,
) -> list[tuple[Recording, list[Inject]]]:
    """Each synthetic unit's readings and its truth. `timing_s` is the drills' onset and length."""
    if not drills and not exercises:
        return []
    stage, plant, units = Stage(bundle), bundle.plant, []
    scripts = [
        *(parse_drill(each, stage, *timing_s) for each in drills),
        *map(load_script, exercises),
    ]
    for number, script in enumerate(map(feed.over, scripts)):
        recording = with_outages(plant, stage.perform(script, seed + number), script)
        units.append((recording, [inject(step, plant) for step in script.steps]))
    return units


def with_injects(
    cues: Iterable[tuple[float, Snapshot]], injects: Mapping[str, list[Inject]]
) -> Iterator[tuple[float, Snapshot]]:
    """Each run of a unit tells its injects once, as they come."""
    told: dict[str, tuple[str | None, list[Inject]]] = {}
    for seconds, snapshot in cues:
        if snapshot.unit in injects:
            if snapshot.unit not in told or told[snapshot.unit][0] != snapshot.run:
                told[snapshot.unit] = snapshot.run, []
            tell(snapshot, injects[snapshot.unit], told[snapshot.unit][1])
        yield seconds, snapshot


@dataclass(frozen=True)
class Degradation:
    plant: Plant
    noise: bool = False
    loss: float = 0  # the share of readings that are lost at random
    failures: Sequence[Failure] = ()

    def apply(
        self, chunks: Iterable[Recording], span: tuple[float, float], seed: Sequence[int]
    ) -> Iterator[Recording]:
        """The same for the same seed. `span` is the first and the last time."""
        choices, noise, losses = np.random.default_rng(seed).spawn(3)
        bias = choices.standard_normal(len(self.plant.tags))
        faults = [_Failing(self.plant, each, span, choices) for each in self.failures]
        for chunk in chunks:
            values = chunk.values
            if self.noise:
                values = offset(self.plant, values, bias + noise.standard_normal(values.shape))
            for fault in faults:
                values = fault.apply(chunk.times, values)
            if self.loss:
                values = np.where(losses.random(values.shape) < self.loss, math.nan, values)
            yield replace(chunk, values=values)


class _Failing:
    """A fault that carries on from one chunk to the next."""

    def __init__(
        self, plant: Plant, failure: Failure, span: tuple[float, float], rng: np.random.Generator
    ) -> None:
        column, time = int(rng.integers(len(plant.tags))), rng.uniform(span[0], sum(span) / 2)
        self.plant, self.fault = plant, failure.fault
        self.column = column if failure.column is None else failure.column
        self.time = time if failure.time is None else failure.time
        self.elapsed = 0  # rows

    def apply(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        start = int(np.searchsorted(times, self.time))
        if start == len(times):
            return values
        if not self.elapsed:
            self.stuck_at = values[start, self.column]
        values = with_fault(
            self.plant, values, self.fault, self.column, start, elapsed=self.elapsed
        )
        if self.fault == "stick":
            values[start:, self.column] = self.stuck_at
        self.elapsed += len(times) - start
        return values
