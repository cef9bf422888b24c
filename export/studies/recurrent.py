"""The forecasting paper's network. The defaults are its settings."""

from typing import Literal

import torch

Cell = Literal["GRU", "LSTM"]


class Recurrent(torch.nn.Module):
    """Batch x steps x features to one value a window: stacked cells, then a linear output."""

    def __init__(
        self,
        features: int,
        cell: Cell = "GRU",
        width: int = 256,
        layers: int = 3,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        between_layers = dropout if layers > 1 else 0.0
        self.cells = getattr(torch.nn, cell)(
            features, width, layers, batch_first=True, dropout=between_layers
        )
        self.output = torch.nn.Linear(width, 1)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        states, _ = self.cells(windows)
        return self.output(states[:, -1])[:, 0]
