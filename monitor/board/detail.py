"""Everything about one unit."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from monitor.board.alarms import Entry
from monitor.board.rows import Rows
from monitor.board.runs import RunView
from monitor.board.summary import Look, Summary
from monitor.messages import Action, Assessment, Learnt, Snapshot

Series = dict[str, list[float]]  # NaN, a lost reading, is null in JSON


class Detail(Struct):
    now: float
    summary: Summary
    assessment: Assessment | None
    readings: dict[str, float]
    times: list[float]
    trends: Series
    gap_s: float  # readings further apart than this had an outage between them
    severities: Series  # the first fault's size, in points
    series: dict[str, dict[str, Series]]  # by kind and name
    learnt: dict[str, Learnt]
    alarms: list[Entry]
    actions: list[Action]


def detail(seen: Look, tags: Sequence[str], actions: list[Action], now: float) -> Detail:
    run, summary, plant = seen.run, seen.summary, seen.run.plant
    rows, row = run.until_now(run.readings), run.row()
    latest = np.full(len(plant.tags), np.nan) if row is None else row["values"]
    series: dict[str, dict[str, Series]] = {"size": {}, "inferred": {}, "departure": {}}
    for (kind, name), each in run.series.items():
        series[kind][name] = _band(run, each)
    per_point = {each.name: each.size_per_point for each in plant.scenarios if each.size_unit}
    sizes = run.series.get(("size", summary.label or ""), Rows(3, 1))
    return Detail(
        now=now,
        summary=summary,
        assessment=run.assessment if summary.label else None,
        readings=dict(zip(plant.tags, _plain(latest), strict=True)),
        times=rows["time"].tolist(),
        trends={tag: _plain(rows["values"][:, plant.tags.index(tag)]) for tag in tags},
        gap_s=run.pace.limit_s,
        severities=_band(run, sizes, per_point.get(summary.label or "", 1)),
        series=series,
        learnt=run.learnt,
        alarms=seen.alarms,
        actions=actions,
    )


def _band(run: RunView, series: Rows, unit: float = 1) -> Series:
    rows = run.until_now(series)
    columns = zip(("mean", "low", "high"), rows["values"].T / unit, strict=True)
    return {"times": rows["time"].tolist()} | {key: _plain(each) for key, each in columns}


def _plain(values: np.ndarray) -> list[float]:
    """By way of text, so that float32's 139.2 does not become 139.1999969482422."""
    return values.astype(str).astype(float).tolist()


def snapshots(seen: Look) -> list[Snapshot]:
    """The history as the engine would take it."""
    run, unit = seen.run, seen.summary.unit
    return [
        Snapshot(
            unit, float(time), dict(zip(run.plant.tags, row.tolist(), strict=True)), recorded=True
        )
        for time, _, row in run.until_now(run.readings)
    ]
