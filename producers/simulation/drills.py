"""Drills: synthetic transients from a small generator in the bundle. They are not plant data."""

import numpy as np

from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.messages import NORMAL
from producers.simulation.faults import with_noise

NODES_BEFORE, NODES_AFTER = 20, 36
MAX_ROWS = 1_000_000


def node_ages(turn: int, end: int) -> np.ndarray:
    """The ages at the generator's nodes, in ticks: dense after the onset and after the trip."""
    before = _spaced(turn - 1, NODES_BEFORE)
    return np.append(before, turn + _spaced(max(end - turn, NODES_AFTER), NODES_AFTER))


def _spaced(span: int, count: int) -> np.ndarray:
    steps = np.arange(count)
    return np.minimum(np.maximum(steps, span * (steps / (count - 1)) ** 3), span)


def sizes(bundle: Bundle) -> dict[str, tuple[float, float] | None]:
    """The scenarios that can be drilled, each with its range of sizes if it has one."""
    tables = bundle.arrays("drills")
    ranges: dict[str, tuple[float, float] | None] = {NORMAL: None}
    for label in np.unique(tables["label"]):
        own = tables["size"][tables["label"] == label]
        ranges[bundle.plant.labels[label]] = (
            (own.min().item(), own.max().item()) if own.any() else None
        )
    return ranges


def drill(
    bundle: Bundle,
    scenario: str,
    size: float | None = None,
    *,
    onset_s: float = 300,
    duration_s: float = 1800,
    seed: int = 0,
) -> np.ndarray:
    """Noisy readings, a row each period. With no size, the middle of the scenario's range."""
    plant, tables = bundle.plant, bundle.arrays("drills")
    rows = duration_s / plant.period_s
    if not 1 <= rows <= MAX_ROWS or not 0 <= onset_s < np.inf:
        raise InputError(
            f"expected a drill of {plant.period_s:g} to {MAX_ROWS * plant.period_s:g} s and an "
            f"onset of 0 s or more, got {duration_s:g} s and {onset_s:g} s"
        )
    size = _checked_size(bundle, scenario, size)
    ages = np.arange(int(rows)) - onset_s / plant.period_s
    change = _course(tables, plant.labels.index(scenario), size, ages) if scenario != NORMAL else 0
    levels = np.broadcast_to(tables["centre"] + change, (len(ages), len(plant.tags)))
    values = np.clip(plant.from_levels(levels), *plant.stops)
    return with_noise(plant, values, np.random.default_rng(seed))


def _checked_size(bundle: Bundle, scenario: str, size: float | None) -> float:
    ranges = sizes(bundle)
    if scenario not in ranges:
        raise InputError(f"no drill for {scenario!r}: expected one of {', '.join(ranges)}")
    span = ranges[scenario]
    if span is None:
        return 0.0
    if size is not None and not span[0] <= size <= span[1]:
        raise InputError(f"expected a {scenario} size of {span[0]:g} to {span[1]:g}, got {size:g}")
    return sum(span) / 2 if size is None else size


def _course(tables: dict[str, np.ndarray], label: int, size: float, ages: np.ndarray) -> np.ndarray:
    nearest = np.where(tables["label"] == label, np.abs(tables["size"] - size), np.inf).argmin()
    own = tables["family"] == tables["family"][nearest]
    basis = [np.interp(size, tables["size"][own], column) for column in tables["basis"][own].T]
    levels = np.tensordot(basis, tables["coefficients"], 1)
    nodes = node_ages(round(tables["turn"][nearest]), tables["end"][nearest])
    return np.array([np.interp(ages, nodes, column) for column in levels.T]).T
