"""Labelled rows for the tree study, from any table or from runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from export.data.dataset import Run
from export.studies.runs import ages, owners, tape_rows
from monitor.errors import InputError
from monitor.plant import Plant
from producers.files.formats import read_tables
from producers.files.headings import TIME
from producers.files.numbers import Numbers, look_numeric
from producers.files.tables import Table, key, naming, some
from producers.files.tags import split_unit

MAX_CELLS = 50_000_000
MAX_CLASSES = 100
MAX_CATEGORIES = 20
MIN_ROWS = 20
AGE = "time"  # in runs, the seconds since the onset


@dataclass(frozen=True)
class LabelledRows:
    features: list[str]
    units: list[str]
    values: np.ndarray  # rows x features; NaN where lost
    labels: np.ndarray
    groups: np.ndarray | None = None  # rows of one group never straddle a split
    test: np.ndarray | None = None  # rows that are kept out of the choice of model
    times: np.ndarray | None = None  # the x axis of the trajectories
    remarks: Sequence[str] = ()

    def __post_init__(self) -> None:
        _check_classes(np.unique(self.labels).tolist())
        if len(self.labels) < MIN_ROWS:
            raise InputError(f"expected at least {MIN_ROWS} labelled rows, got {len(self.labels)}")


def _check_classes(classes: Sequence[str]) -> None:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"expected 2 to {MAX_CLASSES} classes, got {len(classes):,}: {some(classes)}"
        )


def from_runs(
    runs: Sequence[Run], plant: Plant, features: Sequence[str], whole: bool
) -> LabelledRows:
    """The rows after each run's onset, under its scenario. `whole` holds the test runs out."""
    owner, times = owners(runs), ages(runs, plant.period_s)
    readings = np.concatenate([run.values for run in runs])[tape_rows(runs)]
    columns = {AGE: times} | dict(zip(plant.tags, readings.T, strict=True))
    units = {AGE: "s"} | {each.tag: each.unit for each in plant.instruments}
    return LabelledRows(
        list(features),
        [units[name] for name in features],
        np.column_stack([columns[name] for name in features]),
        np.array([run.scenario for run in runs])[owner],
        owner if whole else None,
        np.array([run.part == "test" for run in runs])[owner] if whole else None,
        times,
    )


def from_table(path: Path, label: str, features: Sequence[str], group: str | None) -> LabelledRows:
    """Without `features`, every other column is one. Rows with no label are left out."""
    with naming(path):
        table = _whole(path, [label, *features, *filter(None, [group])])
        label_at, group_at = _column(table, label), _column(table, group) if group else None
        labelled = (table.text(label_at) != "").to_numpy()
        remarks = _unlabelled(table.where(~labelled))
        table = table.where(labelled)
        others = [at for at, name in enumerate(table.names) if name]
        chosen = [_column(table, name) for name in features or [table.names[at] for at in others]]
        chosen = [at for at in dict.fromkeys(chosen) if at not in (label_at, group_at)]
        columns = _features(table, chosen, remarks)
        if not columns:
            raise InputError(f"expected a column of features beside {label!r}, and found none")
        labels = _in_one_case(table.text(label_at))
        _check_classes(labels.unique(maintain_order=True).to_list())
        names, units = zip(*map(split_unit, columns), strict=True)
        if len(set(names)) < len(names):  # the brackets hold no unit, as in FLOW(1) and FLOW(2)
            names, units = tuple(columns), ("",) * len(columns)
        clocks = (x for name, x in zip(names, columns.values(), strict=True) if key(name) in TIME)
        return LabelledRows(
            list(names),
            list(units),
            np.column_stack(list(columns.values())),
            labels.to_numpy().astype(str),
            None if group_at is None else _groups(table, group_at),
            times=next(clocks, None),
            remarks=remarks,
        )


def _whole(path: Path, wanted: Sequence[str]) -> Table:
    frames, rows, cells = [], [], 0
    for table in read_tables(path, {key(name) for name in wanted}):
        if (cells := cells + len(table.rows) * len(table.names)) > MAX_CELLS:
            raise InputError(f"expected at most {MAX_CELLS:,} cells; take a sample of the rows")
        named = [(name, at) for at, name in enumerate(table.names) if name]
        if len(dict(named)) < len(named):
            raise InputError(f"expected each column's name once, got {some(table.names, 20)}")
        frames.append(pl.DataFrame({name: table.columns[at] for name, at in named}))
        rows.append(table.rows)
    if not cells:
        raise InputError("expected rows below a header, and found none")
    frame = pl.concat(frames, how="diagonal_relaxed")
    return Table(tuple(frame.columns), frame.get_columns(), np.concatenate(rows))


def _column(table: Table, name: str) -> int:
    """The exact name, or else the only one that differs just in letter case or by its unit."""
    if name in table.names:
        return table.names.index(name)
    near = [each for each in table.names if key(name) in (key(each), key(split_unit(each)[0]))]
    if len(near) != 1:
        raise InputError(f"expected one column named {name!r} among {some(table.names, 20)}")
    return table.names.index(near[0])


def _unlabelled(table: Table) -> list[str]:
    filled = np.any([table.text(at) != "" for at in range(len(table.names))], axis=0)
    if not filled.any():
        return []
    return [f"Rows with no label, and so left out: {filled.sum():,}, from {table.rows[filled][0]}."]


def _in_one_case(labels: pl.Series) -> pl.Series:
    """Words that differ only in letter case are one word, spelt as it first comes."""
    folded = labels.str.to_lowercase()
    frame = pl.DataFrame({"label": labels, "folded": folded})
    return frame.select(pl.col("label").first().over("folded")).to_series()


def _groups(table: Table, at: int) -> np.ndarray:
    if (empty := (table.text(at) == "").arg_true()).len():
        raise InputError(f"row {table.rows[empty[0]]}: expected a group in {table.names[at]!r}")
    return table.text(at).str.to_lowercase().rank("dense").to_numpy()


def _features(table: Table, chosen: Sequence[int], remarks: list[str]) -> dict[str, np.ndarray]:
    """A column of numbers is one feature. A column of a few words is one for each word."""
    filled = {at: table.text(at).filter(table.text(at) != "") for at in chosen}
    numeric = [at for at in chosen if _holds_numbers(filled[at])]
    numbers = Numbers()
    values = numbers.parse(table, numeric)
    values[np.isinf(values)] = np.nan
    if numbers.words:
        remarks.append(f"Texts such as {some(sorted(numbers.words), 3)} count as lost readings.")
    features = {table.names[at]: column for at, column in zip(numeric, values.T, strict=True)}
    for at in (at for at in chosen if at not in numeric):
        words = _in_one_case(filled[at]).unique().sort()
        if not 0 < len(words) <= MAX_CATEGORIES:
            remarks.append(
                f"The column {table.names[at]!r} is left out: it holds neither numbers nor 1 to "
                f"{MAX_CATEGORIES} different words."
            )
            continue
        cells = _in_one_case(table.text(at))
        for word in words:
            is_word = np.where(cells == "", np.nan, cells == word)
            features[f"{table.names[at]}={word}"] = is_word
    return features


def _holds_numbers(cells: pl.Series) -> bool:
    """Most of its different texts look like numbers, however often a dead instrument's repeats."""
    number = look_numeric(cells.unique())
    return bool(number.any() and number.sum() >= len(number) / 2)
