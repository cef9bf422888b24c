"""What a table's columns are for, as far as their headings and the rows below them tell."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.numbers import look_numeric
from producers.files.tables import Known, Source, Table, key
from producers.files.tags import split_unit
from producers.files.units import is_unit

TIME = (
    "time", "timestamp", "time stamp", "time_stamp", "datetime", "date time", "date/time",
    "date_time", "time_s", "seconds", "elapsed", "elapsed time", "t", "ts", "date",
)  # fmt: skip
TAG = ("tag", "tagname", "tag name", "tag_name", "point", "instrument", "sensor", "signal",
       "variable", "name")  # fmt: skip
VALUE = ("value", "val", "reading")
UNIT = ("unit", "units", "uom")
QUALITY = ("quality", "status")
HEADINGS = frozenset(TIME + TAG + VALUE)
MAX_LEGEND_ROWS = 20


def names_in(source: Source) -> list[str]:
    """Every name in a file that may be an instrument's."""
    names: dict[str, None] = {}
    for table in source(HEADINGS):
        if is_long(table):
            names |= dict.fromkeys(table.text(column_of(table, TAG)).unique(maintain_order=True))
            continue
        times = time_columns(table, ()) or [0]
        for at, name in enumerate(table.names):
            if name not in names and at not in times and look_numeric(table.text(at)).any():
                names[name] = None
    return [name for name in names if name]


def is_long(table: Table) -> bool:
    return table.find(TAG) is not None and table.find(VALUE) is not None


def column_of(table: Table, names: Sequence[str]) -> int:
    """The column whose name comes first among these."""
    for name in names:
        if (at := table.find([name])) is not None:
            return at
    raise InputError(f"expected a column named {names[0]!r} in row {table.rows[0]}")


def time_columns(table: Table, tags: Known) -> list[int]:
    """The time's column, and then the date's if it has one of its own."""
    names = [None if key(name) in tags else key(split_unit(name)[0]) for name in table.names]
    found = [names.index(name) for name in TIME if name in names]
    for twin in (at for at, name in enumerate(names) if found and name == names[found[0]]):
        if twin != found[0] and not table.text(twin).equals(table.text(found[0])):
            raise InputError(
                f"columns {found[0] + 1} and {twin + 1} are both named {table.names[twin]!r}, and "
                "differ; expected one time a row, or the long form (tag, time, value)"
            )
    if len(found) > 1 and names[found[-1]] == "date":
        time_of_day = r"(?i)^\d\d?:[\d:.,]+\s*([AP]M)?$"
        if table.text(found[0]).str.contains(time_of_day).any():
            return [found[0], found[-1]]
    return found[:1]


def without_legend(table: Table, time: int) -> tuple[Table, dict[str, str]]:
    """A file's first table without the rows of words below its header, and the units in them."""
    if any(each.dtype != pl.String for each in table.columns):
        return table, {}
    rows: list[dict[str, str]] = []
    for at in range(min(len(table.rows), MAX_LEGEND_ROWS)):
        cells = [(each[at] or "").strip(' "') for each in table.columns[: len(table.names)]]
        if re.search(r"\d", cells[time]) or look_numeric(pl.Series(cells)).any():
            break
        rows.append({n: c for n, c in zip(table.names, cells, strict=True) if c not in ("", n)})
    filled = [row for row in rows if row] or [{}]
    if len(filled) > 1:  # descriptions too; only then is it worth loading the units
        filled.sort(key=lambda row: -sum(map(is_unit, row.values())))
    return table.where(np.arange(len(table.rows)) >= len(rows)), filled[0]
