"""What comes next: the instruments' forecasts, and the time left to the profile's events."""

import math
from typing import NamedTuple

import numpy as np

from monitor.bundle import Bundle
from monitor.compiled import compiled
from monitor.models.tuning import LOST_SLACK
from monitor.models.windows import LOST_SHARE, Features
from monitor.plant import Plant

QUANTILES = (0.5, 0.05, 0.95)
Z_90 = 1.645


def hazard_edges(plant: Plant) -> np.ndarray:
    """Ticks ahead. The forecaster gives an event's hazard in each span between two of them."""
    horizon = max(plant.forecast.prognosis_s / plant.period_s, 1)
    return np.append(0, np.unique(np.geomspace(1, horizon, 56).round()))


class Quirks(NamedTuple):
    """How each unit differs from the training plant, as far as its window cannot show."""

    offsets: np.ndarray  # of each instrument: its features lack them, and its readings have them
    scatter: np.ndarray
    mismatch: np.ndarray  # as a share of any change


class Outlook(NamedTuple):
    bands: np.ndarray  # rows x (median, low, high) x forecast instruments x horizons, plant units
    chances: np.ndarray  # rows x events
    seconds: np.ndarray  # rows x events x (median, low, high), given that the event comes


class Forecaster:
    def __init__(self, bundle: Bundle) -> None:
        plant = bundle.plant
        self.model = bundle.model("forecaster")
        self.columns = np.array(plant.forecast_columns)
        stops, bounds = plant.to_levels(plant.stops), plant.to_levels(plant.bounds)
        self._scales = stops, bounds, plant.noise, plant.relative
        # An event is first seen on a snapshot, so whole ticks are the middles of the spans.
        self.edges_s = (hazard_edges(plant) + 0.5) * plant.period_s
        ones = np.ones((1, len(plant.tags)), np.float32)
        self._no_quirks = Quirks(0 * ones, ones, np.zeros(1))

    def __call__(self, features: Features, quirks: Quirks | None = None) -> Outlook:
        changes, hazards = self.model(features.planes)
        quirks = quirks or self._no_quirks
        bands = _bands(changes, features.latest, self.columns, *quirks, *self._scales)
        lost = features.planes[:, LOST_SHARE].copy()
        return Outlook(bands, *_prognosis(hazards, self.edges_s, lost, quirks.mismatch, LOST_SLACK))


@compiled
def _bands(
    changes: np.ndarray,
    latest: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    scatter: np.ndarray,
    mismatch: np.ndarray,
    stops: np.ndarray,
    bounds: np.ndarray,
    noise: np.ndarray,
    relative: np.ndarray,
) -> np.ndarray:
    """In plant units, and widened for the unit's quirks. One row of those may serve for all."""
    bands = np.empty(changes.shape)
    for row in range(len(changes)):
        own = min(row, len(offsets) - 1)
        for at, i in enumerate(columns):
            more_noise = max(scatter[own, i] ** 2 - 1, 0)
            for horizon in range(changes.shape[3]):
                change = changes[row, 0, at, horizon]
                further = Z_90**2 * (more_noise + (mismatch[own] * change) ** 2)
                median = min(max(latest[row, i] + change, stops[0, i]), stops[1, i])
                below = math.sqrt((changes[row, 1, at, horizon] - change) ** 2 + further)
                above = math.sqrt((changes[row, 2, at, horizon] - change) ** 2 + further)
                levels = (
                    median,
                    max(median - below, bounds[0, i]),
                    min(median + above, bounds[1, i]),
                )
                for side, level in enumerate(levels):
                    value = min(max(level + offsets[own, i], bounds[0, i]), bounds[1, i]) * noise[i]
                    bands[row, side, at, horizon] = math.exp(value) if relative[i] else value
    return bands


@compiled
def _prognosis(
    hazards: np.ndarray, edges_s: np.ndarray, lost: np.ndarray, mismatch: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's chance, and the quantiles of its time, taken as even within a span."""
    rows, events, spans = hazards.shape
    chances, seconds = np.empty((rows, events)), np.empty((rows, events, 3))
    arrived = np.zeros(spans + 1)
    for row in range(rows):
        doubt = Z_90 * math.hypot(mismatch[min(row, len(mismatch) - 1)], slack * lost[row].min())
        for event in range(events):
            for span in range(spans):
                arrived[span + 1] = 1 - (1 - arrived[span]) * (1 - hazards[row, event, span])
            chances[row, event], times, span = arrived[-1], seconds[row, event], 0
            for side in (1, 0, 2):
                mark = arrived[-1] * QUANTILES[side]
                while arrived[span + 1] < mark:
                    span += 1
                within = (mark - arrived[span]) / max(arrived[span + 1] - arrived[span], 1e-300)
                times[side] = edges_s[span] + within * (edges_s[span + 1] - edges_s[span])
            times[1] = times[0] / math.exp(math.hypot(math.log(times[0] / times[1]), doubt))
            times[2] = times[0] * math.exp(math.hypot(math.log(times[2] / times[0]), doubt))
    return chances, seconds
