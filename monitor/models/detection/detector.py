"""The fitted model, and its use on a batch of snapshots from many units."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.models.detection import kernels
from monitor.models.detection.kernels import CEILING, CHECKS, CLIP, TRAIL, TRAILING

_STATE = "past", "upto", "energy", "offset", "count", "repeats"


class Departures(NamedTuple):
    """For each row of a batch; all but the score, for each instrument too."""

    score: np.ndarray  # over 1 is a departure
    shares: np.ndarray  # the instrument's own score, of which the row's is the largest
    checks: np.ndarray  # which of its checks is past the limit, if its share is over 1
    expected: np.ndarray  # the level that this check expects; else that which its relation does
    stuck: np.ndarray  # it has repeated itself for far longer than it ever did


def state_fields(instruments: int) -> dict[str, np.ndarray]:
    """The detector's part of a unit's state, as it is before the first snapshot."""
    checks = len(CHECKS) * instruments
    return {
        "upto": np.array(0),
        "past": np.zeros((TRAIL, instruments), np.float32),
        "repeats": np.zeros((2, instruments), np.float32),
        "energy": np.zeros(checks, np.float32),
        "offset": np.zeros(checks, np.float32),
        "count": np.zeros(checks, np.int8),
    }


class Detector(NamedTuple):
    origin: np.ndarray  # the levels from which all others count, so that float32 will do
    patience: np.ndarray  # the repeats after which an instrument is stuck
    # Check c has the terms `sources[starts[c]:starts[c + 1]]`, and so with their weights.
    starts: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    movers: np.ndarray  # the instruments whose levels and rates tell the states apart
    scales: np.ndarray  # of those levels and rates
    centres: np.ndarray  # scaled levels and rates x states
    means: np.ndarray  # states x checks
    deviations: np.ndarray  # states x checks
    doubts: np.ndarray  # states x instruments: how far a lost level may be from the state's
    tolerances: np.ndarray  # for each check
    wander: np.ndarray  # of each relation's mean error over LEARNING snapshots

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Detector":
        return cls(*(arrays[name] for name in cls._fields))

    def __call__(
        self, state: np.ndarray, owner: np.ndarray, ticks: np.ndarray, levels: np.ndarray
    ) -> Departures:
        """Row r is unit `state[owner[r]]` at a tick. Each unit's rows must come in order."""
        fields = [state[name].copy() for name in _STATE]
        past, upto, energy, offset, count, repeats = fields
        levels = (levels - self.origin).astype(np.float32)
        expected, errors, spreads = self.residuals(
            kernels.terms_of(past, upto, owner, ticks, levels)
        )
        own = kernels.offsets(offset, count, owner, errors, self.wander)
        z = (errors - own) / (spreads * self.tolerances)
        energies = kernels.energies(energy, owner, z, CLIP, CEILING)
        shares, checks, expected = kernels.worst(energies, z, expected + own)
        stuck = kernels.repeats(repeats, owner, levels) >= self.patience
        for name, field in zip(_STATE, fields, strict=True):
            state[name] = field
        return Departures(shares.max(axis=1), shares, checks, expected + self.origin, stuck)

    def residuals(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        states = kernels.nearest(places(terms, self.movers) / self.scales, self.centres)
        checks = self.starts, self.sources, self.weights
        return kernels.residuals(terms, states, *checks, self.means, self.deviations, self.doubts)

    def partners(self, instrument: int, check: int) -> list[int]:
        """The other instruments that a check compares this one with, the most telling first."""
        width = len(self.origin)
        own = self.sources[slice(*self.starts[int(check) * width + instrument :][:2])] % width
        return [at for at in dict.fromkeys(own.tolist()) if at != instrument]


def places(terms: np.ndarray, movers: np.ndarray) -> np.ndarray:
    """The levels of these instruments, and then their rates."""
    levels = terms.take(movers, axis=1)
    trailing = terms.take(TRAILING * (terms.shape[1] // len(kernels.TERMS)) + movers, axis=1)
    return np.hstack([levels, levels - trailing])
