"""From recordings of normal operation to a bundle that detects departures from it."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from export.data.dataset import checksum
from export.data.survey import padding
from export.progress import tracked
from monitor.bundle import PROFILE, Bundle, packed
from monitor.errors import InputError
from monitor.models.detection import FALSE_ALARM_RATE, fit_detector
from monitor.plant import Plant
from producers.files.fit import is_error_code
from producers.files.hints import NO_HINTS, Hints
from producers.files.recordings import read
from producers.files.tables import some

log = logging.getLogger(__name__)

LONGEST_GAP = 100  # periods. What comes after a longer one counts as another recording
MOST_READINGS = 8_000_000  # are learnt from, which takes about 1.5 GB
BLOCK = 256  # rows that are kept or left together, where there are more
MOST_WARNINGS = 10


class Stream(NamedTuple):
    name: str
    times: np.ndarray  # of each tick
    levels: np.ndarray  # NaN where there is no reading


def learn(
    files: dict[str, Path],
    plant: Plant,
    profile: bytes,
    rate: float = FALSE_ALARM_RATE,
    hints: Hints = NO_HINTS,
) -> Bundle:
    paths = tracked(list(files.values()), "Reading recordings")
    streams = [each for path in paths for each in _streams(path, plant, hints)]
    model, record = learn_detection(plant, streams, rate)
    runs = {"train": {name: checksum(path) for name, path in files.items()}}
    return Bundle(plant, {PROFILE: profile, "detection.npz": model}, runs, {"detection": record})


def learn_detection(plant: Plant, streams: Sequence[Stream], rate: float) -> tuple[bytes, dict]:
    """The model's file, and what the manifest says of it."""
    seen = np.zeros(len(plant.tags), bool)
    for each in streams:
        seen |= np.isfinite(each.levels).any(axis=0)
    if not seen.all():
        raise InputError(
            "no recording has a reading within the profile's range for "
            f"{some([plant.tags[at] for at in np.flatnonzero(~seen)])}: "
            "correct the range, add an alias, or remove the instrument"
        )
    streams = _thinned(streams)
    detector, stretches = fit_detector([each.levels for each in streams], rate)
    for stretch in stretches[:MOST_WARNINGS]:
        name, times, _ = streams[stretch.stream]
        log.warning(
            "%s: from %.12g to %.12g s, %s unlike all the rest. That is learnt as normal, "
            "so cut it out if it is a fault",
            name,
            times[stretch.first],
            times[stretch.last],
            some([plant.tags[at] for at in stretch.instruments])
            + (" is" if len(stretch.instruments) == 1 else " are"),
        )
    if len(stretches) > MOST_WARNINGS:
        log.warning("So are %d more stretches", len(stretches) - MOST_WARNINGS)
    record = {
        "snapshots": sum(int(np.isfinite(each.levels).any(axis=1).sum()) for each in streams),
        "states": len(detector.means),
        "false_alarm_rate": rate,
    }
    return packed(detector._asdict()), record


def _streams(path: Path, plant: Plant, hints: Hints) -> Iterator[Stream]:
    """The recording on the grid of ticks, in stretches with no long gap."""
    recording = read(path, plant, hints)
    values, (low, high) = recording.values, plant.bounds
    if (padded := padding(values)).any():
        log.warning("%s: left out %d rows of padding", path, padded.sum())
    good = (low <= values) & (values <= high) & ~is_error_code(values) & ~padded[:, None]
    rows = np.flatnonzero(good.any(axis=1))
    times, levels = recording.times[rows], plant.to_levels(np.where(good, values, np.nan)[rows])
    gaps = np.flatnonzero(np.diff(times) > LONGEST_GAP * plant.period_s) + 1
    for own, readings in zip(np.split(times, gaps), np.split(levels, gaps), strict=True):
        if len(own):
            ticks = np.rint((own - own[0]) / plant.period_s).astype(int)
            grid = np.full((ticks[-1] + 1, len(plant.tags)), np.nan)
            grid[ticks] = readings
            yield Stream(str(path), own[0] + plant.period_s * np.arange(len(grid)), grid)


def _thinned(streams: Sequence[Stream]) -> Sequence[Stream]:
    """Of too much, keep blocks: half of them evenly spread, and half where the plant moves most."""
    if sum(each.levels.size for each in streams) <= MOST_READINGS:
        return streams
    blocks = [(n, at) for n, each in enumerate(streams) for at in range(0, len(each.times), BLOCK)]
    readings = (streams[n].levels[at : at + BLOCK] for n, at in blocks)
    moves = [np.nansum(np.fmax.reduce(each) - np.fmin.reduce(each)) for each in readings]
    half = MOST_READINGS // (2 * BLOCK * streams[0].levels.shape[1])
    chosen = np.union1d(np.linspace(0, len(blocks) - 1, half, dtype=int), np.argsort(moves)[-half:])
    log.warning("Learning from %d of %d blocks of %d rows", len(chosen), len(blocks), BLOCK)
    rows: dict[int, list[int]] = {}
    for n, at in (blocks[each] for each in chosen):
        rows.setdefault(n, []).extend(range(at, min(at + BLOCK, len(streams[n].times))))
    kept = (_with_rows(streams[n], np.array(own)) for n, own in rows.items())
    return [each for each in kept if np.isfinite(each.levels).any()]


def _with_rows(stream: Stream, rows: np.ndarray) -> Stream:
    """What is left out between them becomes a short gap."""
    ticks = np.minimum(np.diff(rows, prepend=rows[0]), BLOCK // 16).cumsum()
    times, levels = (
        np.zeros(ticks[-1] + 1),
        np.full((ticks[-1] + 1, stream.levels.shape[1]), np.nan),
    )
    times[ticks], levels[ticks] = stream.times[rows], stream.levels[rows]
    return Stream(stream.name, times, levels)
