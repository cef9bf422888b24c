"""The forecaster: a compact GRU over the pooled window, with heads for bands and for events."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from export.data.dataset import Run
from export.training.fitting import shuffled, sinh, tensor
from export.training.streams import Epoch, Streams, Wear
from monitor.bundle import onnx_function
from monitor.models.forecast.forecaster import hazard_edges
from monitor.models.windows import PLANES, STEPS, Features, Scaling
from monitor.plant import Plant

MEMORY = 24
WIDTH, DEPTH = 128, 8
LATEST_STEPS = 4  # the head sees these changes directly, beside the GRU's summary
TREND_STEP = 3  # the change over about ten snapshots
LEVEL_UNIT = 100  # deviations
TAIL = 0.05
BATCH = 2048
DEAD_WEIGHT = 0.15  # forecasts of a dead instrument err the most, and would crowd out the rest

Describe = Callable[[Epoch, np.ndarray], Features]  # the features of some of an epoch's rows


class Gated(nn.Module):
    """A residual SwiGLU block."""

    def __init__(self) -> None:
        super().__init__()
        self.gate, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(3))

    def forward(self, hidden: Tensor) -> Tensor:
        normed = functional.layer_norm(hidden, (WIDTH,))
        return hidden + self.mix(functional.silu(self.gate(normed)) * self.value(normed))


class ForecastNet(nn.Module):
    def __init__(self, plant: Plant) -> None:
        super().__init__()
        instruments = len(plant.tags)
        forecasts = (len(plant.forecast.tags), len(plant.forecast.horizons_s))
        self.terms = (6, *forecasts)
        self.hazards = (len(plant.events), len(hazard_edges(plant)) - 1)
        self.register_buffer("columns", torch.tensor(plant.forecast_columns))
        self.register_buffer("inputs", torch.ones(instruments))  # 0 where GRUS dropped one
        self.register_buffer("stretch", torch.ones(2, *forecasts))  # calibrates the bands
        self.register_buffer("sureness", torch.ones(len(plant.events), 1))  # and the hazards
        self.gru = nn.GRU(instruments, MEMORY, batch_first=True)
        self.enter = nn.Linear(MEMORY + (PLANES - STEPS + LATEST_STEPS) * instruments, WIDTH)
        self.blocks = nn.Sequential(*(Gated() for _ in range(DEPTH)))
        self.leave = nn.Linear(WIDTH, int(np.prod(self.terms) + np.prod(self.hazards)))
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """Median, low and high changes from the latest level, and each event's hazards."""
        planes = planes * self.inputs
        memory = self.gru(planes[:, :STEPS])[1][0]
        direct = planes[:, STEPS - LATEST_STEPS :].flatten(1)
        raw = self.leave(self.blocks(self.enter(torch.cat([memory, direct], dim=1)))).float()
        split = int(np.prod(self.terms))
        changes = self._changes(planes, raw[:, :split].unflatten(1, self.terms))
        odds = raw[:, split:].reshape(planes.shape[0], *self.hazards)
        return changes, torch.sigmoid(4 * self.sureness * (odds - 1) - 1)

    def _changes(self, planes: Tensor, terms: Tensor) -> Tensor:
        """An instrument drifts, keeps to its trend, or jumps to a new level, as in a trip.

        With a term for each, the layers need not carry a reading through to the noise's precision.
        """
        drift, below, above, pace, jump, goal = terms.split(1, dim=1)
        fall, level = (
            2 * sinh(2 * planes[:, plane, None].index_select(2, self.columns))[..., None]
            for plane in (TREND_STEP, STEPS + 1)
        )
        median = 8 * sinh(drift.clamp(-9, 9)) - pace * fall / 2
        median = median + torch.sigmoid(2 * jump - 3) * (LEVEL_UNIT * goal - level)
        reach = (1 + torch.cat([below, above], dim=1).clamp(-9, 9).exp()) * self.stretch
        return torch.cat([median, median - reach[:, :1], median + reach[:, 1:]], dim=1)


class Examples(NamedTuple):
    planes: np.ndarray
    truth: np.ndarray  # the change to come: rows x forecast instruments x horizons; NaN if unseen
    reading: np.ndarray  # the same, as the noisy instrument will read it
    weight: np.ndarray  # of each forecast
    until: np.ndarray
    left: np.ndarray


def forecastable(epoch: Epoch) -> np.ndarray:
    """All rows but those just before an onset, which nothing could foresee."""
    ends = np.arange(len(epoch.left)) + epoch.left
    return np.flatnonzero((epoch.sent > 0) & (epoch.left > 0) & (epoch.label == epoch.label[ends]))


