"""Readings as discrete levels."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

Cut = Literal["even", "quantile"]
LOST, BEYOND = -1, -2  # no reading; a reading far outside all that training saw


@dataclass(frozen=True)
class Levels:
    edges: np.ndarray  # rising; a level runs from above one edge up to the next

    @classmethod
    def fit(cls, values: np.ndarray, count: int, cut: Cut) -> Self:
        """Even levels are the paper's: scale to 0..1, stretch to the count, and round.

        Quantile levels hold equal shares of the rows. Ties can leave fewer than `count`.
        """
        values = values[~np.isnan(values)]
        low, high = values.min(), values.max()
        half = (high - low) / (count - 1) / 2 or 1e-6 * max(abs(high), 1)
        if cut == "even":
            inner = np.linspace(low + half, high - half, count - 1)
        else:
            inner = np.quantile(values, np.arange(1, count) / count)
        inner = np.unique(inner[(low <= inner) & (inner < high)])
        return cls(np.array([low - half, *inner, high + half]))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __call__(self, values: np.ndarray) -> np.ndarray:
        codes = np.searchsorted(self.edges, values) - 1
        codes[(codes < 0) | (codes >= len(self))] = BEYOND
        return np.where(np.isnan(values), LOST, codes)
