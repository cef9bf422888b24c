"""What is remembered about one transient on one unit, from its first sign."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from monitor.models.severity.beam import Beam
from monitor.models.windows import WINDOW

TEMPER = 0.9  # the leaves are not quite independent, so their product is raised to this power
OPENING_TICKS = 4
FORMATIVE_TICKS = 24
IN_VIEW_TICKS = 35  # up to this age, the window still holds the onset and what led up to it
SETTLED = 0.997
# After its early course, runs of one size drift too far apart for a misfit to be final. That
# comes sooner in a transient that has thrown the plant far from where it was.
EARLY_TICKS, SHORTEST_EARLY_TICKS = 60, 6
PLAINLY_FAMILIAR, PLAINLY_STRANGE = 0.7, 1.15


class Verdict(Struct):
    probabilities: np.ndarray  # by label
    label: int
    fault: int  # the best hypothesis of that label
    onset: float  # ticks
    size: list[float] | None  # mean, low, high
    information: np.ndarray  # by instrument; see `severity.information`
    misfit: float = 0.0  # over 1, the unit has left the course that its fault took in training
    strangeness: float = 0.0  # over 1, the transient cannot be given a trained scenario's name


class Transient(Struct, dict=True):
    opened: int
    earliest: int  # that its onset can have been
    baseline: np.ndarray
    baseline_counts: np.ndarray  # all 0 where the monitor came too late to see the plant steady
    residuals: np.ndarray  # the best hypothesis's, as a running mean
    evidence: np.ndarray  # the trees' log-probabilities, as a running mean
    beam: Beam | None = None
    verdict: Verdict | None = None
    sliced: int = 0  # the last tick that the beam has seen
    searched: int = 0
    fitted: int = -WINDOW  # the last tick at which the verdict explained the readings
    oddness: float = 0.0  # the misfit of its first snapshots, which is never forgotten
    early_misfit: float = 0.0  # the worst of its early course, under the present beam
    early_ticks: int = EARLY_TICKS
    recovered_ticks: int = 0
    weighed_ticks: float = 0.0
    signs: np.ndarray | None = None  # the instruments that showed it, when each was last read

    @classmethod
    def opening(
        cls,
        tick: int,
        earliest: int,
        baseline: np.ndarray,
        counts: np.ndarray,
        evidence: np.ndarray,
    ) -> "Transient":
        return cls(tick, earliest, baseline, counts, np.zeros(len(counts)), evidence)

    @cached_property
    def _baseline_readings(self) -> float:
        return float(self.baseline_counts.max())

    @property
    def witnessed(self) -> bool:
        return self._baseline_readings > 0

    @property
    def in_view_ticks(self) -> int:
        return min(IN_VIEW_TICKS, self.early_ticks)

    def temper(self) -> float:
        """The baseline's error repeats in every slice, so it caps what more slices can tell."""
        worth = max(self._baseline_readings, 12) if self.witnessed else 3
        return TEMPER * worth / (worth + self.weighed_ticks)

    def tree_weight(self) -> float:
        """The trees know no baseline, so they count for less as the onset leaves their view."""
        return 1 / (1 + self.weighed_ticks / 10) if self.witnessed else 1

    def sharpness(self) -> float:
        """The power that calibrates the odds between faults, as measured on faint training runs.

        Heavy tails waste evidence when the baseline is known. When it is not, the trees and the
        network both count one and the same calibration bias.
        """
        return 1.7 - 0.7 * self.tree_weight() if self.witnessed else 0.4

    def size_temper(self) -> float:
        """Neighbouring sizes share most of their model error, so it does not average out."""
        return 0.7 if self.witnessed else 0.4

    def weight(self, tick: int) -> float:
        """The leaves' errors persist, so once the scenario is settled, later slices count less."""
        settled = self.verdict and self.verdict.probabilities[self.verdict.label] > SETTLED
        formative = min(FORMATIVE_TICKS, self.early_ticks)
        return min(1, (formative / (tick - self.opened + 1)) ** 2) if settled else 1

    def note(self, misfit: float, tick: int, violent: bool) -> None:
        age = tick - self.opened
        if age < self.early_ticks:
            self.early_misfit = max(self.early_misfit, misfit)
            if violent and age >= SHORTEST_EARLY_TICKS:
                self.early_ticks = age

    def proven(self, tick: int) -> bool:
        """Whether the verdict fitted the whole early course."""
        return tick - self.opened >= self.early_ticks and self.early_misfit < PLAINLY_FAMILIAR

    def strangeness(self, misfit: float, tick: int, excused: bool) -> float:
        """A proven name survives a late misfit, if nothing else speaks against it."""
        if self.witnessed and self.early_misfit > PLAINLY_STRANGE:
            misfit = max(misfit, self.early_misfit)
        elif self.proven(tick):
            misfit *= not excused
        return max(misfit, self.oddness)

    def next_tick(self) -> int:
        """Slices lengthen as the transient ages, and end on round ages."""
        age = self.sliced - self.opened + 1
        length = 1 if age < 9 else 3 if age < 30 else 6 if age < EARLY_TICKS else 12
        return self.sliced + length - age % length
