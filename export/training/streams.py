"""Training streams: clean runs as a control room would deliver them, afresh for every epoch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from export.data.dataset import Run
from monitor.alarms.rules import TRUE
from monitor.messages import NORMAL
from monitor.models.validation import screen
from monitor.models.windows import WINDOW, Features, Scaling, windows_at
from monitor.plant import Plant
from producers.simulation.faults import Fault, offset, with_fault

FEWEST_STREAMS = 24  # of one scenario in an epoch, however few its runs
LIES: dict[Fault, float] = {"stick": 0.15, "zero": 0.1, "step": 0.35, "drift": 0.3, "spike": 0.1}
SAME_START = 6  # deviations within which two runs begin in the same state


@dataclass(frozen=True)
class Wear:
    """The share of streams that suffer each mishap."""

    lying: float = 0.0
    moved_start: float = 0.0  # so that a run's initial state does not give its label away
    losses: float = 0.5
    late: float = 0.2
    noise: float = 0.88
    healthy: float = 0.12  # streams with no fault at all, for each one with a fault


class Epoch(NamedTuple):
    """Streams end to end on one tape, an empty window apart. Each field has a row a snapshot."""

    levels: np.ndarray  # as delivered
    truth: np.ndarray  # with the calibration bias, but no noise, loss or lie
    label: np.ndarray
    age: np.ndarray  # ticks since the onset; 0 before it
    left: np.ndarray  # ticks to the stream's end; -1 between streams
    until: np.ndarray  # ticks to each event: 0 once it has happened, inf if it is never seen
    departure: np.ndarray  # the truth's distance from its state at the onset

    def features(self, scaling: Scaling, rows: np.ndarray) -> Features:
        return scaling.features(windows_at(self.levels, rows))


def starts(plant: Plant, runs: list[Run]) -> list[int]:
    """For each run, the index of the first one that stands in the same state at its onset."""
    levels = plant.to_levels(
        np.array([run.values[0 if run.healthy else run.onset] for run in runs])
    )
    firsts: list[int] = []
    for index, level in enumerate(levels):
        near = (i for i in set(firsts) if not (np.abs(levels[i] - level) > SAME_START).any())
        firsts.append(min(near, default=index))
    return firsts


def healthy_runs(plant: Plant, runs: list[Run]) -> list[Run]:
    """The normal runs, and each distinct lead-in of the others, held where it ends."""
    faulty = [run for run in runs if not run.healthy]
    leads = [faulty[index] for index in sorted(set(starts(plant, faulty)))]
    held = [run.values[np.minimum(np.arange(run.onset + 150), run.onset)] for run in leads]
    return [run for run in runs if run.healthy] + [
        replace(run, scenario=NORMAL, size=None, onset=len(values) - 1, values=values)
        for run, values in zip(leads, held, strict=True)
    ]


class Streams:
    def __init__(self, plant: Plant, runs: list[Run], wear: Wear, seed: int) -> None:
        self.plant, self.wear, self.rng = plant, wear, np.random.default_rng(seed)
        self.healthy = healthy_runs(plant, runs)
        counts = Counter(run.scenario for run in runs)
        faulty = [run for run in runs if not run.healthy]
        self.runs = [
            run for run in faulty for _ in range(-(-FEWEST_STREAMS // counts[run.scenario]))
        ]
        wanted = max(wear.healthy, 1 / len(plant.labels)) * len(self.runs)
        self.runs += self.healthy * int(np.ceil(wanted / len(self.healthy)))
        self.events = [plant.rule(event.when) for event in plant.events]

    def epoch(self) -> Epoch:
        streams = [self._stream(run) for run in self.runs]
        return Epoch(*map(np.concatenate, zip(*streams, strict=True)))

    def __iter__(self) -> Iterator[Epoch]:
        while True:
            yield self.epoch()

    def _happens(self, share: float) -> bool:
        return self.rng.random() < share

    def _stream(self, run: Run) -> Epoch:
        plant, rng = self.plant, self.rng
        clean, onset = self._retimed(run)
        levels = plant.to_levels(clean)
        departure = np.sqrt(np.nansum((levels - levels[min(onset, len(clean) - 1)]) ** 2, axis=1))
        happened = [np.maximum.accumulate(rule(clean) == TRUE) for rule in self.events]
        rows = np.arange(len(clean))
        firsts = np.array([each.argmax() if each.any() else np.inf for each in happened])

        truth = readings = self._moved(run, clean, onset)
        if self._happens(self.wear.noise):
            truth = offset(plant, truth, rng.standard_normal(len(plant.tags)))
            readings = offset(plant, truth, rng.standard_normal(truth.shape, np.float32))
        readings = self._with_losses(self._with_lies(readings), onset)

        first = rng.integers(len(clean) // 2) if self._happens(self.wear.late) else 0
        stream = Epoch(
            screen(plant, readings)[0],
            plant.to_levels(truth).astype(np.float32),
            np.where(rows > onset, plant.labels.index(run.scenario), 0),
            np.maximum(rows - onset, 0),
            rows[::-1],
            np.maximum(firsts - rows[:, None], 0),
            departure,
        )
        return Epoch(*(_padded(each[first:]) for each in stream))

    def _retimed(self, run: Run) -> tuple[np.ndarray, int]:
        """A lead-in of any length, and perhaps an onset between two snapshots."""
        values, onset = run.values, run.onset
        if not run.healthy and self._happens(0.4):
            phase = self.rng.random()
            values, onset = (1 - phase) * values[:-1] + phase * values[1:], onset - 1
        lead = int(self.rng.integers(1, WINDOW + 10))
        return np.vstack([np.repeat(run.values[:1], lead, axis=0), values]), onset + lead

    def _moved(self, run: Run, values: np.ndarray, onset: int) -> np.ndarray:
        if run.healthy or not self._happens(self.wear.moved_start):
            return values
        other = self.healthy[self.rng.integers(len(self.healthy))].values[0]
        start = run.values[run.onset]
        shift = np.nan_to_num(self.plant.to_levels(other) - self.plant.to_levels(start))
        values = np.where(np.arange(len(values))[:, None] <= onset, start, values)
        return np.clip(offset(self.plant, values, shift), *self.plant.stops)

    def _with_lies(self, values: np.ndarray) -> np.ndarray:
        """One instrument after another fails for a while, then recovers."""
        if not self._happens(self.wear.lying):
            return values
        rng, values = self.rng, values.copy()
        start = int(rng.integers(60)) * self._happens(0.8)
        while start < len(values):
            stop = start + int(rng.integers(5, 130))
            column = int(rng.integers(values.shape[1]))
            error = np.exp(rng.uniform(np.log(8), np.log(200)))
            error *= rng.choice([-1, -1 if self.plant.instruments[column].believe_rise else 1])
            fault = list(LIES)[rng.choice(len(LIES), p=list(LIES.values()))]
            span = slice(start, stop)
            values[span] = with_fault(self.plant, values[span], fault, column, 0, error, 100)
            start = stop + int(rng.integers(-15, 25).clip(start - stop + 1))
        return values

    def _with_losses(self, values: np.ndarray, onset: int) -> np.ndarray:
        if not self._happens(self.wear.losses):
            return values
        rng, (rows, columns) = self.rng, values.shape
        dying = rng.random(columns) < (0.65 if self._happens(0.15) else 0.35) * rng.random()
        latest = rng.choice([min(onset, rows) + 30, rows])
        deaths = np.where(dying, rng.integers(-20, latest, columns), rows)
        lost = np.arange(rows)[:, None] >= deaths
        lost |= rng.random(values.shape, np.float32) < 0.04 * rng.random()
        gap = rng.integers(rows)
        lost[gap : gap + rng.integers(1, 20) * self._happens(0.2)] = True
        return np.where(lost, np.nan, values)


def _padded(field: np.ndarray) -> np.ndarray:
    blank = np.nan if field.dtype.kind == "f" else -1
    return np.concatenate([np.full((WINDOW - 1, *field.shape[1:]), blank, field.dtype), field])
