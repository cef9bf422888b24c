"""The network's tables: each instrument's expected change, given the fault and its age."""

import math
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from monitor.alarms.rules import TRUE
from monitor.compiled import compiled, inner
from monitor.messages import URGENCY
from monitor.models.calibration import Normal
from monitor.models.tuning import ONSET_ODDS, SECOND_ODDS, TOLERANCE
from monitor.plant import Plant

TRIED_SIZES = 9  # of a family, in a search


class Courses(NamedTuple):
    """A fault is a size within a family of runs. Faults lie in order, family by family."""

    ages: np.ndarray  # the tables' nodes, in ticks
    means: np.ndarray  # faults x ages x instruments
    variances: np.ndarray  # of their error
    starts: np.ndarray  # families x instruments: the state before the onset
    bounds: np.ndarray  # families x (first, last) fault


class Traits(NamedTuple):
    """Of the plant's instruments."""

    growth: np.ndarray  # the noise of those whose level is a logarithm, and 0 for the others
    believed: np.ndarray  # a rise is never put down to the instrument
    modes: np.ndarray  # see `calibration.Normal`
    leftover: np.ndarray


class Faults(NamedTuple):
    """What is known beforehand of a hypothesis's families."""

    labels: list[int]
    log_prior: float
    settles: bool  # it ends in another normal state, and only its speed tells it from a manoeuvre


class Network:
    def __init__(self, plant: Plant, tables: dict[str, np.ndarray], normal: Normal) -> None:
        self.plant, self.normal = plant, normal
        self.urgency = [0, *(URGENCY[each.priority] for each in plant.scenarios)]  # by label
        self._trip = plant.rule(plant.events[0].when) if plant.events else None
        family, self.sizes = tables["family"], tables["size"]
        gaps = tables.get("size_gap", np.zeros(len(family)))
        self._by_fault = np.column_stack([self.sizes, tables["size_step"], gaps]).tolist()
        families = np.arange(family.max() + 1)
        bounds = np.stack(
            [family.searchsorted(families), family.searchsorted(families, "right") - 1], 1
        )
        self.courses = Courses(
            tables["ages"].astype(float),
            _expand(tables["mean_basis"], tables["mean"]),
            _expand(tables["scale_basis"], tables["scale"] ** 2),
            tables["starts"].astype(np.float32),
            bounds,
        )
        self.labels: list[int] = tables["label"][bounds[:, 0]].tolist()  # by family
        self.families = [each for each, label in enumerate(self.labels) if label]
        counts = np.bincount(tables["label"])[self.labels]
        self._log_prior = ONSET_ODDS - np.log(counts)  # of a fault
        tried = [_tried(first, last, self.sizes) for first, last in bounds]
        self.tried = np.array([*zip_longest(*tried, fillvalue=np.nan)]).T.copy()  # by family
        # Courses add up only while the plant answers in proportion, which a trip ends.
        early = np.abs(self.courses.means[bounds[:, 0], min(6, len(tables["ages"]) - 1)])
        gentle = (early > TOLERANCE.violent).mean(axis=1) < 1 / 3
        self.additive = [each for each in self.families if gentle[each]]
        self._settles = np.array([False, *(each.settles for each in plant.scenarios)])
        self.faults = cache(self._faults)
        self.stops = plant.to_levels(plant.stops).astype(np.float32)
        self.no_change = np.zeros(len(plant.tags), np.float32)
        growth = np.where(plant.relative, plant.noise, 0).astype(np.float32)
        self.traits = Traits(growth, plant.believed, normal.modes, normal.leftover)
        self.tables = (*self.courses,), (*self.traits,)  # see `fitting.Given`

    def _faults(self, families: tuple[int, ...]) -> Faults:
        labels = [self.labels[each] for each in families]
        log_prior = float(self._log_prior[[*families]].sum()) + SECOND_ODDS * len(families[1:])
        return Faults(labels, log_prior, bool(labels and self._settles[labels].all()))

    def families_of(self, label: int) -> list[int]:
        return [each for each in self.families if self.labels[each] == label]

    def largest(self, label: int) -> float:
        """Of the sizes that were trained on."""
        return float(self.sizes[self.courses.bounds[self.families_of(label), 1]].max())

    def tripped(self, levels: np.ndarray) -> bool:
        """Whether they show the profile's first event."""
        values = self.plant.from_levels(levels.astype(float))
        return self._trip is not None and self._trip(values[None])[0] == TRUE

    def telling(self, family: int, place: float, age: float) -> np.ndarray:
        """How much each instrument says about a fault's size, at that age."""
        ages, means, variances, _, bounds = self.courses
        node = min(int(ages.searchsorted(age)), len(ages) - 1)
        fault = min(int(place), bounds[family, 1] - 1)
        return (means[fault + 1, node] - means[fault, node]) ** 2 / (1 + variances[fault, node])

    def size(self, place: float) -> tuple[float, float, float]:
        """Of a fault or of a place between two; the step to the next; the gap to a trained one."""
        size, step, gap = self._by_fault[int(place)]
        return size + step * (place % 1), step, gap


