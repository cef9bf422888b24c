"""Assessments as a flat table, for CSV and for notebooks. docs/python.md lists the columns.

New columns go last, since some programs read a CSV by position.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import astuple

from monitor.batching import batched
from monitor.messages import Alert, Assessment, Fault
from monitor.plant import Plant
from monitor.wording import own_size

ROWS = 4096  # of a frame. With fewer, making its many columns would cost more than filling them

Rows = Sequence[Assessment]
Columns = dict[str, pl.Series]

_numbers = partial(pl.Series, dtype=pl.Float64)
_texts = partial(pl.Series, dtype=pl.String)
_flags = partial(pl.Series, dtype=pl.Boolean)


def to_frames(pieces: Iterable[list[Assessment]], plant: Plant) -> Iterator[pl.DataFrame]:
    """One row a snapshot. The plant and the first assessment fix the columns, so frames line up."""
    first = None
    for rows in batched(chain.from_iterable(pieces), ROWS):
        first = first or rows[0]
        yield pl.DataFrame(
            _findings(rows, plant)
            | _forecasts(rows, plant.forecast.tags, first.forecast.horizons)
            | _details(rows, plant, first.barriers)
        )


def _findings(rows: Rows, plant: Plant) -> Columns:
    return {
        "unit": _texts([a.unit for a in rows]),
        "time": _numbers([a.time for a in rows]),
        "scenario": _texts([a.scenario.label for a in rows]),
        "probability": _numbers([a.scenario.probability for a in rows]),
        "onset": _numbers([a.scenario.onset for a in rows]),
        **_intervals("severity", [a.severity for a in rows]),
        "stage": _texts([a.stage for a in rows]),
        "sensors": _lists([map(" ".join, a.sensors.items()) for a in rows]),
        "alerts": _lists([map(_change, a.alerts) for a in rows]),
        **{
            f"safety_{each.name}": _texts([a.safety.get(each.name) for a in rows])
            for each in plant.safety_functions
        },
        **_spread(
            [a.prognosis for a in rows],
            [each.name for each in plant.events],
            ["{}_probability", "{}_seconds", "{}_low", "{}_high"],
        ),
        "forecast_trusted": _flags([a.forecast.trusted for a in rows]),
    }


def _forecasts(rows: Rows, tags: Sequence[str], horizons: Sequence[float]) -> Columns:
    absent = [np.nan] * len(horizons)
    names = [f"{t}_in_{h:g}s{end}" for t in tags for end in ("", "_low", "_high") for h in horizons]
    bands = [(a.forecast.median, a.forecast.low, a.forecast.high) for a in rows]
    lists = [band.get(tag, absent) for each in bands for tag in tags for band in each]
    values = np.fromiter(chain.from_iterable(lists), float, len(rows) * len(names))
    return _columns(names, values.reshape(len(rows), len(names)))


def _details(rows: Rows, plant: Plant, barriers: Iterable[str]) -> Columns:
    sizes = [a.severity and own_size(a.severity) for a in rows]
    expected = [(a.departure and a.departure.expected) or {} for a in rows]
    return {
        "date": _texts([a.date for a in rows]),
        **_intervals("size", sizes),
        "size_unit": _texts([each.unit if each else None for each in sizes]),
        "faults": _lists([[each.label for each in a.faults] for a in rows]),
        "unexplained": _flags([a.unexplained for a in rows]),
        "disputed": _lists([[_change(x) for x in a.alerts if x.disputed] for a in rows]),
        "departure": _numbers([a.departure and a.departure.score for a in rows]),
        "expected": _lists([[f"{tag} {v:g}" for tag, v in each.items()] for each in expected]),
        "calibration": _numbers([a.calibration and a.calibration.progress for a in rows]),
        **{f"barrier_{name}": _texts([a.barriers[name].status for a in rows]) for name in barriers},
        **_spread(
            [a.inferred for a in rows],
            [each.name for each in plant.inferred],
            ["inferred_{}", "inferred_{}_low", "inferred_{}_high"],
        ),
        **_spread(
            [{each.label: each for each in a.faults[::-1]} for a in rows],
            [each.name for each in plant.scenarios],
            [f"fault_{{}}_{n}" for n in ("probability", "onset", "size", "size_low", "size_high")],
            _of_fault,
        ),
    }


def _lists(lists: Iterable[Iterable[str]]) -> pl.Series:
    return _texts(list(map("; ".join, lists)))


def _change(alert: Alert) -> str:
    return f"{alert.state} {alert.kind} {alert.subject}"


def _intervals(name: str, sizes: Sequence[Any]) -> Columns:
    return {
        name: _numbers([each and each.mean for each in sizes]),
        f"{name}_low": _numbers([each and each.low for each in sizes]),
        f"{name}_high": _numbers([each and each.high for each in sizes]),
    }


def _spread(
    rows: Sequence[Mapping[str, Any]],
    keys: Sequence[str],
    patterns: Sequence[str],
    numbers: Callable[[Any], tuple] = astuple,
) -> Columns:
    """For each key, a column for each of its entry's numbers."""
    columns: Columns = {}
    for key in keys:
        present = [place for place, row in enumerate(rows) if key in row]
        values = np.full((len(rows), len(patterns)), np.nan)
        if present:
            values[present] = [numbers(rows[place][key]) for place in present]
        columns |= _columns([each.format(key) for each in patterns], values)
    return columns


def _of_fault(fault: Fault) -> tuple:
    size = astuple(own_size(fault.severity))[:3] if fault.severity else (None,) * 3
    return fault.probability, fault.onset, *size


def _columns(names: Sequence[str], values: np.ndarray) -> Columns:
    columns = zip(names, values.T, strict=True)
    return {name: pl.Series(column, nan_to_null=True) for name, column in columns}


def to_csv(frame: pl.DataFrame, header: bool) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    frame = pl.DataFrame([_defused(each) if each.dtype == pl.String else each for each in frame])
    if header:
        frame.columns = _defused(pl.Series(frame.columns)).to_list()
    return frame.write_csv(include_header=header)


def _defused(texts: pl.Series) -> pl.Series:
    harmless = texts.str.contains(r"^-\d+(\.\d+)?$|^$|^[^=+\-@\t\r]").fill_null(True)
    return texts.zip_with(harmless, "'" + texts)
