"""Training the recurrent forecasters: as the paper did, or within a budget."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from export.progress import tracked
from export.studies.forecast.windows import Windows, some_of
from export.studies.recurrent import Cell, Recurrent
from export.training.fitting import DEVICE, tensor

CHECKS = 20  # of the validation error in one training; the best weights are kept
VALIDATION_WINDOWS = 2000


@dataclass(frozen=True)
class Recipe:
    """Adam on the squared error. The defaults are the paper's."""

    window: int = 50
    width: int = 256
    layers: int = 3
    dropout: float = 0.2
    rate: float = 1e-4
    batch: int = 32
    epochs: int = 300
    steps: int | None = None  # stop here, if the epochs have not ended before
    changes: bool = False  # see Changes; the rate then also falls to nothing


EXACT = Recipe()
BUDGET = Recipe(width=48, layers=1, dropout=0, rate=5e-3, steps=10_000, changes=True)


class Changes(nn.Module):
    """A network that also sees each step's change, and forecasts the target's change.

    A step moves a reading by about a thousandth of its range. The plain network spends most of
    its 300 epochs on learning to copy the last reading to that precision; this one starts there.
    """

    def __init__(self, inner: nn.Module, windows: Windows) -> None:
        super().__init__()
        changes = windows.changes(windows.training)
        usual = np.maximum(abs(changes).mean(axis=0), 1e-5)
        self.inner, self.step = inner, float(changes[:, 0].std()) or 1.0
        self.register_buffer("usual", torch.tensor(usual, dtype=torch.float32))

    def forward(self, windows: Tensor) -> Tensor:
        changes = torch.diff(windows, dim=1, prepend=windows[:, :1])
        planes = torch.cat([2 * windows - 1, torch.asinh(changes / self.usual)], dim=2)
        return self.step * self.inner(planes)


@dataclass(frozen=True)
class NextReading:
    module: nn.Module
    windows: Windows

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The scaled forecast of each row."""
        with torch.no_grad():
            batches = np.array_split(rows, -(-len(rows) // 256))
            outputs = [self.module.eval()(tensor(self.windows.inputs(each))) for each in batches]
        return self.start(rows) + torch.cat(outputs).cpu().numpy()

    def start(self, rows: np.ndarray) -> np.ndarray:
        """What the module's output is added to."""
        return self.windows.truth(rows - 1) * isinstance(self.module, Changes)


def train(windows: Windows, cell: Cell, recipe: Recipe, title: str, seed: int) -> NextReading:
    torch.manual_seed(seed)
    planes = len(windows.names) * (2 if recipe.changes else 1)
    network = Recurrent(planes, cell, recipe.width, recipe.layers, recipe.dropout)
    module = (Changes(network, windows) if recipe.changes else network).to(DEVICE)
    forecaster, unit = NextReading(module, windows), getattr(module, "step", 1.0)
    optimiser = torch.optim.Adam(module.parameters(), recipe.rate)
    steps = recipe.epochs * -(-len(windows.training) // recipe.batch)
    steps = min(steps, recipe.steps or steps)
    validation = some_of(windows.validation, VALIDATION_WINDOWS, seed)
    batches, checked = _batches(windows.training, recipe.batch, seed), []
    for step in tracked(range(1, steps + 1), title):
        rows = next(batches)
        wanted = tensor(windows.truth(rows) - forecaster.start(rows))
        optimiser.zero_grad()
        errors = (module.train()(tensor(windows.inputs(rows))) - wanted) / unit
        errors.square().mean().backward()
        if recipe.changes:
            nn.utils.clip_grad_norm_(module.parameters(), 1.0)
            optimiser.param_groups[0]["lr"] = recipe.rate * (1 - (step - 1) / steps)
        optimiser.step()
        if (steps - step) % -(-steps // CHECKS) == 0:
            error = np.mean((forecaster(validation) - windows.truth(validation)) ** 2)
            checked.append((error, copy.deepcopy(module.state_dict())))
    module.load_state_dict(min(checked, key=lambda each: each[0])[1])
    return forecaster


def _batches(rows: np.ndarray, size: int, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    for _ in count():
        yield from np.split(rng.permutation(rows), range(size, len(rows), size))
