"""Assessments as a flat table, for CSV and for notebooks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from monitor.batching import batched
from monitor.messages import Assessment
from monitor.plant import Plant

ROWS = 1024  # of a frame. With fewer, making its many columns would cost more than filling them


def to_frames(pieces: Iterable[list[Assessment]], plant: Plant) -> Iterator[pl.DataFrame]:
    for rows in batched(chain.from_iterable(pieces), ROWS):
        yield _frame(rows, plant)


def _frame(assessments: Sequence[Assessment], plant: Plant) -> pl.DataFrame:
    """One row a snapshot. The columns depend on the plant alone, so batches line up."""

    def numbers(get: Callable[[Assessment], Any]) -> pl.Series:
        return pl.Series(list(map(get, assessments)), dtype=pl.Float64)

    def texts(get: Callable[[Assessment], Any]) -> pl.Series:
        return pl.Series(list(map(get, assessments)), dtype=pl.String)

    def prognosis(event: str, field: str) -> pl.Series:
        return numbers(lambda a: getattr(a.prognosis.get(event), field, None))

    def safety(function: str) -> pl.Series:
        return texts(lambda a: a.safety.get(function))

    columns = {
        "unit": texts(lambda a: a.unit),
        "time": numbers(lambda a: a.time),
        "scenario": texts(lambda a: a.scenario.label),
        "probability": numbers(lambda a: a.scenario.probability),
        "onset": numbers(lambda a: a.scenario.onset),
        "severity": numbers(lambda a: a.severity and a.severity.mean),
        "severity_low": numbers(lambda a: a.severity and a.severity.low),
        "severity_high": numbers(lambda a: a.severity and a.severity.high),
        "stage": texts(lambda a: a.stage),
        "sensors": texts(lambda a: "; ".join(map(" ".join, a.sensors.items()))),
        "alerts": texts(lambda a: "; ".join(f"{x.state} {x.kind} {x.subject}" for x in a.alerts)),
        **{f"safety_{each.name}": safety(each.name) for each in plant.safety_functions},
        **{
            f"{event.name}_{field}": prognosis(event.name, field)
            for event in plant.events
            for field in ("probability", "seconds", "low", "high")
        },
        "forecast_trusted": pl.Series([a.forecast.trusted for a in assessments], dtype=pl.Boolean),
    }
    return pl.DataFrame(columns | _forecasts(assessments, plant))


def _forecasts(assessments: Sequence[Assessment], plant: Plant) -> dict[str, pl.Series]:
    tags, horizons = plant.forecast.tags, plant.forecast.horizons_s
    absent = [np.nan] * len(horizons)
    lists = [
        band.get(tag, absent)
        for each in assessments
        for tag in tags
        for band in (each.forecast.median, each.forecast.low, each.forecast.high)
    ]
    names = [
        f"{t}_in_{h:g}s{band}" for t in tags for band in ("", "_low", "_high") for h in horizons
    ]
    values = np.fromiter(chain.from_iterable(lists), float, len(lists) * len(horizons))
    columns = zip(names, values.reshape(-1, len(names)).T, strict=True)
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
