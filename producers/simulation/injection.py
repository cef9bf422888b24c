"""What a replay adds on request: drills, and seeded faults over a recording's chunks."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.plant import Plant
from producers.files.recordings import Recording
from producers.files.tables import key
from producers.simulation.drills import drill, sizes
from producers.simulation.faults import FAULTS, Fault, offset, with_fault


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


def parse_drill(
    text: str, bundle: Bundle, onset_s: float, duration_s: float, seed: int
) -> Recording:
    """SCENARIO[:SIZE], as in "LOCA:40"."""
    parts = re.fullmatch(r"(.*?)(?::(\d+\.?\d*))?", text.strip(), re.DOTALL)
    assert parts is not None
    scenario = {key(label): label for label in bundle.plant.labels}.get(key(parts[1]), parts[1])
    size = float(parts[2]) if parts[2] else None
    if size is not None and scenario in bundle.plant.labels and not sizes(bundle).get(scenario):
        raise InputError(f"--drill: {scenario} has no size, got {text!r}")
    values = drill(bundle, scenario, size, onset_s=onset_s, duration_s=duration_s, seed=seed)
    unit = "-".join(filter(None, ["drill", scenario, parts[2]]))
    return Recording(unit, np.arange(len(values)) * bundle.plant.period_s, values)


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
