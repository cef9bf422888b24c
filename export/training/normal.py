"""Fits normal operation: its states, how the plant moves between them, and the inputs' scaling."""

import numpy as np

from export.data.dataset import Run
from export.training.operation import RAMP_S, healthy_runs, steady_states
from monitor.models.windows import Scaling
from monitor.plant import Plant
from producers.simulation.delivery import at_rows

MODES = 14
FINEST = 0.02  # deviations a period; a direction in which the plant moves less gets no mode
STATE_SPACING = 1.5  # deviations between the states that a unit may be first seen in
MOST_STATES = 600
PLAIN_STEP = 6  # times the recording's own noise


def fit_scaling(plant: Plant, runs: list[Run]) -> Scaling:
    levels = plant.to_levels(np.concatenate([run.values for run in runs]))
    firsts = plant.to_levels(np.array([run.values[0] for run in runs]))
    centre = np.nanmedian(firsts, axis=0)
    spread = np.maximum(np.sqrt(np.nanmean((levels - centre) ** 2, axis=0)), 10)
    return Scaling(centre.astype(np.float32), spread.astype(np.float32))


def fit_normal(plant: Plant, runs: list[Run], scaling: Scaling) -> dict[str, np.ndarray]:
    """The tables that `monitor.models.calibration.Normal` describes."""

    def levels(run: Run) -> np.ndarray:
        known = plant.to_levels(run.values)
        return np.where(np.isnan(known), scaling.centre, known)

    healthy = list(map(levels, healthy_runs(plant, runs)))
    steps = np.concatenate([_steps(each, span) for each in healthy for span in (1, 8)])
    states = np.concatenate(healthy)
    tables = scaling._asdict()
    if steady := steady_states(plant, runs):
        curve = levels(steady)
        tables |= {"loads": steady.values[:, plant.tags.index(plant.load)], "states": curve}
        pace = (len(curve) - 1) * plant.period_s / RAMP_S[0]
        steps = np.concatenate([steps, np.diff(curve, axis=0) * pace])
        dense = at_rows(curve, np.arange(len(curve) - 1, 0, -1 / 8))
        states = np.concatenate([dense, curve[:1], [each[0] for each in healthy]])
    states = _thinned(states)
    astray = [
        each - states[np.abs(each - states).sum(axis=1).argmin()] for each in np.vstack(healthy)
    ]
    modes, leftover = _modes(steps)
    tables |= {"starts": states, "modes": modes, "leftover": leftover}
    tables["swing"] = np.abs(astray).max(axis=0)
    return {name: table.astype(np.float32) for name, table in tables.items()}


def _steps(levels: np.ndarray, span: int) -> np.ndarray:
    """The changes in a period, measured over `span` of them, that are more than noise."""
    noise = np.median(np.abs(np.diff(levels, 2, axis=0)), axis=0)
    changes = levels[span:] - levels[:-span]
    return changes[(np.abs(changes) > PLAIN_STEP * noise + 0.5).any(axis=1)] / span


def _modes(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The longest axes of the smallest ellipsoid that holds every step, and the variance left."""
    floor = FINEST**2 * np.eye(steps.shape[1])
    weights, shape = np.ones(len(steps)), 0 * floor
    for _ in range(50 * bool(len(steps))):  # Titterington's multiplicative update
        shape = (steps.T * weights) @ steps / weights.sum()
        weights *= np.einsum("si,si->s", steps @ np.linalg.inv(shape + floor), steps)
        weights /= weights.max()
    variances, axes = np.linalg.eigh(shape)
    longest = np.flatnonzero(variances > FINEST**2)[::-1][:MODES]
    modes = (axes[:, longest] * np.sqrt(variances[longest])).T
    return modes, np.maximum(shape.diagonal() - (modes**2).sum(axis=0), 0)


def _thinned(states: np.ndarray) -> np.ndarray:
    """Each state is near one that is kept. Noisy recordings get a wider spacing."""
    kept, distances = [0], np.abs(states - states[0]).max(axis=1)
    while distances.max() > STATE_SPACING and len(kept) < MOST_STATES:
        kept.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(states - states[kept[-1]]).max(axis=1))
    return states[sorted(kept)]
