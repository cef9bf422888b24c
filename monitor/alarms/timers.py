"""What rules and alarms remember of a unit: one row of numbers, with NaN for each that is at rest.

Each has a name, so a checkpoint outlives an edit of the site's file.
"""

from collections.abc import Iterable
from math import nan

import numpy as np


class Timers:
    def __init__(self) -> None:
        self.names: list[str] = []

    def reserve(self, kind: str, names: Iterable[str]) -> int:
        """The place of the first."""
        first = len(self.names)
        self.names += [f"{kind}/{name}" for name in names]
        return first

    def running(self, row: bytes) -> dict[str, float]:
        values = np.frombuffer(row)
        return {self.names[at]: values.item(at) for at in (values == values).nonzero()[0]}

    def row(self, running: dict[str, float]) -> bytes:
        return np.array([running.get(name, nan) for name in self.names], float).tobytes()
