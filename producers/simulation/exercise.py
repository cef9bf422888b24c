"""An exercise: units that play scripts or recordings on one clock, under an instructor's hand.

Whatever the instructor does becomes a step of the unit's script, at that moment.
The rest of the run is then made again from the same seed, so the unit carries on unbroken.
"""

import copy
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.messages import NORMAL, SYNTHETIC, Inject, Snapshot
from producers.files.recordings import Recording
from producers.simulation import drills
from producers.simulation.faults import Fault
from producers.simulation.script import (
    IDEAL,
    MAX_STEPS,
    FailureStep,
    FeedStyle,
    Outage,
    PowerStep,
    Script,
    inject,
    tell,
)
from producers.simulation.stage import Stage, with_outages

LEAD_IN = 30  # rows of a drill that come at once, so that its trends have a past
FIELD_LEAD_IN = 180  # and so that the unit has learnt its own normal, where that is a site's
ONSET = 2  # rows after those
DRILL_ROWS = 720
MAX_UNITS = 1000
SLOWEST, FASTEST = 0.01, 1000


@dataclass
class Part:
    """What one unit plays."""

    script: Script
    seed: int
    recording: Recording | None = None  # if it plays one, in place of a drill
    again: Script | None = None  # to start when this one ends
    origin_s: float = 0  # the plant's clock when the exercise's clock read zero
    played_s: float = -float("inf")
    shown: Recording = field(init=False)
    told: list[Inject] = field(default_factory=list)

    @property
    def run(self) -> str:
        return f"{'demo-' if self.recording else SYNTHETIC}{self.seed}"


class Exercise:
    def __init__(
        self, bundle: Bundle, speed: float, seed: int = 0, feed: FeedStyle = IDEAL
    ) -> None:
        self.bundle, self.plant, self.feed = bundle, bundle.plant, feed
        self._lead_in_s = (FIELD_LEAD_IN if feed.field else LEAD_IN) * self.plant.period_s
        self.sizes = drills.sizes(bundle)
        self.paused = False
        self.set_speed(speed)
        self.parts: dict[str, Part] = {}
        self.clock_s = 0.0  # the plant's seconds that have been played
        self._seeds = itertools.count(seed)

    @cached_property
    def stage(self) -> Stage:
        return Stage(self.bundle)

    def set_speed(self, speed: float) -> None:
        if not SLOWEST <= speed <= FASTEST:
            raise InputError(f"speed: expected {SLOWEST} to {FASTEST}, got {speed:g}")
        self.speed = speed

    def start_built_in(self) -> None:
        """The profile's first three scenarios, one after another, and a healthy unit."""
        scenarios = [name for name in self.plant.labels[1:] if name in self.sizes][:3]
        for number, scenario in enumerate([*scenarios, NORMAL]):
            self.drill(f"drill-{number + 1}", scenario, None, 8 * number * self.plant.period_s)

    def play(self, unit: str, recording: Recording) -> None:
        part = Part(Script(1, unit), next(self._seeds), replace(recording, unit=unit))
        self._start(part, recording.times[0])

    def follow(self, script: Script) -> None:
        self._start(Part(self.feed.over(script), next(self._seeds)), 0)

    def drill(self, unit: str, scenario: str, size: float | None, delay_s: float = 0) -> None:
        """Start the unit afresh, and again when the drill ends. No size is 0.6 of the range."""
        if size is None and (span := self.sizes.get(scenario)):
            size = span[0] + 0.6 * (span[1] - span[0])
        onset_s = self._lead_in_s + ONSET * self.plant.period_s + delay_s
        faults = [] if scenario == NORMAL else [self.stage.fault(onset_s, scenario, size)]
        duration_s = onset_s + DRILL_ROWS * self.plant.period_s
        self._repeat(self.feed.over(Script(1, unit, duration_s, faults=faults)))

    def add_fault(self, unit: str, scenario: str, size: float | None, grow_s: float = 0) -> None:
        script, now = self._revision(unit, changes_plant=True)
        script.faults.append(self.stage.fault(now, scenario, size, grow_s))
        self._revise(script)

    def change_power(self, unit: str, to: float, per_minute: float) -> None:
        script, now = self._revision(unit, changes_plant=True)
        script.power_changes.append(PowerStep(now, to, per_minute))
        self._revise(script)

    def fail(self, unit: str, tag: str, kind: Fault | None) -> None:
        """None repairs the instrument."""
        script, now = self._revision(unit)
        _end([step for step in script.failures if step.tag == tag], now)
        if kind or tag not in self.plant.tags:  # the stage names the mistake
            script.failures.append(FailureStep(now, tag, kind or "drop"))
        self._revise(script)

    def connect(self, unit: str, connected: bool) -> None:
        script, now = self._revision(unit)
        _end(script.cuts, now)
        if not connected:
            script.cuts.append(Outage(now))
        self._revise(script)

    def now_s(self, unit: str) -> float:
        """The unit's own clock."""
        if unit not in self.parts:
            raise InputError(f"the exercise has no unit {unit!r}")
        return self.parts[unit].origin_s + self.clock_s

    def advance(self, seconds: float) -> list[Snapshot]:
        """The snapshots that fall due in so many seconds of the wall clock."""
        if self.paused:
            return []
        self.clock_s += seconds * self.speed
        return [each for part in list(self.parts.values()) for each in self._due(part)]

    def _repeat(self, script: Script) -> None:
        self._start(Part(script, next(self._seeds), again=script), self._lead_in_s)

    def _start(self, part: Part, time: float) -> None:
        if part.script.unit not in self.parts and len(self.parts) >= MAX_UNITS:
            raise InputError(f"expected at most {MAX_UNITS} units in a demo, got one more")
        part.origin_s, part.shown = float(time) - self.clock_s, self._shown(part, part.script)
        self.parts[part.script.unit] = part

    def _shown(self, part: Part, script: Script) -> Recording:
        clean = part.recording or self.stage.perform(script, part.seed)
        return with_outages(self.plant, clean, script)

    def _revision(self, unit: str, changes_plant: bool = False) -> tuple[Script, float]:
        """A copy of the unit's script to change, and the time from which a change counts."""
        now, part = self.now_s(unit), self.parts[unit]
        script = copy.deepcopy(part.script)
        if part.played_s >= part.shown.times[-1]:
            raise InputError(f"the run of {unit!r} has ended: start a drill")
        if changes_plant and part.recording:
            raise InputError(f"{unit!r} plays a recording, whose course cannot be changed")
        if len(script.steps) >= MAX_STEPS:
            raise InputError(f"expected at most {MAX_STEPS} steps in a run, got one more")
        if changes_plant and part.again:
            script.duration_s = now + DRILL_ROWS * self.plant.period_s
        return script, now

    def _revise(self, script: Script) -> None:
        part = self.parts[script.unit]
        part.shown, part.script = self._shown(part, script), script

    def _due(self, part: Part) -> Iterable[Snapshot]:
        times, now = part.shown.times, part.origin_s + self.clock_s
        start, end = times.searchsorted([part.played_s, now], "right")
        part.played_s = now
        if end == start:
            return []
        if end == len(times) and part.again:
            self._repeat(part.again)
        last = end == len(times) and not part.again  # a new run clears the old one's alarms
        snapshots = part.shown[start:end].snapshots(self.plant, part.run, bool(last))
        injects = [inject(step, self.plant) for step in part.script.steps]
        return [tell(each, injects, part.told) for each in snapshots]


def _end(outages: Sequence[Outage], now: float) -> None:
    for step in outages:
        if step.at_s <= now < step.until_s:
            step.for_s = now - step.at_s
