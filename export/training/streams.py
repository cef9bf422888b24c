"""Training streams: clean runs as sites would deliver them, afresh for every epoch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from export.data.dataset import Run
from export.training.operation import Operation
from monitor.alarms.rules import TRUE
from monitor.models.windows import WINDOW, Features, Scaling
from monitor.plant import Plant
from producers.simulation.delivery import Disturbance, at_rows, deliver
from producers.simulation.faults import Fault, offset, with_fault

FEWEST_STREAMS = 24  # of one scenario in an epoch, however few its runs
LIES: dict[Fault, float] = {"stick": 0.15, "zero": 0.1, "step": 0.35, "drift": 0.3, "spike": 0.1}
# The chance of each disturbance in a stream from a site.
DISTURBED: dict[Disturbance, float] = {
    "mismatch": 0.6,
    "offsets": 0.6,
    "lags": 0.55,
    "rough": 0.6,
    "historian": 0.55,
    "slow": 0.3,
    "gap": 0.2,
}
IDEAL: dict[Disturbance, float] = {"gap": 0.1, "slow": 0.05}  # and in any other
UNCALIBRATED = 0.5  # deviations of an offset that calibration leaves
MANOEUVRE_ROWS = 400


@dataclass(frozen=True)
class Wear:
    """The share of streams that suffer each mishap."""

    site: float = 0.55  # the rest have the profile's own noise
    lying: float = 0.0
    moved_start: float = 0.0  # so that a run's initial state does not give its label away
    losses: float = 0.4
    late: float = 0.15
    noise: float = 0.93
    # Further streams, for each one that is a recorded fault.
    healthy: float = 0.12
    in_manoeuvre: float = 0.15
    pairs: float = 0.1


class Epoch(NamedTuple):
    """Streams end to end on one tape, an empty window apart. Each field has a row a period."""

    levels: np.ndarray  # as delivered, less the offsets that calibration would have found
    truth: np.ndarray  # the same with no noise, loss or lie
    lie: np.ndarray  # by how much an instrument's fault has moved the reading
    hidden: np.ndarray  # the inferred quantities
    sent: np.ndarray  # 1 where a snapshot came
    label: np.ndarray
    age: np.ndarray  # ticks since the onset; 0 before it
    left: np.ndarray  # ticks to the stream's end; -1 between streams
    until: np.ndarray  # ticks to each event: 0 once it has happened, inf if it is never seen
    departure: np.ndarray  # the plant's distance from its state at the onset

    def features(self, scaling: Scaling, rows: np.ndarray) -> Features:
        return scaling.along(self.levels, rows)


class Streams:
    def __init__(self, plant: Plant, runs: list[Run], wear: Wear, seed: int) -> None:
        self.plant, self.wear, self.rng = plant, wear, np.random.default_rng(seed)
        self.operation = Operation(plant, runs, self.rng)
        counts = Counter(run.scenario for run in runs)
        faulty = [run for run in runs if not run.healthy]
        self.runs = [
            run for run in faulty for _ in range(-(-FEWEST_STREAMS // counts[run.scenario]))
        ]
        self.events = [plant.rule(event.when) for event in plant.events]

    def epoch(self) -> Epoch:
        operation, wear, count = self.operation, self.wear, len(self.runs)
        healthy = max(wear.healthy, 1 / len(self.plant.labels)) * max(count, FEWEST_STREAMS)
        runs = self.runs + operation.normal
        runs += [operation.manoeuvre(MANOEUVRE_ROWS) for _ in range(int(healthy))]
        if operation.gentle:
            runs += [operation.in_manoeuvre() for _ in range(int(wear.in_manoeuvre * count))]
            runs += [operation.pair() for _ in range(int(wear.pairs * count))]
        return Epoch(*map(np.concatenate, zip(*map(self._stream, runs), strict=True)))

    def __iter__(self) -> Iterator[Epoch]:
        while True:
            yield self.epoch()

    def _happens(self, share: float) -> bool:
        return self.rng.random() < share

    def _stream(self, run: Run) -> Epoch:
        plant, rng = self.plant, self.rng
        run = self._moved(self._retimed(run))
        chances = DISTURBED if self._happens(self.wear.site) else IDEAL
        disturbances = [name for name, chance in chances.items() if self._happens(chance)]
        truth, readings, sent, source = deliver(plant, run.values, run.onset, rng, disturbances)
        readings = readings if self._happens(self.wear.noise) else truth
        clean, rows = at_rows(run.values, source), np.arange(len(source))
        onset = min(run.onset, len(rows) - 1)

        levels, truth, ideal = map(plant.to_levels, (readings, truth, clean))
        lying = self._with_lies(readings)
        lie = np.zeros_like(levels) if lying is readings else plant.to_levels(lying) - levels
        levels = np.where(self._lost(levels.shape, onset) | ~sent[:, None], np.nan, levels + lie)
        first = rng.integers(len(rows) // 2) if self._happens(self.wear.late) else 0
        found = truth[0] - ideal[0] + UNCALIBRATED * rng.random() * rng.normal(size=len(plant.tags))
        found = np.nan_to_num(found) * (first <= onset and self._happens(0.9))

        happened = [rule(clean) == TRUE for rule in self.events]
        firsts = np.array([each.argmax() if each.any() else np.inf for each in happened])
        measured = levels - found, truth - found, lie, at_rows(run.hidden, source)
        stream = (
            *(each.astype(np.float32) for each in measured),
            sent.astype(np.int8),
            np.where(rows > onset, plant.labels.index(run.scenario), 0),
            np.maximum(rows - onset, 0),
            rows[::-1],
            np.maximum(firsts - rows[:, None], 0),
            np.sqrt(np.nansum((ideal - ideal[onset]) ** 2, axis=1)),
        )
        return Epoch(*(_padded(each[first:]) for each in stream))

    def _retimed(self, run: Run) -> Run:
        """A lead-in of any length, and perhaps an onset between two snapshots."""
        lead = int(self.rng.integers(1, WINDOW + 10))
        phase = self.rng.random() * (not run.healthy and self._happens(0.4))
        rows = np.maximum(np.arange(-lead, len(run.values) - 1) + phase, 0)
        values, hidden = at_rows(run.values, rows), at_rows(run.hidden, rows)
        return replace(run, values=values, hidden=hidden, onset=run.onset + lead - bool(phase))

    def _moved(self, run: Run) -> Run:
        if run.healthy or not self._happens(self.wear.moved_start):
            return run
        normal = self.operation.normal
        other, start = normal[self.rng.integers(len(normal))].values[0], run.values[run.onset]
        shift = np.nan_to_num(self.plant.to_levels(other) - self.plant.to_levels(start))
        values = np.where(np.arange(len(run.values))[:, None] <= run.onset, start, run.values)
        return replace(run, values=np.clip(offset(self.plant, values, shift), *self.plant.stops))

    def _with_lies(self, values: np.ndarray) -> np.ndarray:
        """One instrument after another fails for a while, then recovers."""
        if not self._happens(self.wear.lying):
            return values
        rng, values = self.rng, values.copy()
        start = int(rng.integers(60)) * self._happens(0.8)
        while start < len(values):
            stop = start + int(rng.integers(5, 90))
            column = int(rng.integers(values.shape[1]))
            error = np.exp(rng.uniform(np.log(12), np.log(150)))
            error *= rng.choice([-1, -1 if self.plant.instruments[column].believe_rise else 1])
            fault = list(LIES)[rng.choice(len(LIES), p=list(LIES.values()))]
            span = slice(start, stop)
            values[span] = with_fault(self.plant, values[span], fault, column, 0, error, 100)
            start = stop + int(rng.integers(-15, 25).clip(start - stop + 1))
        return np.maximum(values, np.where(self.plant.relative, self.plant.stops[0], -np.inf))

    def _lost(self, shape: tuple[int, ...], onset: int) -> np.ndarray:
        """Instruments die, or were never there, and single readings go missing."""
        rng, (rows, columns) = self.rng, shape
        if not self._happens(self.wear.losses):
            return np.zeros(shape, bool)
        dying = rng.random(columns) < (0.65 if self._happens(0.25) else 0.35) * rng.random()
        deaths = rng.integers(-20, rng.choice([0, onset + 30, onset + 30, rows]), columns)
        lost = np.arange(rows)[:, None] >= np.where(dying, deaths, rows)
        return lost | (rng.random(shape, np.float32) < 0.04 * rng.random())


def _padded(field: np.ndarray) -> np.ndarray:
    blank = np.nan if field.dtype.kind == "f" else -1
    return np.concatenate([np.full((WINDOW - 1, *field.shape[1:]), blank, field.dtype), field])
