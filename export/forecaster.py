"""The forecaster: a compact GRU over the pooled window, with heads for bands and for events."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from export.fitting import shuffled, tensor
from export.streams import Epoch, Streams
from monitor.engine.forecast import hazard_edges
from monitor.engine.windows import PLANES, STEPS, Features
from monitor.plant import Plant

MEMORY = 48
WIDTH = 320
LATEST_STEPS = 2  # the head sees these changes directly, beside the GRU's summary
TAIL = 0.05
BATCH = 2048
DEAD_WEIGHT = 0.15  # forecasts of a dead instrument err the most, and would crowd out the rest

Describe = Callable[[Epoch, np.ndarray], Features]  # the features of some of an epoch's rows


class ForecastNet(nn.Module):
    def __init__(self, plant: Plant) -> None:
        super().__init__()
        instruments = len(plant.tags)
        self.bands = (3, len(plant.forecast.tags), len(plant.forecast.horizons_s))
        self.hazards = (len(plant.events), len(hazard_edges(plant)) - 1)
        self.register_buffer("inputs", torch.ones(instruments))  # 0 where GRUS dropped one
        self.register_buffer("stretch", torch.ones(2, *self.bands[1:]))  # calibrates the bands
        self.gru = nn.GRU(instruments, MEMORY, batch_first=True)
        self.enter = nn.Linear(MEMORY + (PLANES - STEPS + LATEST_STEPS) * instruments, WIDTH)
        self.blocks = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.leave = nn.Linear(WIDTH, int(np.prod(self.bands) + np.prod(self.hazards)))
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """Median, low and high changes from the latest level, and each event's hazards."""
        planes = planes * self.inputs
        memory = self.gru(planes[:, :STEPS])[1][0]
        direct = planes[:, STEPS - LATEST_STEPS :].flatten(1)
        hidden = functional.silu(self.enter(torch.cat([memory, direct], dim=1)))
        for block in self.blocks:
            hidden = hidden + functional.silu(block(hidden))
        raw = self.leave(hidden).float()
        split = int(np.prod(self.bands))
        growth = raw[:, :split].unflatten(1, self.bands).clamp(-9, 9).exp()
        median = 4 * (growth[:, :1] - 1 / growth[:, :1])
        reach = (1 + growth[:, 1:]) * self.stretch
        changes = torch.cat([median, median - reach[:, :1], median + reach[:, 1:]], dim=1)
        hazards = torch.sigmoid(2 * raw[:, split:] - 5)
        return changes, hazards.reshape(planes.shape[0], *self.hazards)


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
    return np.flatnonzero((epoch.left > 0) & (epoch.label == epoch.label[ends]))


def examples(plant: Plant, describe: Describe, epoch: Epoch, rows: np.ndarray) -> Examples:
    columns = np.array(plant.forecast_columns)
    ahead = np.rint(np.array(plant.forecast.horizons_s) / plant.period_s).astype(int)
    features, left = describe(epoch, rows), epoch.left[rows, None]
    future = (rows[:, None] + np.minimum(ahead, left))[:, None], columns[:, None]
    latest = np.where((ahead <= left)[:, None], features.latest[:, columns, None], np.nan)
    truth, reading = epoch.truth[future] - latest, epoch.levels[future] - latest
    # A dead instrument has no reading to bound, so stand one in.
    noise = np.random.default_rng(rows[0]).standard_normal(truth.shape, np.float32)
    reading = np.where(np.isnan(reading), truth + noise, reading)
    dead = features.stale[:, columns, None]
    weight = np.where(dead, np.float32(DEAD_WEIGHT), np.float32(1)) * np.isfinite(truth)
    return Examples(features.planes, truth, reading, weight, epoch.until[rows], left)


def batches(streams: Streams, describe: Describe) -> Iterator[Examples]:
    for epoch in streams:
        rows = forecastable(epoch)
        early = rows[(epoch.age[rows] > 0) & (epoch.age[rows] < 30)]  # where the most is at stake
        for batch in shuffled(np.append(rows, early), BATCH, streams.rng):
            yield examples(streams.plant, describe, epoch, batch)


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
        return median + 0.2 * _pinball(changes, reading) + 0.03 * self._events(hazards, until, left)

    def _events(self, hazards: Tensor, until: Tensor, left: Tensor) -> Tensor:
        until = until[..., None]
        comes = (self.edges[:-1] < until) & (until <= self.edges[1:])
        # A run that ends without the event says nothing about the time after its end.
        stays_away = (self.edges[1:] < until) & (self.edges[1:] <= left[..., None])
        hazards = hazards.clamp(1e-7, 1 - 1e-7)
        return -(comes * hazards.log() + stays_away * (-hazards).log1p()).sum() / len(hazards)


def _pinball(changes: Tensor, reading: Tensor) -> Tensor:
    """Divided by the band's own width, so that calm and violent moments are calibrated alike."""
    median = changes[:, :1]
    reach = (changes[:, 1:] - median).abs()
    beyond = (reading.nan_to_num()[:, None] - median.detach()) * reach.new_tensor([[[-1]], [[1]]])
    pinball = TAIL * reach + (beyond - reach).relu()
    return (pinball * reading.isfinite()[:, None] / reach.detach()).mean()
