"""Turns a script into readings.

The plant stands in the steady state of its load, and each fault adds its own change to that, in
levels and within the end stops. This is a sum of single runs, not a simulation. A reactor trips
only once, so the effect of a plain trip is taken out of every course but the first that has one,
and from that trip on the load no longer matters.
"""

from dataclasses import replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.plant import Plant
from producers.files.recordings import Recording
from producers.simulation.drills import Courses, interpolated, rows_in
from producers.simulation.faults import with_fault, with_noise
from producers.simulation.script import FULL_POWER, FaultStep, Script, kind_of

LEAST_POWER = 30.0  # below it a plant runs on other controls
TRIP_S = 300  # by when a trip has had its effect
JOLT_S = 40  # for so long no two trips are alike, so a second one is bridged
BLOCK = 4096  # rows. A site's draws depend on the run's length, which an instructor may change


class Stage:
    def __init__(self, bundle: Bundle) -> None:
        self.plant, self.courses = bundle.plant, Courses(bundle)
        normal = bundle.arrays("normal") if bundle.has("normal") else {}
        self._loads = normal.get("loads", np.array([FULL_POWER]))
        self._states = normal.get("states", self.courses.centre[None])

    @property
    def least_power(self) -> float:
        return max(LEAST_POWER, float(np.ceil(self._loads[0])))

    def perform(self, script: Script, seed: int) -> Recording:
        """What the instruments read, before any of them fails."""
        plant, rng = self.plant, np.random.default_rng(seed)
        times = np.arange(rows_in(script.duration_s, plant)) * plant.period_s
        truth = np.clip(plant.from_levels(self._levels(script, times)), *plant.stops)
        readings = (_as_a_site_would if script.field else with_noise)(plant, truth, rng)
        every = max(1, round(script.every_s / plant.period_s))
        return Recording(script.unit, times, readings)[::every]

    def fault(self, at_s: float, name: str, points: float | None, grow_s: float = 0) -> FaultStep:
        """The step for a size in points. With none, the middle of the scenario's range."""
        points = self.courses.checked_size(name, points)
        if not self.courses.sizes[name]:
            return FaultStep(at_s, name)
        return FaultStep(at_s, name, points * kind_of(self.plant, name).size_per_point, grow_s)

    def _levels(self, script: Script, times: np.ndarray) -> np.ndarray:
        loads = np.append(self._load(script, times), FULL_POWER)
        states = interpolated(loads, self._loads, self._states)
        offset, total = states[:-1] - states[-1], self.courses.centre
        changes = sorted((self._change(step, times) for step in script.faults), key=itemgetter(1))
        for number, (change, trip_s) in enumerate(changes):
            if trip_s <= times[-1]:
                ages_s, plain = self._plain_trip
                effect = interpolated(times - trip_s, ages_s, plain)
                if number:
                    calm = (times <= max(trip_s + ages_s[0], 0)) | (times > trip_s + JOLT_S)
                    change = interpolated(times, times[calm], (change - effect)[calm])
                else:
                    offset *= 1 - np.clip(effect / np.where(plain[-1], plain[-1], np.inf), 0, 1)
            total = total + change
        return total + offset

    def _load(self, script: Script, times: np.ndarray) -> np.ndarray:
        if (least := min([script.power, *(s.to for s in script.power_changes)])) < self.least_power:
            raise InputError(
                f"expected a power of {self.least_power:g} to {FULL_POWER:g}%, got {least:g}"
            )
        loads = np.full(len(times), script.power, float)
        for step in sorted(script.power_changes, key=lambda step: step.at_s):
            start, later = np.interp(step.at_s, times, loads), times >= step.at_s
            reach = step.per_minute * (times[later] - step.at_s) / 60
            loads[later] = start + np.clip(step.to - start, -reach, reach)
        return loads

    def _change(self, step: FaultStep, times: np.ndarray) -> tuple[np.ndarray, float]:
        """Its change in levels, and when it trips the reactor."""
        period_s, size = self.plant.period_s, self._points(step)
        ages = (times - step.at_s) / period_s
        if step.grow_s:
            change, trip = self._growing(step.scenario, size, ages, step.grow_s / period_s)
        else:
            course = self.courses.of(step.scenario, size)
            change, trip = course.change(ages), course.trip
        return change, step.at_s + trip * period_s

    def _points(self, step: FaultStep) -> float:
        kind, span = kind_of(self.plant, step.scenario), self.courses.sizes.get(step.scenario)
        if span is None:
            if step.size is not None or step.grow_s:
                raise InputError(f"{step.scenario} has no size, so it takes no size or grow_s")
            return self.courses.checked_size(step.scenario, None)
        low, high = np.multiply(span, kind.size_per_point)
        if step.size is None or not low <= step.size <= high:
            raise InputError(
                f"expected a {step.scenario} size of {low:g} to {high:g} "
                f"{kind.size_unit or 'points'}, got {'none' if step.size is None else step.size}"
            )
        return step.size / kind.size_per_point

    def _growing(
        self, scenario: str, size: float, ages: np.ndarray, ticks: float
    ) -> tuple[np.ndarray, float]:
        """At each moment it is the leak of its present size that would have lost as much by now."""
        least = (self.courses.sizes[scenario] or (size,))[0]
        change, trip = np.zeros((len(ages), len(self.plant.tags))), np.inf
        for row in np.flatnonzero(ages > 0):
            age, now = ages[row], size * min(ages[row] / ticks, 1)
            course = self.courses.of(scenario, max(now, least))
            equal = age - min(age, ticks) / 2
            if equal >= course.trip or np.isfinite(trip):
                trip = min(trip, age)
                equal = min(course.trip, course.nodes[-1]) + age - trip
            if age >= ticks:
                change[row:] = course.change(equal + ages[row:] - age)
                return change, min(trip, age + course.trip - equal)
            change[row] = min(now / least, 1) * course.change(np.array(equal))
        return change, trip

    @cached_property
    def _plain_trip(self) -> tuple[np.ndarray, np.ndarray]:
        """Seconds from a trip, and its change in levels: the median over the faults that trip."""
        ages = np.arange(-1, TRIP_S / self.plant.period_s)
        largest = [(name, (span or (0, 0))[1]) for name, span in self.courses.sizes.items()][1:]
        courses = [self.courses.of(*each) for each in largest]
        after = np.array([each.at(each.trip + ages) for each in courses if each.trip < np.inf])
        return ages * self.plant.period_s, np.median(after - after[:, :1], axis=0)


def _as_a_site_would(plant: Plant, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The plant keeps its own speed, so that the script's times stay true."""
    from producers.simulation.delivery import deliver  # numba is slow to import

    padded = np.pad(truth, [(0, -len(truth) % BLOCK), (0, 0)], "edge")
    delivered = deliver(plant, padded, 0, rng, ("offsets", "lags", "rough", "historian"))
    return delivered.readings[: len(truth)]


def with_outages(plant: Plant, recording: Recording, script: Script) -> Recording:
    """What reaches the monitor. The last row always does, so that the run ends."""
    times, values = recording.times, recording.values.copy()
    for step in script.failures:
        if step.tag not in plant.tags:
            raise InputError(f"expected one of the plant's instruments, got {step.tag!r}")
        start, end = times.searchsorted([step.at_s, step.until_s])
        values[:end] = with_fault(plant, values[:end], step.kind, plant.tags.index(step.tag), start)
    sent = np.ones(len(times), bool)
    for cut in script.cuts:
        sent[:-1] &= (times[:-1] < cut.at_s) | (times[:-1] >= cut.until_s)
    return replace(recording, values=values)[sent]
