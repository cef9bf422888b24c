"""Labelled runs, ready to train on or to score: read, checked and split."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import file_digest
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from export.data import nppad
from export.data.manifest import Entry, read_manifest
from monitor.errors import InputError
from monitor.messages import NORMAL
from monitor.plant import Instrument, Plant
from producers.files.recordings import read

log = logging.getLogger(__name__)

SHORTEST_RUN = 10  # snapshots after the onset
FAINTEST_FAULT = 4  # deviations
CALIBRATION_EVERY = 10


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    path: Path
    scenario: str
    size: float | None
    onset: int  # the last row that the fault has not touched; a normal run's last row
    values: np.ndarray
    hidden: np.ndarray  # rows x the profile's inferred quantities
    part: Literal["train", "calibration", "test"]

    @property
    def checksum(self) -> str:
        return checksum(self.path)

    @property
    def healthy(self) -> bool:
        return self.scenario == NORMAL


def held_out(runs: list[Run]) -> list[Run]:
    """The runs to calibrate bands on. Where all are trained on, they have to serve."""
    if all(run.part == "train" for run in runs):
        return runs
    return [run for run in runs if run.part == "calibration" or run.healthy]


def checksum(path: Path) -> str:
    """Knows a recording again under any name."""
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:16]


def has_noise(plant: Plant, run: Run) -> bool:
    """A simulator's readings bend far less from one to the next than the profile's noise would."""
    bends = np.abs(np.diff(plant.to_levels(run.values), 2, axis=0))
    return bool(np.mean(np.median(np.nan_to_num(bends), axis=0) > 0.5) > 1 / 3)


def list_entries(data: Path, plant: Plant) -> list[Entry]:
    """DATA is an NPPAD folder or a manifest."""
    if not data.is_dir():
        return read_manifest(data, plant)
    if root := nppad.tables(data):
        return nppad.entries(root)
    raise InputError(
        f"{data}: expected an NPPAD folder (one that holds {nppad.TABLES}), "
        "or a manifest with the columns file, scenario, size and onset"
    )


def load_runs(data: Path, plant: Plant) -> list[Run]:
    entries = list_entries(data, plant)
    root = Path(os.path.commonpath([entry.path.resolve().parent for entry in entries]))
    wider = _with_variables(plant)
    runs = [_read(entry, root, plant, wider) for entry in entries]
    runs = _without(runs, _too_short, f"end within {SHORTEST_RUN} snapshots of their onset")
    runs = _without(runs, lambda run: _faultless(plant, run), "are listed as faults but show none")
    return _with_calibration(_with_lead_in(runs))


def _without(runs: list[Run], unfit: Callable[[Run], bool], why: str) -> list[Run]:
    if left := [run for run in runs if unfit(run)]:
        log.warning("Left out %d runs that %s: %s", len(left), why, ", ".join(r.name for r in left))
    return [run for run in runs if run not in left]


def _too_short(run: Run) -> bool:
    return len(run.values) - (0 if run.healthy else run.onset) <= SHORTEST_RUN


def _faultless(plant: Plant, run: Run) -> bool:
    levels = plant.to_levels(run.values[run.onset :])
    return not run.healthy and not (np.abs(levels - levels[0]) > FAINTEST_FAULT).any()


def _with_variables(plant: Plant) -> Plant:
    """The profile, reading the variables behind its inferred quantities as further instruments."""
    names = dict.fromkeys(name for each in plant.inferred for name in each.variables)
    extra = [Instrument(name, name, "", -1e12, 1e12, 1) for name in names]
    return msgspec.structs.replace(plant, instruments=(*plant.instruments, *extra), inferred=())


def _read(entry: Entry, root: Path, plant: Plant, wider: Plant) -> Run:
    recording = read(entry.path, wider)
    rows = np.rint((recording.times - recording.times[0]) / plant.period_s).astype(int)
    values = np.full((rows[-1] + 1, len(wider.tags)), np.nan)
    values[rows] = recording.values
    low, high = wider.bounds
    values[(values < low) | (values > high)] = np.nan
    name = entry.path.resolve().relative_to(root).as_posix()
    onset = rows[-1] if entry.scenario == NORMAL else (entry.onset_s or 0) // plant.period_s
    part: Literal["train", "test"] = "test" if entry.test else "train"
    values = _filled(values)
    hidden = np.empty((len(values), len(plant.inferred)))
    for column, quantity in zip(hidden.T, plant.inferred, strict=True):
        column[:] = sum(values[:, wider.tags.index(each)] for each in quantity.variables)
    values = values[:, : len(plant.tags)]
    return Run(name, entry.path, entry.scenario, entry.size, int(onset), values, hidden, part)


def _filled(values: np.ndarray) -> np.ndarray:
    """Bridge lost readings. An instrument that a run lacks altogether stays lost."""
    rows = np.arange(len(values))
    for column in values.T:
        known = np.isfinite(column)
        if known.any() and not known.all():
            column[:] = np.interp(rows, rows[known], column[known])
    return values


def _with_lead_in(runs: list[Run]) -> list[Run]:
    """A first row that grows with the fault's size is touched already: put a healthy one before."""
    healthy = [run for run in runs if run.healthy and run.part != "test"]
    abrupt = [run for run in runs if run.onset == 0 and run.size]
    if not healthy or len({run.values[0].tobytes() for run in abrupt}) <= max(len(abrupt) / 2, 1):
        return runs
    log.warning("%d runs have no lead-in, and borrow a normal run's first row", len(abrupt))
    values, hidden = healthy[0].values[0], healthy[0].hidden[0]
    return [
        replace(run, values=np.vstack([values, run.values]), hidden=np.vstack([hidden, run.hidden]))
        if run in abrupt
        else run
        for run in runs
    ]


def _with_calibration(runs: list[Run]) -> list[Run]:
    """Keep every tenth size of each scenario from the forecaster, to calibrate its bands on."""
    by_scenario = defaultdict(list)
    for run in runs:
        if run.part == "train" and not run.healthy:
            by_scenario[run.scenario].append(run)
    kept = set()
    for group in by_scenario.values():
        sizes = sorted({run.size or 0 for run in group})[5::CALIBRATION_EVERY]
        kept.update([run for run in group if run.size in sizes])
    return [replace(run, part="calibration") if run in kept else run for run in runs]
