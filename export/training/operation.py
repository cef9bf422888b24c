"""Normal operation as a range of states, and faults laid on top of it.

The runs hold one fault each, from one state. Here their courses are added to ramps, to part power
and to each other. The plant is not linear, so a sum is an approximation, and ends before any event.
"""

from dataclasses import replace

import numpy as np

from export.data.dataset import Run
from monitor.alarms.rules import TRUE
from monitor.messages import NORMAL
from monitor.plant import Plant
from producers.simulation.delivery import at_rows

SAME_START = 6  # deviations within which two runs begin in the same state
RAMP_S = 1200, 25_000  # the time that a ramp would take over the whole range of loads
SHORTEST_COURSE, LONGEST_COURSE = 30, 120  # rows of a fault that is laid on another run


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
    leads = [faulty[index] for index in sorted(set(starts(plant, faulty)))] if faulty else []
    held = [_table(run)[np.minimum(np.arange(run.onset + 150), run.onset)] for run in leads]
    return [run for run in runs if run.healthy] + list(map(_healthy, leads, held))


def turning_age(plant: Plant, run: Run) -> int | None:
    """When the profile's first event (the trip) comes. Runs take another course from there."""
    if not plant.events:
        return None
    holds = plant.rule(plant.events[0].when)(run.values[run.onset + 1 :]) == TRUE
    return int(holds.argmax()) + 1 if holds.any() else None


def steady_states(plant: Plant, runs: list[Run]) -> Run | None:
    """A row for each load that some run settles at, lowest first, and for where those began."""
    settling = {each.name for each in plant.scenarios if each.settles}
    settled = [run for run in runs if run.scenario in settling and not turning_age(plant, run)]
    if plant.load is None or not settled:
        return None
    tails = [np.median(_table(run)[-len(run.values) // 10 :], axis=0) for run in settled]
    table = np.array([_table(settled[0])[0], *tails])
    return _healthy(settled[0], table[table[:, plant.tags.index(plant.load)].argsort()])


class Operation:
    """Draws runs that no recording holds."""

    def __init__(self, plant: Plant, runs: list[Run], rng: np.random.Generator) -> None:
        self.plant, self.rng = plant, rng
        self.normal, self.steady = healthy_runs(plant, runs), steady_states(plant, runs)
        faulty = [run for run in runs if not run.healthy]
        spans = {run: min(turning_age(plant, run) or np.inf, LONGEST_COURSE) for run in faulty}
        self.courses = {
            run: _table(run)[run.onset : run.onset + int(span) - 1] - _table(run)[run.onset]
            for run, span in spans.items()
            if span > SHORTEST_COURSE
        }
        self.gentle = list(self.courses)

    def manoeuvre(self, rows: int) -> Run:
        """Holds and ramps, or a normal run played more slowly."""
        if self.steady is None or self.rng.random() < 0.35:
            run = self.normal[self.rng.integers(len(self.normal))]
            slowed = np.arange(rows) / 6 ** self.rng.random()
            return _healthy(run, at_rows(_table(run), np.minimum(slowed, len(run.values) - 1)))
        rng, last = self.rng, len(self.steady.values) - 1
        places = [last if rng.random() < 0.3 else rng.uniform(0, last)]
        while len(places) < rows:
            places += places[-1:] * int(rng.integers(200))
            goal, ramp_s = rng.uniform(0, last), np.exp(rng.uniform(*np.log(RAMP_S)))
            steps = abs(goal - places[-1]) / last * ramp_s / self.plant.period_s
            places += np.linspace(places[-1], goal, int(steps) + 2).tolist()
        return _healthy(self.steady, at_rows(_table(self.steady), np.array(places[:rows])))

    def in_manoeuvre(self) -> Run:
        fault, onset = self._gentle(), int(self.rng.integers(10, 150))
        base = self.manoeuvre(onset + LONGEST_COURSE)
        return replace(self._summed(base, fault, onset), onset=onset)

    def pair(self) -> Run:
        """It bears the first fault's name."""
        first, second = self._gentle(), self._gentle()
        later = first.onset + int(self.rng.integers(SHORTEST_COURSE))
        base = _with_table(first, _table(first)[: first.onset + len(self.courses[first])])
        both = self._summed(base, second, later)
        return replace(first, values=both.values, hidden=both.hidden)

    def _gentle(self) -> Run:
        return self.gentle[self.rng.integers(len(self.gentle))]

    def _summed(self, base: Run, fault: Run, onset: int) -> Run:
        table = _table(base)[: onset + len(self.courses[fault])]
        table[onset:] += self.courses[fault][: len(table) - onset]
        summed = _with_table(fault, table)
        return replace(summed, values=np.clip(summed.values, *self.plant.stops))


def _table(run: Run) -> np.ndarray:
    return np.hstack([run.values, run.hidden])


def _with_table(run: Run, table: np.ndarray) -> Run:
    values, hidden = np.hsplit(table, [run.values.shape[1]])
    return replace(run, values=values, hidden=hidden)


def _healthy(run: Run, table: np.ndarray) -> Run:
    return replace(_with_table(run, table), scenario=NORMAL, size=None, onset=len(table) - 1)
