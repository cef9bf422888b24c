"""What the models conclude about a transient. Labels are numbered as in `Plant.labels`."""

from functools import cached_property

from msgspec import Struct


class Finding(Struct):
    """One fault of a verdict."""

    label: int
    probability: float
    onset: float  # ticks
    size: tuple[float, float, float] | None = None  # mean, low, high
    restore: int | None = None  # the lost instrument that would tell most about the size


class Verdict(Struct, dict=True):
    probabilities: list[float]  # that each label is present; the last is unknown
    label: int
    onset: float  # ticks; of that label
    faults: list[Finding]  # those that are sure first, and of those the most serious
    sure: list[int]  # the labels that call for an alarm
    misfit: float = 0  # over 1, the readings have left the course that the faults took in training
    undecided: bool = False  # a further fault is plain, but not which one
    unexplained: bool = False  # there is more to it than the named faults
    familiar: bool = False  # a training run took this course
    mismatch: float = 0  # the share by which the unit seems to differ from the training plant
    has_baseline: bool = True  # not if the unit was first seen in this state

    @cached_property
    def shares(self) -> dict[int, float]:
        """The labels' probabilities as they are published, likeliest first."""
        shares = [(n, round(p, 4)) for n, p in enumerate(self.probabilities) if p > 5e-5]
        return dict(sorted(shares, key=lambda each: -each[1]))
