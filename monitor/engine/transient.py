"""What is remembered about one transient on one unit, from its first sign."""

import numpy as np
from msgspec import Struct

from monitor.engine.beam import Beam

TEMPER = 0.6  # the leaves are not quite independent, so their product is raised to this power
FORMATIVE_TICKS = 24
SETTLED = 0.997


class Verdict(Struct):
    probabilities: np.ndarray  # by label
    label: int
    fault: int  # the best hypothesis of that label
    onset: float  # ticks
    size: list[float] | None  # mean, low, high
    information: np.ndarray  # by instrument; see `severity.information`
    strangeness: float = 0.0  # over 1, no trained scenario explains the readings


class Transient(Struct):
    opened: int
    baseline: np.ndarray
    baseline_counts: np.ndarray  # all 0 where the monitor came too late to see the plant steady
    residuals: np.ndarray  # the best hypothesis's, as a running mean
    beam: Beam | None = None
    verdict: Verdict | None = None
    sliced: int = 0  # the last tick that the beam has seen
    searched: int = 0
    oddness: float = 0.0  # the strangeness of its early course, which is not forgotten
    recovered_ticks: int = 0
    weighed_ticks: float = 0.0

    @property
    def witnessed(self) -> bool:
        return bool(self.baseline_counts.any())

    def temper(self) -> float:
        """The baseline's error repeats in every slice, so it caps what more slices can tell."""
        readings = float(self.baseline_counts.max())
        worth = max(readings, 12) if readings else 4
        return TEMPER * worth / (worth + self.weighed_ticks)

    def weight(self, tick: int) -> float:
        """The leaves' errors persist, so once the scenario is settled, later slices count less."""
        settled = self.verdict and self.verdict.probabilities[self.verdict.label] > SETTLED
        return min(1, (FORMATIVE_TICKS / (tick - self.opened + 1)) ** 2) if settled else 1

    def next_tick(self) -> int:
        """Slices lengthen as the transient ages, and end on round ages."""
        age = self.sliced - self.opened + 1
        length = 1 if age < 12 else 3 if age < 30 else 6
        return self.sliced + length - age % length
