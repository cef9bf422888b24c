"""A transient's readings as the network takes them, and what a course would look like in them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.compiled import inner
from monitor.models.severity.network import Courses


class Observation(NamedTuple):
    """A unit at one snapshot."""

    tick: int
    window: np.ndarray  # with no doubted reading
    table: np.ndarray  # the unit's calibration
    scatter: np.ndarray
    doubted: np.ndarray
    has_doubts: bool
    tags: Callable[[], list[float]]  # the trees' probabilities; a sure name seldom needs them
    news: bool = False  # an instrument has departed that had not before


class Evidence(NamedTuple):
    """What a transient has shown. A slice is each instrument's mean over some ticks."""

    ticks: np.ndarray  # of the slices, oldest first
    changes: np.ndarray  # slices x instruments, from the baseline; 0 where lost
    noise: np.ndarray  # their variance; infinite where lost
    stops: np.ndarray  # the least and the greatest change that each instrument can show
    rest: np.ndarray  # the change to expect with no fault
    start: np.ndarray  # the baseline, as the training plant would read it
    baseline_error: np.ndarray
    background: np.ndarray  # offsets, which may add to a logarithm's reading and not multiply it
    has_baseline: bool  # if not, it is only a guess, and a fault begins where its family did
    last_normal: int  # see `Transient`
    opened: int


@inner
def origin(courses: Courses, seen: Evidence, families: np.ndarray, out: np.ndarray) -> None:
    """The change from which a hypothesis's course sets out."""
    late = len(families) and not seen.has_baseline
    for i in range(len(out)):
        out[i] = courses.starts[families[0], i] - seen.start[i] if late else seen.rest[i]


@inner
def shown(seen: Evidence, i: int, change: float) -> float:
    return min(max(change, seen.stops[0, i]), seen.stops[1, i])
