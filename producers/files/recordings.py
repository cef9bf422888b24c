"""Recordings as the plant's profile wants them: its instruments, its units, its period."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from monitor.errors import InputError
from monitor.messages import Snapshot
from monitor.plant import Plant, load_plant
from producers.files import fit
from producers.files.formats import FORMATS, read_tables
from producers.files.hints import NO_HINTS, Hints
from producers.files.layouts import load
from producers.files.resample import resample
from producers.files.tables import Source, naming

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    """One unit's readings, or a stretch of them."""

    unit: str
    times: np.ndarray  # seconds
    values: np.ndarray  # rows x instruments, in the profile's order and units; NaN where lost
    origin: datetime | None = None  # the date and time of day at time 0, if the file has dates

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

    def __getitem__(self, rows: slice | np.ndarray) -> "Recording":
        return Recording(self.unit, self.times[rows], self.values[rows], self.origin)


class Opened:
    """A recording that has been read and checked. Each iteration gives it afresh, in chunks."""

    def __init__(
        self, source: Source, name: str, plant: Plant, unit: str, hints: Hints = NO_HINTS
    ) -> None:
        hold_s = hints.hold_s
        with naming(name):
            contents = load(source, plant.instruments)
            fit.check_names(contents, plant)
            fit.check_clock(contents, plant.period_s, hold_s)
            self._chunks = partial(resample, contents.samples, plant.period_s, hold_s)
            _, values = next(self._chunks())
            fit.check_units(values, plant)
        for remark in fit.remarks(contents, values, plant):
            log.warning("%s: %s", name, remark)
        self.unit = unit.encode(errors="backslashreplace").decode()  # a name need not be UTF-8

    def __iter__(self) -> Iterator[Recording]:
        return (Recording(self.unit, times, values) for times, values in self._chunks())


def open_file(path: Path, plant: Plant, unit: str | None = None, hints: Hints = NO_HINTS) -> Opened:
    return Opened(partial(read_tables, path), str(path), plant, unit or path.stem, hints)


def read(path: Path, plant: Plant, hints: Hints = NO_HINTS) -> Recording:
    chunks = list(open_file(path, plant, hints=hints))
    times = np.concatenate([chunk.times for chunk in chunks])
    return Recording(chunks[0].unit, times, np.concatenate([chunk.values for chunk in chunks]))


def with_aliases(plant: Plant, profile: Path | None) -> Plant:
    """The plant, with the aliases from another copy of its profile. The models fix all else."""
    if profile is None:
        return plant
    other = load_plant(profile)
    ours, theirs = ([(each.tag, each.unit) for each in p.instruments] for p in (plant, other))
    if ours != theirs or plant.period_s != other.period_s:
        raise InputError(
            f"{profile}: expected the period, tags and units of the bundle's plant "
            f"({plant.name!r}), in the same order. Another plant needs its own --bundle"
        )
    pairs = zip(plant.instruments, other.instruments, strict=True)
    aliased = replace(plant, instruments=tuple(replace(a, aliases=b.aliases) for a, b in pairs))
    if replace(other, scenarios=plant.scenarios) != aliased:  # training adds scenarios
        log.warning("%s: only its aliases are used; other changes need a new bundle", profile)
    return aliased


def snapshots(
    chunks: Iterable[Recording], plant: Plant, run: str | None = None, rows: int = 512
) -> Iterator[Snapshot]:
    """One run's snapshots, made so many rows at a time. The final one is marked as the last."""
    pieces = (c[at : at + rows] for c in chunks for at in range(0, len(c.times), rows))
    for piece, following in pairwise(chain(pieces, [None])):
        assert piece is not None
        yield from piece.snapshots(plant, run, last=following is None)


def find(paths: Iterable[Path]) -> dict[str, Path]:
    """The recordings by unit: a file's stem, or its relative path where stems collide."""
    files = {Path(os.path.abspath(f)): f for path in paths for f in _files(path)}  # noqa: PTH100
    if not files:
        return {}
    stems = Counter(file.stem for file in files)
    root = os.path.commonpath([file.parent for file in files])
    return {
        file.stem if stems[file.stem] == 1 else file.relative_to(root).as_posix(): given
        for file, given in files.items()
    }


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.rglob("*")) if _is_recording(file, path)]
    if not files:
        raise InputError(f"{path}: no recordings here; expected {', '.join(FORMATS)} files")
    return files


def _is_recording(file: Path, folder: Path) -> bool:
    """Hidden files, a spreadsheet's lock files and manifests are not."""
    hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    manifest = file.stem.casefold().startswith("manifest")
    return file.suffix.lower() in FORMATS and not hidden and not manifest and file.is_file()
