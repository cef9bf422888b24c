"""What comes next: the instruments' forecasts, and the time left to the profile's events."""

from typing import NamedTuple

import numpy as np

from monitor.bundle import Bundle
from monitor.models.quantiles import quantiles
from monitor.models.windows import Features
from monitor.plant import Plant

QUANTILES = (0.5, 0.05, 0.95)


def hazard_edges(plant: Plant) -> np.ndarray:
    """Ticks ahead. The forecaster gives an event's hazard in each span between two of them."""
    horizon = max(plant.forecast.prognosis_s / plant.period_s, 1)
    return np.append(0, np.unique(np.geomspace(1, horizon, 56).round()))


class Outlook(NamedTuple):
    bands: np.ndarray  # rows x (median, low, high) x forecast instruments x horizons, plant units
    chances: np.ndarray  # rows x events
    seconds: np.ndarray  # rows x events x (median, low, high), given that the event comes


class Forecaster:
    def __init__(self, bundle: Bundle) -> None:
        plant = bundle.plant
        self.model = bundle.model("forecaster")
        self.columns = plant.forecast_columns
        self.noise, self.relative = plant.noise[self.columns, None], plant.relative[self.columns]
        stops, bounds = plant.to_levels(plant.stops), plant.to_levels(plant.bounds)
        self.limits = np.stack([stops, bounds, bounds], axis=1)[..., self.columns, None]
        # An event is first seen on a snapshot, so whole ticks are the middles of the spans.
        self.edges_s = (hazard_edges(plant) + 0.5) * plant.period_s
        self.spans_s = np.diff(self.edges_s)

    def __call__(self, features: Features, offsets: np.ndarray | None = None) -> Outlook:
        """`offsets` are each unit's, which its features lack and its readings will have."""
        changes, hazards = self.model(features.planes)
        levels = changes + features.latest[:, None, self.columns, None]
        bands = np.clip(levels, *self.limits)
        if offsets is not None:
            bands += offsets[:, None, self.columns, None]
        bands *= self.noise
        np.minimum(bands[:, 1], bands[:, 0], out=bands[:, 1])  # the median stops short of the bands
        np.maximum(bands[:, 2], bands[:, 0], out=bands[:, 2])
        bands[:, :, self.relative] = np.exp(bands[:, :, self.relative])
        return Outlook(bands, *self._prognosis(hazards))

    def _prognosis(self, hazards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        arrived = np.zeros((*hazards.shape[:2], len(self.edges_s)))
        arrived[..., 1:] = 1 - np.cumprod(1 - hazards.astype(float), axis=2)
        span, within = quantiles(arrived, QUANTILES)
        return arrived[..., -1], self.edges_s[span] + within * self.spans_s[span]
