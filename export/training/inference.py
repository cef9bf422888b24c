"""Trains the network that estimates what no instrument reads, each quantity with a 90% band."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from export.data.dataset import Run, held_out
from export.training.fitting import batches_of, fit, shuffled, sinh, tensor, to_onnx
from export.training.forecaster import BATCH, TAIL, WIDTH, Gated, describer, pinball
from export.training.streams import Epoch, Streams, Wear
from monitor.models.windows import PLANES, Scaling
from monitor.plant import Plant

STEPS, DEPTH = 26_000, 4
FINEST = 16  # estimates are about linear within this share of a quantity's usual departure
FAR = 0.05  # of a quantity's range: a departure for which the bands must hold by themselves


class InferenceNet(nn.Module):
    def __init__(self, instruments: int, hidden: np.ndarray) -> None:
        """`hidden` is a sample of the quantities, whose first row is a healthy plant's."""
        super().__init__()
        departure = np.nanmean(np.abs(hidden - hidden[0]), axis=0) + 1e-9
        self.register_buffer("healthy", tensor(hidden[0]))
        self.register_buffer("departure", tensor(departure))
        self.register_buffer("stretch", torch.ones(2, len(departure)))
        self.layers = nn.Sequential(
            nn.Flatten(),
            nn.Linear(PLANES * instruments, WIDTH),
            *(Gated() for _ in range(DEPTH)),
        )
        self.leave = nn.Linear(WIDTH, 3 * len(departure))
        nn.init.zeros_(self.leave.weight)

    def forward(self, planes: Tensor) -> Tensor:
        """Rows x (median, low, high) x quantities."""
        state = self.layers(planes).float()
        with torch.autocast("cpu", enabled=False):  # bfloat16 is too coarse for the estimates
            raw = self.leave(state).unflatten(1, (3, -1)).clamp(-9, 9)
        unit = self.departure / FINEST
        median = self.healthy + unit * sinh(raw[:, :1])
        reach = unit * raw[:, 1:].exp() * self.stretch
        return torch.cat([median, median - reach[:, :1], median + reach[:, 1:]], dim=1)


def train_inference(
    plant: Plant,
    runs: list[Run],
    scaling: Scaling,
    validator: bytes | None,
    effort: float,
    seed: int,
) -> bytes:
    torch.manual_seed(seed)
    training = [run for run in runs if run.part == "train"]
    hidden = np.concatenate([run.hidden for run in training])
    model = InferenceNet(len(plant.tags), hidden[np.isfinite(hidden).all(axis=1)])

    def loss(bands: Tensor, truth: Tensor) -> Tensor:
        miss = (bands[:, 0] - truth.nan_to_num()).abs() * truth.isfinite() / model.departure
        return miss.mean() + 0.02 * pinball(bands, truth)

    batches = batches_of(partial(_batches, plant, training, scaling, validator), seed)
    fit(model, loss, batches, int(STEPS * effort), "Inferred quantities")

    sample = _batches(plant, held_out(runs), scaling, validator, seed)
    planes, truth = map(np.concatenate, zip(*(next(sample) for _ in range(30)), strict=True))
    _calibrate(model, planes, truth)
    return to_onnx(model, (PLANES, len(plant.tags)), ["bands"])


def _batches(
    plant: Plant, runs: list[Run], scaling: Scaling, validator: bytes | None, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    streams = Streams(plant, runs, Wear(site=0.25, losses=0.25, late=0.05), seed)
    describe = describer(scaling, validator)
    for epoch in streams:
        rows = np.flatnonzero(epoch.sent > 0)
        for batch in shuffled(np.append(rows, _extremes(epoch, rows)), BATCH, streams.rng):
            yield describe(epoch, batch).planes, epoch.hidden[batch]


def _extremes(epoch: Epoch, rows: np.ndarray) -> np.ndarray:
    """The rows at either end of each quantity's range, which matter most, twice over."""
    hidden = epoch.hidden[rows]
    low, high = np.nanquantile(hidden, [0.02, 0.96], axis=0)
    return rows[((hidden < low) | (hidden > high)).any(axis=1)].repeat(2)


@torch.no_grad()
def _calibrate(model: InferenceNet, planes: np.ndarray, truth: np.ndarray) -> None:
    """Stretch each side of each band until it holds on held-out runs, near healthy and far."""
    bands = model(tensor(planes)).cpu().numpy()
    ratios = (truth[:, None] - bands[:, :1]) / (bands[:, 1:] - bands[:, :1] + 1e-12)
    away = np.abs(truth - model.healthy.cpu().numpy())
    far = (away >= FAR * np.nanmax(away, axis=0))[:, None]
    needed = [
        np.nanquantile(np.where(rows, ratios, np.nan), 1 - TAIL, axis=0) for rows in (far, True)
    ]
    model.stretch *= tensor(np.nan_to_num(np.fmax(*needed), nan=1).clip(0.5, 4))