def no_faults(instruments: int) -> dict[str, np.ndarray]:
    """Tables for a bundle that has none. Whatever is no manoeuvre is then unknown."""
    one, flat = np.zeros(1, int), np.zeros((1, 2, instruments), np.float32)
    tables = dict.fromkeys(["family", "label", "size", "size_step"], one)
    tables |= dict.fromkeys(["mean_basis", "scale_basis"], np.ones((1, 1), np.float32))
    return tables | {"ages": np.arange(2), "starts": flat[0, :1], "mean": flat, "scale": flat}


def _tried(first: int, last: int, sizes: np.ndarray) -> np.ndarray:
    """Sizes about evenly spaced in their cube root, since small ones differ most."""
    roots = np.cbrt(sizes[first : last + 1])
    count = 1 + round((TRIED_SIZES - 1) * np.ptp(roots) / max(roots[-1] * 0.78, 1e-9))
    wanted = np.linspace(roots[0], roots[-1], count)
    return np.unique(first + np.abs(roots[:, None] - wanted).argmin(axis=0)).astype(float)


def _expand(basis: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """A spline over sizes, as a table. Each fault draws on a few coefficients only."""
    flat = coefficients.reshape(len(coefficients), -1)
    table = np.empty((len(basis), flat.shape[1]), np.float32)
    _combine(basis, flat, table)
    return table.reshape(len(basis), *coefficients.shape[1:])


@compiled
def _combine(basis: np.ndarray, coefficients: np.ndarray, table: np.ndarray) -> None:
    for fault in range(len(basis)):
        table[fault] = 0
        for piece, weight in enumerate(basis[fault]):
            for at in range(table.shape[1] if weight else 0):
                table[fault, at] += weight * coefficients[piece, at]


@inner
def trace(
    courses: Courses,
    table: np.ndarray,
    families: np.ndarray,
    parameters: np.ndarray,
    ticks: np.ndarray,
    out: np.ndarray,
    slopes: bool,
) -> None:
    """Put the sum of the faults' rows of `table` at `ticks` in `out[0]`.

    The parameters are the logarithm of the pace, then each fault's place among its family's sizes
    and its onset in ticks. With `slopes`, the derivative by each goes to the next layers.
    """
    if not len(families):
        out[0] = 0
    pace = math.exp(parameters[0])
    for nth, family in enumerate(families):
        place, onset = parameters[1 + 2 * nth], parameters[2 + 2 * nth]
        _add_course(courses, table, family, place, onset, pace, ticks, out, slopes, nth)


@inner
def _add_course(
    courses: Courses,
    table: np.ndarray,
    family: int,
    place: float,
    onset: float,
    pace: float,
    ticks: np.ndarray,
    out: np.ndarray,
    slopes: bool,
    nth: int,
) -> None:
    """Interpolated in size and age. The first fault overwrites what `out` held."""
    ages, (first, last), zero = courses.ages, courses.bounds[family], np.float32(0)
    small = max(min(int(place), last - 1), first)
    large, up, node = min(small + 1, last), np.float32(place - small), 0
    for k in range(len(ticks)):
        age = min((ticks[k] - onset) * pace, ages[-1])
        if age <= 0:
            for i in range(0 if nth else out.shape[2]):
                out[0, k, i] = zero
            for i in range(out.shape[2] if slopes else 0):
                out[1, k, i] = out[1, k, i] if nth else zero
                out[2 + 2 * nth, k, i] = out[3 + 2 * nth, k, i] = zero
            continue
        while ages[node + 1] < age:
            node += 1
        span = ages[node + 1] - ages[node]
        on, rate = np.float32((age - ages[node]) / span), np.float32(1 / span)
        if not (slopes or up or nth):  # as in a search
            for i in range(out.shape[2]):
                early = table[small, node, i]
                out[0, k, i] = early + on * (table[small, node + 1, i] - early)
            continue
        by_onset, by_pace = np.float32(-pace) * rate, np.float32(age) * rate
        for i in range(out.shape[2]):
            early, late = table[small, node, i], table[small, node + 1, i]
            early_up, late_up = table[large, node, i] - early, table[large, node + 1, i] - late
            early, late = early + up * early_up, late + up * late_up
            out[0, k, i] = (out[0, k, i] if nth else zero) + early + on * (late - early)
            if slopes:
                out[1, k, i] = (out[1, k, i] if nth else zero) + by_pace * (late - early)
                out[2 + 2 * nth, k, i] = early_up + on * (late_up - early_up)
                out[3 + 2 * nth, k, i] = by_onset * (late - early)
