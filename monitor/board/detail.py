"""Everything about one unit."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from monitor.board.actions import Action
from monitor.board.alarms import Entry, entries
from monitor.board.fleet import Fleet, Unit
from monitor.board.summary import Summary, summarise
from monitor.messages import Assessment, Snapshot

LISTED_ACTIONS = 50

Series = dict[str, list[float]]  # NaN, a lost reading, is null in JSON


class Detail(Struct):
    now: float
    summary: Summary
    assessment: Assessment | None
    readings: dict[str, float]
    times: list[float]
    trends: Series
    severities: Series
    alarms: list[Entry]
    actions: list[Action]


def detail(fleet: Fleet, unit: Unit, tags: Sequence[str], now: float) -> Detail:
    alarms, rows, plant = entries(unit, fleet.actions, now), unit.trends(), fleet.plant
    current = len(rows) and unit.time - rows["time"][-1] < plant.period_s / 2
    latest = rows["values"][-1] if current else np.full(len(plant.tags), np.nan)
    return Detail(
        now=now,
        summary=summarise(fleet, unit, alarms, now),
        assessment=unit.assessment,
        readings=dict(zip(plant.tags, _plain(latest), strict=True)),
        times=rows["time"].tolist(),
        trends={tag: _plain(rows["values"][:, plant.tags.index(tag)]) for tag in tags},
        severities=_severities(unit),
        alarms=alarms,
        actions=fleet.actions.recent(unit.name, LISTED_ACTIONS),
    )


def _severities(unit: Unit) -> Series:
    """Sizes of different scenarios do not compare, so only the present scenario's are given."""
    rows = unit.severities.between(-np.inf, np.inf)
    label = unit.assessment.scenario.label if unit.assessment else None
    labels = unit.plant.labels
    rows = rows[rows["values"][:, 0] == (labels.index(label) if label in labels else -1)]
    columns = dict(zip(("mean", "low", "high"), rows["values"][:, 1:].T, strict=True))
    return {"times": rows["time"].tolist()} | {key: _plain(each) for key, each in columns.items()}


def _plain(values: np.ndarray) -> list[float]:
    """By way of text, so that float32's 139.2 does not become 139.1999969482422."""
    return values.astype(str).astype(float).tolist()


def snapshots(unit: Unit) -> list[Snapshot]:
    """The history as the engine would take it."""
    return [
        Snapshot(unit.name, float(time), dict(zip(unit.plant.tags, row.tolist(), strict=True)))
        for time, _, row in unit.trends()
    ]
