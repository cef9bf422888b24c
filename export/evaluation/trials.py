"""A trial is a clean run as a control room might deliver it, with what the engine made of it."""

from dataclasses import dataclass, replace

import numpy as np

from export.data.dataset import Run
from monitor.engine import Engine
from monitor.messages import Assessment
from monitor.plant import Plant
from producers.files.recordings import Recording
from producers.simulation.faults import FAULTS, offset, with_fault


@dataclass(frozen=True)
class Trial:
    run: Run
    onset: int  # the last untouched row; negative where the trial starts after it
    clean: np.ndarray
    truth: np.ndarray  # with the calibration bias
    readings: np.ndarray
    assessments: tuple[Assessment, ...] = ()

    def after(self, ticks: int) -> tuple[Assessment, ...]:
        """From so many ticks after the onset, or after a late start."""
        return self.assessments[max(self.onset, 0) + ticks :]


def noisy(plant: Plant, run: Run, rng: np.random.Generator) -> Trial:
    """Noise and bias, after a steady lead-in that hides when the fault comes."""
    lead = int(rng.integers(30, 90))
    clean = np.vstack([np.repeat(run.values[:1], lead, axis=0), run.values])
    truth = offset(plant, clean, rng.standard_normal(len(plant.tags)))
    readings = offset(plant, truth, rng.standard_normal(truth.shape))
    return Trial(run, 0 if run.healthy else run.onset + lead, clean, truth, readings)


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


def assessed(engine: Engine, trial: Trial) -> Trial:
    times = engine.plant.period_s * np.arange(len(trial.readings))
    results = engine.assess(Recording("trial", times, trial.readings).snapshots(engine.plant))
    return replace(trial, assessments=tuple(r for r in results if isinstance(r, Assessment)))
