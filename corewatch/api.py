"""The Python API: a path or a data frame in, a data frame out. docs/python.md describes it."""

import io
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from corewatch.frames import to_frames
from corewatch.own_models import Own, bundle_with, to_compare
from monitor.bundle import load_bundle
from monitor.engine import Engine
from monitor.errors import InputError
from monitor.plant import Plant
from monitor.site import load_site
from producers import offline
from producers.files.delimited import from_text
from producers.files.hints import Hints
from producers.files.recordings import Opened, find, open_file, with_aliases
from producers.files.tables import Source, from_frame

Location = str | PathLike[str]


def assess(
    recording: Any,
    *,
    bundle: Location | None = None,
    site: Location | None = None,
    plant: Location | None = None,
    models: Mapping[str, Own] | None = None,
    **hints: Any,
) -> Any:
    """Assess a file, a folder, a list of those, or a polars or pandas data frame.

    The result has one row a snapshot. It is a pandas frame for a pandas frame, and else polars.
    The `hints` are the commands' options for reading files, such as `zone` and `hold_s`.
    """
    loaded = bundle_with(_path(bundle), models)
    in_force = load_site(_path(site), with_aliases(loaded.plant, _path(plant)))
    runs = _open(recording, in_force.plant, Hints(**hints))
    return _like(
        recording,
        pl.concat(to_frames(offline.assess(Engine(loaded, in_force), runs), in_force.plant)),
    )


def evaluate(
    data: Location,
    *,
    bundle: Location | Sequence[Location | None] | None = None,
    models: Mapping[str, Own] | None = None,
    noise: bool | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Score bundles on the runs of a manifest: a row for each bundle, condition and run."""
    from export.evaluation import report, scoring

    folders: Sequence[Any] = bundle if isinstance(bundle, list | tuple) else [bundle]
    bundles, runs = to_compare(map(_path, folders), models), Path(data).expanduser()
    with offline.rare_collections():
        found = {n: scoring.evaluate(each, runs, seed, noise=noise) for n, each in bundles.items()}
    return report.rows(found)


def read(
    recording: Any,
    *,
    bundle: Location | None = None,
    site: Location | None = None,
    plant: Location | None = None,
    **hints: Any,
) -> Any:
    """The readings as the monitor sees them: the plant's tags, units and period."""
    profile = with_aliases(load_bundle(_path(bundle)).plant, _path(plant))
    profile = load_site(_path(site), profile).plant
    frames = [
        pl.DataFrame(run.values, profile.tags, orient="row", nan_to_null=True).select(
            pl.lit(run.unit).alias("unit"), pl.Series("time", run.times), pl.all()
        )
        for run in map(Opened.whole, _open(recording, profile, Hints(**hints)))
    ]
    return _like(recording, pl.concat(frames))


def _open(recording: Any, plant: Plant, hints: Hints) -> Iterator[Opened]:
    if _is_pandas(recording) and list(recording.columns[:2]) == ["unit", "time"]:
        recording = pl.DataFrame({name: recording[name].tolist() for name in recording.columns})
    if isinstance(recording, pl.DataFrame) and recording.columns[:2] == ["unit", "time"]:
        units = recording.partition_by("unit", as_dict=True, include_key=False)  # as `read` gives
        return (
            Opened(_source(own, hints), f"unit {unit}", plant, str(unit), hints)
            for (unit,), own in units.items()
        )
    if isinstance(recording, pl.DataFrame) or _is_pandas(recording):
        return iter([Opened(_source(recording, hints), "the data frame", plant, "frame", hints)])
    paths = list(recording) if isinstance(recording, list | tuple | Iterator) else [recording]
    if not paths or not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError(f"expected paths or a data frame, got {recording!r:.80}")
    files = find(Path(path).expanduser() for path in paths)
    return (open_file(path, plant, unit, hints) for unit, path in files.items())


def _source(frame: Any, hints: Hints) -> Source:
    if isinstance(frame, pl.DataFrame):
        return lambda known: iter([from_frame(frame)])
    # By way of CSV, since polars needs pyarrow for most of pandas' column types.
    index = any(frame.index.names) or frame.index.dtype.kind != "i"
    return partial(from_text, io.StringIO(frame.to_csv(index=index)), hints=hints)


def _is_pandas(value: Any) -> bool:
    return any(f"{k.__module__[:6]}.{k.__name__}" == "pandas.DataFrame" for k in type(value).mro())


def _like(given: Any, frame: pl.DataFrame) -> Any:
    if not _is_pandas(given):
        return frame
    import pandas

    return pandas.DataFrame({column.name: column.to_numpy() for column in frame})


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location).expanduser()