def describer(scaling: Scaling, validator: bytes | None) -> Describe:
    """As in service, the validator's estimates stand in for lost instruments."""
    if validator is None:
        return lambda epoch, rows: epoch.features(scaling, rows)
    estimate = onnx_function(validator)

    def describe(epoch: Epoch, rows: np.ndarray) -> Features:
        return scaling.filled(epoch.features(scaling, rows), lambda planes: estimate(planes)[1])

    return describe


def examples(plant: Plant, describe: Describe, epoch: Epoch, rows: np.ndarray) -> Examples:
    columns = np.array(plant.forecast_columns)
    ahead = np.rint(np.array(plant.forecast.horizons_s) / plant.period_s).astype(int)
    features, left = describe(epoch, rows), epoch.left[rows, None]
    future = (rows[:, None] + np.minimum(ahead, left))[:, None], columns[:, None]
    latest = np.where((ahead <= left)[:, None], features.latest[:, columns, None], np.nan)
    truth, reading = epoch.truth[future] - latest, epoch.levels[future] - latest
    # A dead instrument has no reading to bound, so stand one in.
    noise = np.random.default_rng(rows[0]).standard_normal(truth.shape, np.float32)
    dead = features.stale[:, columns, None]
    reading = np.where(dead, truth + noise, reading)
    weight = np.where(dead, np.float32(DEAD_WEIGHT), np.float32(1)) * np.isfinite(truth)
    return Examples(features.planes, truth, reading, weight, epoch.until[rows], left)


def batches(
    plant: Plant, runs: list[Run], scaling: Scaling, validator: bytes | None, seed: int
) -> Iterator[Examples]:
    streams = Streams(plant, runs, Wear(site=0.45, late=0.08), seed)
    describe = describer(scaling, validator)
    for epoch in streams:
        rows = forecastable(epoch)
        early = rows[(epoch.age[rows] > 0) & (epoch.age[rows] < 30)]  # where the most is at stake
        for batch in shuffled(np.append(rows, early), BATCH, streams.rng):
            yield examples(plant, describe, epoch, batch)


class Loss:
    """L1 for the median, pinball for the bands, and a censored likelihood for the events."""

    def __init__(self, plant: Plant, sample: Examples) -> None:
        self.edges = tensor(hazard_edges(plant))
        spans = np.ptp(plant.to_levels(plant.stops), axis=0)
        spans = spans[plant.forecast_columns, None]
        # Errors count as shares of the instrument's range, against persistence at that horizon.
        misses = np.nan_to_num(np.abs(sample.truth)) * sample.weight / spans
        persistence = misses.sum(axis=(0, 1)) / sample.weight.sum(axis=(0, 1))
        self.weights = tensor(1 / (spans * persistence))

    def error(self, changes: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
        """The median's error at each horizon, as a share of persistence's."""
        miss = (changes[:, 0] - truth.nan_to_num()).abs() * weight * self.weights
        return miss.sum(dim=(0, 1)) / weight.sum(dim=(0, 1)).clamp(min=1)

    def __call__(
        self,
        outputs: tuple[Tensor, Tensor],
        truth: Tensor,
        reading: Tensor,
        weight: Tensor,
        until: Tensor,
        left: Tensor,
    ) -> Tensor:
        changes, hazards = outputs
        error = self.error(changes, truth, weight)
        median = (error / error.detach().clamp(min=0.05).sqrt()).mean()
        return median + 0.1 * pinball(changes, reading) + 0.08 * self.events(hazards, until, left)

    def events(self, hazards: Tensor, until: Tensor, left: Tensor) -> Tensor:
        until = until[..., None]
        comes = (self.edges[:-1] < until) & (until <= self.edges[1:])
        # A run that ends without the event says nothing about the time after its end.
        stays_away = (self.edges[1:] < until) & (self.edges[1:] <= left[..., None])
        hazards = hazards.clamp(1e-7, 1 - 1e-7)
        return -(comes * hazards.log() + stays_away * (-hazards).log1p()).sum() / len(hazards)


def pinball(changes: Tensor, reading: Tensor) -> Tensor:
    """Divided by the band's own width, so that calm and violent moments are calibrated alike."""
    median = changes[:, :1]
    reach = (changes[:, 1:] - median).abs()
    above = reading.nan_to_num()[:, None] - median.detach()
    beyond = torch.cat([-above, above], dim=1)
    losses = TAIL * reach + (beyond - reach).relu()
    return (losses * reading.isfinite()[:, None] / reach.detach()).mean()
