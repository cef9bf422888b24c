"""An exercise: units that play drills or recordings on one clock, under an instructor's hand."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.messages import NORMAL, SYNTHETIC, Snapshot
from producers.files.recordings import Recording
from producers.simulation import drills
from producers.simulation.faults import Fault, with_fault

LEAD_IN = 30  # rows of a drill that come at once, so that its trends have a past
ONSET = 2  # rows after those
DRILL_ROWS = 720
MAX_UNITS = 1000
SLOWEST, FASTEST = 0.01, 1000


@dataclass
class Track:
    clean: Recording
    run: str
    origin_s: float  # the plant's clock when the exercise's clock read zero
    again: tuple[str, float | None] | None = None  # the drill to start when this one ends
    played: int = 0
    connected: bool = True
    faults: dict[str, Fault] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.shown = self.clean


class Exercise:
    def __init__(self, bundle: Bundle, speed: float, seed: int = 0) -> None:
        self.bundle, self.plant = bundle, bundle.plant
        self.sizes = drills.sizes(bundle)
        self.paused = False
        self.set_speed(speed)
        self.tracks: dict[str, Track] = {}
        self.clock_s = 0.0  # the plant's seconds that have been played
        self._seeds = itertools.count(seed)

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
        self._start(replace(recording, unit=unit), f"demo-{next(self._seeds)}", recording.times[0])

    def drill(self, unit: str, scenario: str, size: float | None, delay_s: float = 0) -> None:
        """Start the unit afresh. Without a size the fault is a little over half the largest."""
        period_s, seed = self.plant.period_s, next(self._seeds)
        if size is None and (span := self.sizes.get(scenario)):
            size = span[0] + 0.6 * (span[1] - span[0])
        onset_s = (LEAD_IN + ONSET) * period_s + delay_s
        duration_s = onset_s + DRILL_ROWS * period_s
        values = drills.drill(
            self.bundle, scenario, size, onset_s=onset_s, duration_s=duration_s, seed=seed
        )
        recording = Recording(unit, np.arange(len(values)) * period_s, values)
        self._start(recording, f"{SYNTHETIC}{seed}", LEAD_IN * period_s).again = scenario, size

    def _start(self, recording: Recording, run: str, time: float) -> Track:
        if recording.unit not in self.tracks and len(self.tracks) >= MAX_UNITS:
            raise InputError(f"expected at most {MAX_UNITS} units in a demo, got one more")
        self.tracks[recording.unit] = Track(recording, run, time - self.clock_s)
        return self.tracks[recording.unit]

    def fail(self, unit: str, tag: str, fault: Fault | None) -> None:
        """From the next snapshot on. None repairs the instrument."""
        track = self.track(unit)
        if tag not in self.plant.tags:
            raise InputError(f"expected one of the plant's instruments, got {tag!r}")
        column, values = self.plant.tags.index(tag), track.shown.values.copy()
        values[:, column] = track.clean.values[:, column]
        track.faults.pop(tag, None)
        if fault:
            values = with_fault(self.plant, values, fault, column, track.played)
            track.faults[tag] = fault
        track.shown = replace(track.shown, values=values)

    def track(self, unit: str) -> Track:
        if unit not in self.tracks:
            raise InputError(f"the exercise has no unit {unit!r}")
        return self.tracks[unit]

    def advance(self, seconds: float) -> list[Snapshot]:
        """The snapshots that fall due in so many seconds of the wall clock."""
        if self.paused:
            return []
        self.clock_s += seconds * self.speed
        return [each for track in list(self.tracks.values()) for each in self._due(track)]

    def _due(self, track: Track) -> list[Snapshot]:
        times, start = track.shown.times, track.played
        end = track.played = int(times.searchsorted(track.origin_s + self.clock_s, "right"))
        if end == start:
            return []
        if end == len(times) and track.again:
            self.drill(track.clean.unit, *track.again)
        last = end == len(times) and not track.again  # a new run clears the old one's alarms
        return (
            track.shown[start:end].snapshots(self.plant, track.run, last) if track.connected else []
        )
