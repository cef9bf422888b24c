"""What a new plant's recordings show of each instrument, for drafting its profile."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from monitor.errors import InputError
from monitor.plant import MAX_INSTRUMENTS, Instrument
from producers.files import fit, layouts
from producers.files.formats import read_tables
from producers.files.headings import names_in
from producers.files.hints import NO_HINTS, Hints
from producers.files.resample import resample, usual_interval
from producers.files.tables import key, naming
from producers.files.tags import split_unit

SKETCH_ROWS = 32
REST_ROWS = 12  # so many equal readings at an extreme may be a gauge at its end stop
LONGEST_HOLD = 100  # rows. What changes more seldom, or under FEWEST_CHANGES times, is a setting
FEWEST_CHANGES = 10
MEDIAN_BEND = 0.6745 * math.sqrt(6)  # the median absolute second difference of unit white noise


def scatter(readings: np.ndarray) -> float:
    """The noise from one reading to the next. Where a value is held, only the new ones count."""
    new = readings[np.append(True, np.diff(readings) != 0)]
    on_off = len(np.unique(new[new != 0])) < 2
    held = len(new) >= max(len(readings) / LONGEST_HOLD, FEWEST_CHANGES) and not on_off
    bends = abs(np.diff(new if held else readings, 2))
    return float(np.median(bends)) / MEDIAN_BEND if len(bends) else 0


def padding(values: np.ndarray) -> np.ndarray:
    """The rows in which all instruments have one value, which some of them never come near."""
    even = np.fmin.reduce(values, axis=1) == np.fmax.reduce(values, axis=1)
    even &= np.isfinite(values).sum(axis=1) > 2
    if even.any():
        low, high = (each.reduce(values[~even], initial=np.nan) for each in (np.fmin, np.fmax))
        near = (2 * low - high <= values[even]) & (values[even] <= 2 * high - low)
        even[even] = ~(near | np.isnan(values[even])).all(axis=1)
    return even


@dataclass
class Signal:
    """One instrument over all the recordings."""

    tag: str
    unit: str
    low: float = math.inf
    high: float = -math.inf
    rests: set[float] = field(default_factory=set)
    normal: float = math.nan
    counts: bool = True  # whether it goes up on nearly every row, in every recording
    whole: bool = True  # whether it has only whole numbers
    # One entry for each recording that has it:
    scatters: list[float] = field(default_factory=list)
    sketches: dict[Path, np.ndarray] = field(default_factory=dict)

    def begin(self, path: Path, readings: np.ndarray) -> None:
        """Take a recording's first stretch."""
        self.scatters.append(scatter(readings))
        rows = np.geomspace(1, len(readings), SKETCH_ROWS).astype(int) - 1
        self.sketches[path] = readings[rows]
        steps = np.diff(readings)
        self.counts &= len(steps) > 2 and bool((steps > 0).mean() > 0.9)

    def widen(self, readings: np.ndarray) -> None:
        low, high = readings.min(), readings.max()
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.whole &= bool((readings == readings.round()).all())
        self.rests.update(each for each in (low, high) if (readings == each).sum() >= REST_ROWS)


@dataclass
class Survey:
    signals: dict[str, Signal] = field(default_factory=dict)
    intervals_s: list[float] = field(default_factory=list)
    durations_s: list[float] = field(default_factory=list)

    def add(self, path: Path, hints: Hints) -> None:
        source = partial(read_tables, path, hints=hints)
        signals = self._signals(names_in(source))
        stand_ins = [Instrument(each.tag, "", each.unit, 0, 1, noise=1) for each in signals]
        contents = layouts.Contents(source, stand_ins, hints)
        fit.check_clock(contents, None)
        if (interval_s := usual_interval(contents.samples)) is None:
            raise InputError("expected at least two readings of an instrument, to find the period")
        self.intervals_s.append(interval_s)
        self.durations_s.append(np.ptp(contents.samples.times))
        for at, unit in contents.tags.found.items():
            signals[at].unit = signals[at].unit or unit
        for _, values, _ in resample(contents.samples, interval_s):
            alive = np.isfinite(values) & ~fit.is_error_code(values) & ~padding(values)[:, None]
            for at in np.flatnonzero(alive.any(axis=0)).tolist():
                readings = values[alive[:, at], at]
                if path not in signals[at].sketches:
                    signals[at].begin(path, readings)
                signals[at].widen(readings)

    def settle(self) -> None:
        """Normal is how the calmest recording starts: in others a fault may have begun."""
        self.signals = {name: each for name, each in self.signals.items() if each.sketches}
        unrest: dict[Path, list[float]] = defaultdict(list)
        for signal in self.signals.values():
            for path, sketch in signal.sketches.items():
                unrest[path].append(np.ptp(sketch) / (signal.high - signal.low or 1))
        mean_unrest = {path: float(np.mean(shares)) for path, shares in unrest.items()}
        for signal in self.signals.values():
            signal.normal = float(
                signal.sketches[min(signal.sketches, key=mean_unrest.__getitem__)][0]
            )

    def _signals(self, names: list[str]) -> list[Signal]:
        """Brackets hold a unit, unless they tell two names apart, as in "flow (A)"."""
        bare = Counter(key(split_unit(name)[0]) for name in names)
        tags = [
            name if bare[key(split_unit(name)[0])] > 1 else split_unit(name)[0] for name in names
        ]
        known = {
            key(tag): self.signals.setdefault(key(tag), Signal(tag, "")) for tag in tags if tag
        }
        if not known:
            raise InputError("expected columns of numbers beside the time, and found none")
        if len(self.signals) > MAX_INSTRUMENTS:
            raise InputError(
                f"expected at most {MAX_INSTRUMENTS} instruments, got {len(self.signals)}"
            )
        return list(known.values())


def survey(paths: Iterable[Path], hints: Hints = NO_HINTS) -> Survey:
    found = Survey()
    for path in paths:
        with naming(path):
            found.add(path, hints)
    found.settle()
    return found
