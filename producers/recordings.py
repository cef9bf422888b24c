"""Recordings as the plant's profile wants them: its instruments, its units, its period."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from monitor.messages import Snapshot
from monitor.plant import Plant


@dataclass(frozen=True)
class Recording:
    """One unit's readings, or a stretch of them."""

    unit: str
    times: np.ndarray  # seconds
    values: np.ndarray  # rows x instruments, in the profile's order and units; NaN where lost

    def snapshots(self, plant: Plant, run: str | None = None, last: bool = True) -> list[Snapshot]:
        cells = self.values.astype(object)
        cells[np.isnan(self.values)] = None
        snapshots = [
            Snapshot(self.unit, time, dict(zip(plant.tags, row, strict=True)), run)
            for time, row in zip(self.times.tolist(), cells.tolist(), strict=True)
        ]
        if snapshots:
            snapshots[-1].last = last
        return snapshots


def read(path: Path, plant: Plant) -> Recording:
    table = pl.read_csv(path, infer_schema=False)
    values = table.select(pl.col(plant.tags).cast(pl.Float64, strict=False)).to_numpy()
    return Recording(path.stem, table["TIME"].cast(pl.Float64).to_numpy(), values)


def stream(path: Path, plant: Plant) -> Iterator[Recording]:
    yield read(path, plant)


def find(paths: Iterable[Path]) -> dict[str, Path]:
    files = [
        f for path in paths for f in (sorted(path.rglob("*.csv")) if path.is_dir() else [path])
    ]
    return {file.stem: file for file in files}
