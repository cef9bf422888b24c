"""Drills: synthetic transients from a small generator in the bundle. They are not plant data."""

from typing import NamedTuple

import numpy as np

from monitor.alarms.rules import TRUE
from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.messages import NORMAL
from monitor.plant import Plant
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
    if not bundle.has("drills"):
        return {}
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
    plant, courses = bundle.plant, Courses(bundle)
    if not 0 <= onset_s < np.inf:
        raise InputError(f"expected an onset of 0 s or more, got {onset_s:g} s")
    size = courses.checked_size(scenario, size)
    ages = np.arange(rows_in(duration_s, plant)) - onset_s / plant.period_s
    change = courses.of(scenario, size).at(ages) if scenario != NORMAL else 0
    levels = np.broadcast_to(courses.centre + change, (len(ages), len(plant.tags)))
    values = np.clip(plant.from_levels(levels), *plant.stops)
    return with_noise(plant, values, np.random.default_rng(seed))


def rows_in(duration_s: float, plant: Plant) -> int:
    if not 1 <= duration_s / plant.period_s <= MAX_ROWS:
        raise InputError(
            f"expected a drill of {plant.period_s:g} to {MAX_ROWS * plant.period_s:g} s, "
            f"got {duration_s:g} s"
        )
    return int(duration_s / plant.period_s)


def interpolated(at: np.ndarray, nodes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Between rows that stand at rising nodes, and level beyond them."""
    places = np.interp(at, nodes, np.arange(len(nodes)))
    below = places.astype(int)
    above = np.minimum(below + 1, len(nodes) - 1)
    return rows[below] + (places - below)[..., None] * (rows[above] - rows[below])


class FaultCourse(NamedTuple):
    """One fault of one size. Ages are in ticks, and levels count from the plant's centre."""

    nodes: np.ndarray
    levels: np.ndarray
    trip: float  # the age at which the profile's first event comes; infinite if it never does

    def at(self, ages: np.ndarray) -> np.ndarray:
        return interpolated(ages, self.nodes, self.levels)

    def change(self, ages: np.ndarray) -> np.ndarray:
        return self.at(ages) - self.levels[0]


class Courses:
    """The generator: splines over the size, for each family of runs that take a like course."""

    def __init__(self, bundle: Bundle) -> None:
        self.plant, self.sizes = bundle.plant, sizes(bundle)
        self._tables = bundle.arrays("drills")
        self.centre = self._tables["centre"]
        self._trip = self.plant.rule(self.plant.events[0].when) if self.plant.events else None

    def checked_size(self, scenario: str, size: float | None) -> float:
        if scenario not in self.sizes:
            known = ", ".join(self.sizes)
            raise InputError(f"no drill for {scenario!r}: expected one of {known}")
        span = self.sizes[scenario]
        if span is None:
            return 0.0
        if size is not None and not span[0] <= size <= span[1]:
            raise InputError(
                f"expected a {scenario} size of {span[0]:g} to {span[1]:g}, got {size:g}"
            )
        return sum(span) / 2 if size is None else size

    def of(self, scenario: str, size: float) -> FaultCourse:
        tables, label = self._tables, self.plant.labels.index(scenario)
        nearest = np.where(tables["label"] == label, np.abs(tables["size"] - size), np.inf).argmin()
        own = tables["family"] == tables["family"][nearest]
        basis = interpolated(np.array(size), tables["size"][own], tables["basis"][own])
        levels = np.tensordot(basis[basis != 0], tables["coefficients"][basis != 0], 1)
        turn = round(tables["turn"][nearest])
        last = self.plant.from_levels(self.centre + levels[-1:])
        trips = self._trip is not None and self._trip(last)[0] == TRUE
        return FaultCourse(
            node_ages(turn, tables["end"][nearest]), levels, turn if trips else np.inf
        )
