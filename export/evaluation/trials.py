"""A trial is a clean run as a control room might deliver it, with what the engine made of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from export.data.dataset import Run, has_noise
from monitor.engine import Engine
from monitor.messages import Assessment
from monitor.models.tuning import SETTLED_S
from monitor.plant import Plant
from producers.files.recordings import Recording
from producers.simulation.delivery import Disturbance, at_rows, deliver
from producers.simulation.faults import FAULTS, with_fault

COMMISSIONING = 120  # steady rows before a fault at a site


@dataclass(frozen=True)
class Trial:
    run: Run
    onset: int  # the last untouched row; negative where the trial starts after it
    clean: np.ndarray
    truth: np.ndarray  # with the calibration bias
    readings: np.ndarray
    sent: np.ndarray | None = None  # the rows that reach the monitor; by default, all
    assessments: tuple[Assessment, ...] = ()

    def after(self, ticks: int) -> tuple[Assessment, ...]:
        """From so many ticks after the onset, or after a late start."""
        return self.assessments[max(self.onset, 0) + ticks :]


def noisy(plant: Plant, run: Run, rng: np.random.Generator) -> Trial:
    """Noise and bias, after a steady lead-in that hides when the fault comes."""
    return delivered(plant, run, rng, (), int(rng.integers(30, 90)))


def at_a_site(
    plant: Plant, run: Run, rng: np.random.Generator, disturbances: Collection[Disturbance]
) -> Trial:
    return delivered(plant, run, rng, disturbances, COMMISSIONING + int(rng.integers(60)))


def delivered(
    plant: Plant,
    run: Run,
    rng: np.random.Generator,
    disturbances: Collection[Disturbance],
    lead: int,
) -> Trial:
    clean = np.vstack([np.repeat(run.values[:1], lead, axis=0), run.values])
    truth, readings, sent, source = deliver(plant, clean, run.onset + lead, rng, disturbances)
    onset = 0 if run.healthy else run.onset + lead
    return Trial(run, onset, at_rows(clean, source), truth, readings, sent)


def as_recorded(run: Run) -> Trial:
    return Trial(run, 0 if run.healthy else run.onset, run.values, run.values, run.values)


def needs_noise(plant: Plant, runs: Sequence[Run]) -> bool:
    return 2 * sum(has_noise(plant, run) for run in runs) < len(runs)


def with_losses(plant: Plant, trial: Trial, share: float, rng: np.random.Generator) -> Trial:
    """A share of the instruments die, each at its own time, up to 30 snapshots after the onset."""
    readings = trial.readings
    for column in rng.permutation(len(plant.tags))[: round(share * len(plant.tags))]:
        readings = with_fault(plant, readings, "drop", column, int(rng.integers(trial.onset + 30)))
    return replace(trial, readings=readings)


def with_liar(plant: Plant, trial: Trial, rng: np.random.Generator) -> Trial:
    """Any one instrument sticks, zeroes, steps, drifts or spikes, from about the onset."""
    fault, column = FAULTS[rng.integers(1, len(FAULTS))], int(rng.integers(len(plant.tags)))
    start = max(trial.onset + int(rng.integers(-10, 30)), 0)
    readings = with_fault(plant, trial.readings, fault, column, start, rng.choice([-30, 30]))
    return replace(trial, readings=readings)


def joined_late(trial: Trial, rng: np.random.Generator) -> Trial:
    """The monitor is switched on 30 to 90 snapshots into the transient, or half-way through it."""
    missed = min(int(rng.integers(30, 90)), (len(trial.clean) - trial.onset) // 2)
    rows = slice(trial.onset + missed, None)
    return Trial(trial.run, -missed, trial.clean[rows], trial.truth[rows], trial.readings[rows])


def assessed(engine: Engine, trials: Sequence[Trial]) -> list[Trial]:
    """A row that was not sent shows the assessment before it, as a user would see it."""
    plant, feeds = engine.plant, []
    for number, trial in enumerate(trials):
        rows = np.arange(len(trial.readings))
        rows = rows if trial.sent is None else rows[trial.sent]
        feeds.append(Recording(str(number), plant.period_s * rows, trial.readings[rows]))
    results = engine.fresh().assess([each for feed in feeds for each in feed.snapshots(plant)])
    seen: list[list[Assessment]] = [[] for _ in trials]
    for each in results:
        if isinstance(each, Assessment):
            own = seen[int(each.unit)]
            own += own[-1:] * (round(each.time / plant.period_s) - len(own)) + [each]
    return [
        replace(trial, assessments=(*own, *own[-1:] * (len(trial.readings) - len(own))))
        for trial, own in zip(trials, seen, strict=True)
    ]


def settles(plant: Plant, run: Run) -> bool:
    return any(each.settles for each in plant.scenarios if each.name == run.scenario)


def until_settled(plant: Plant, run: Run) -> Run:
    """A fault that ends in another normal state is rightly called normal after that."""
    rows = run.onset + round(SETTLED_S / plant.period_s) if settles(plant, run) else None
    return replace(run, values=run.values[:rows], hidden=run.hidden[:rows])
