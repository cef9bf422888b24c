"""Recordings as the plant's profile wants them: its instruments, its units, its period."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, compress, pairwise, repeat
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from monitor.errors import InputError
from monitor.messages import Snapshot
from monitor.plant import Plant, load_plant
from producers.files import fit
from producers.files.formats import FORMATS, read_tables
from producers.files.hints import NO_HINTS, Hints
from producers.files.layouts import Contents
from producers.files.resample import resample
from producers.files.tables import Source, naming

log = logging.getLogger(__name__)
OTHER = r"(?i)(^|/)(\.|~\$|manifest[^/]*$)"  # hidden files, spreadsheets' locks and manifests
MOST_A_PERIOD = 10  # snapshots; a solver may write thousands


@dataclass(frozen=True)
class Recording:
    """One unit's readings, or a stretch of them."""

    unit: str
    times: np.ndarray  # seconds
    values: np.ndarray  # rows x instruments, in the profile's order and units; NaN where lost
    news: np.ndarray | None = None  # in a log of changes, the values that it has at each row
    origin: datetime | None = None  # the date and time of day at time 0, if the file has dates

    def snapshots(self, plant: Plant, run: str | None = None, last: bool = True) -> list[Snapshot]:
        lost, changes = np.isnan(self.values), self.news is not None
        cells = np.where(lost, np.array(None), self.values) if lost.any() else self.values
        rows = map(zip, repeat(plant.tags), cells.tolist())
        sent = rows if self.news is None else map(compress, rows, self.news.tolist())
        snapshots = [
            Snapshot(self.unit, t, row, run, date=self.date(t), recorded=True, changes=changes)
            for t, row in zip(self.times.tolist(), map(dict, sent), strict=True)
        ]
        if snapshots:
            snapshots[-1].last = last
        return snapshots

    def date(self, time: float) -> str | None:
        if (origin := self.origin) and origin.tzinfo:  # its clock may change on the way
            return datetime.fromtimestamp(origin.timestamp() + time, origin.tzinfo).isoformat()
        return (origin + timedelta(seconds=time)).isoformat() if origin else None

    def __getitem__(self, rows: slice | np.ndarray) -> "Recording":
        news = None if self.news is None else self.news[rows]
        return Recording(self.unit, self.times[rows], self.values[rows], news, self.origin)


class Opened:
    """A recording that has been read and checked. Each iteration gives it afresh, in chunks."""

    def __init__(self, source: Source, name: object, plant: Plant, unit: str, hints: Hints):
        with naming(name):
            tags = (contents := Contents(source, plant.instruments, hints)).tags
            self._resampled = partial(resample, contents.samples, plant.period_s, hints.hold_s)
            if len(tags.found) < min(len(plant.tags) / 4, len(tags.strangers) / 2):
                raise tags.too_few()
            fit.check_clock(contents, plant.period_s)
            fit.check_units(values := next(self._resampled())[1], plant)
        for remark in fit.remarks(contents, values, plant):
            log.warning("%s: %s", name, remark)
        self.origin = contents.clock.origin
        self.unit = unit.encode(errors="backslashreplace").decode()  # a name need not be UTF-8

    def __iter__(self) -> Iterator[Recording]:
        """Row by row, as a live feed would have sent it."""
        return (Recording(self.unit, *each, self.origin) for each in self._resampled(MOST_A_PERIOD))

    def whole(self) -> Recording:
        """At the plant's period, or as much more slowly as the file is."""
        times, values, news = zip(*self._resampled(), strict=True)
        told = None if news[0] is None else np.concatenate(news)
        return Recording(self.unit, np.hstack(times), np.vstack(values), told, self.origin)


def open_file(path: Path, plant: Plant, unit: str | None = None, hints: Hints = NO_HINTS) -> Opened:
    return Opened(partial(read_tables, path, hints=hints), path, plant, unit or path.stem, hints)


def read(path: Path, plant: Plant, hints: Hints = NO_HINTS) -> Recording:
    return open_file(path, plant, hints=hints).whole()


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
        yield from piece.snapshots(plant, run, last=following is None) if piece else ()


def find(paths: Iterable[Path], shared: bool = False) -> dict[str, Path]:
    """The recordings by unit: a file's stem, or its relative path where stems collide.

    A name that is `shared` on a broker must be distinct whatever others send, unseen. It is the
    path below the folder given, and a lone file or a bare number has its folder's name before it.
    """
    files: dict[Path, tuple[str, Path]] = {}
    for path, file in ((each, file) for each in paths for file in _files(each)):
        whole, name = Path(os.path.abspath(file)), file.stem  # noqa: PTH100
        if shared and (file == path or (file.parent == path and re.fullmatch(r"[-+.\d]+", name))):
            name = f"{whole.parent.name}/{name}"
        elif shared:
            name = file.relative_to(path).with_suffix("").as_posix()
        files.setdefault(whole, (name, file))
    names = Counter(name for name, _ in files.values())
    root = os.path.commonpath([str(file.parent) for file in files] or [""])
    return {
        name if names[name] == 1 else whole.relative_to(root).as_posix(): file
        for whole, (name, file) in files.items()
    }


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = [f for f in sorted(path.rglob("*")) if f.suffix.lower() in FORMATS and f.is_file()]
    files = [file for file in files if not re.search(OTHER, file.relative_to(path).as_posix())]
    if path.is_dir() and not files:
        raise InputError(f"{path}: no recordings here; expected {', '.join(FORMATS)} files")
    return files or [path]
