"""Trains the validator: which reading is false, and what each instrument should read."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from export.data.dataset import Run
from export.training.fitting import batches_of, fit, shuffled, sinh, tensor, to_onnx
from export.training.streams import Streams, Wear
from monitor.models.windows import PLANES, Scaling
from monitor.plant import Plant

WIDTH = 256
FALSE_FROM, TRUE_WITHIN = 10, 4  # deviations from the truth; between them either answer will do
STEPS, BATCH = 8000, 2048


class ValidatorNet(nn.Module):
    def __init__(self, instruments: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(),
            nn.Linear(PLANES * instruments, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, 2 * instruments),
        )

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """The log-odds that each reading is false, and its true level less the usual one."""
        odds, level = self.layers(planes).float().chunk(2, dim=1)
        return 4 * odds - 4, 2 * sinh((2 * level).clamp(-12, 12))


def train_validator(
    plant: Plant, runs: list[Run], scaling: Scaling, effort: float, seed: int
) -> bytes:
    torch.manual_seed(seed)
    model = ValidatorNet(len(plant.tags))
    spread = tensor(scaling.spread)

    def loss(outputs: tuple[Tensor, Tensor], error: Tensor, truth: Tensor) -> Tensor:
        odds, level = outputs
        false = error > FALSE_FROM
        judged = false | (error < TRUE_WITHIN)
        verdicts = functional.binary_cross_entropy_with_logits(odds, false.float(), judged.float())
        known, truth = truth.isfinite(), truth.nan_to_num()
        miss = (torch.asinh(level / 2) - torch.asinh(truth / 2)).abs()
        miss = miss + ((level - truth).abs() / spread).log1p()
        return 30 * verdicts + (miss * known * (0.15 + ~(error < TRUE_WITHIN))).mean()

    batches = batches_of(partial(_batches, plant, runs, scaling), seed)
    fit(model, loss, batches, int(STEPS * effort), "Instrument validator")
    return to_onnx(model, (PLANES, len(plant.tags)), ["odds", "levels"])


def _batches(
    plant: Plant, runs: list[Run], scaling: Scaling, seed: int
) -> Iterator[tuple[np.ndarray, ...]]:
    streams = Streams(plant, runs, Wear(lying=0.75), seed)
    for epoch in streams:
        rows = np.flatnonzero(epoch.sent > 0)
        # A fault's first moments are few, and the easiest to mistake for a failed instrument.
        opening = rows[(epoch.age[rows] > 0) & (epoch.age[rows] < 8)]
        for batch in shuffled(np.concatenate([rows, opening, opening]), BATCH, streams.rng):
            error = np.abs(epoch.lie[batch]) + 0 * epoch.levels[batch]  # NaN where lost
            yield epoch.features(scaling, batch).planes, error, epoch.truth[batch] - scaling.centre
