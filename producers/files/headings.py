"""What a table's columns are for, as far as their headings and the rows below them tell."""

import re

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.hints import NO_HINTS, Hints
from producers.files.numbers import look_numeric
from producers.files.quality import judges
from producers.files.tables import Known, Source, Table, key, some
from producers.files.tags import named, split_unit
from producers.files.units import is_unit

TIME = ("time", "timestamp", "time stamp", "time_stamp", "timestring", "datetime", "date time",
        "date/time", "date_time", "dateandtime", "time_s", "seconds", "elapsed", "elapsed time",
        "x_value", "t", "ts", "date")  # fmt: skip
TAG = ("tag", "tagname", "tag name", "tag_name", "varname", "point", "instrument", "sensor",
       "signal", "variable", "name")  # fmt: skip
VALUE = ("value", "varvalue", "val", "reading")
UNIT = ("uom", "engunits", "eng units", "engineering units", "unit of measure", "units", "unit")
MAX_LEGEND_ROWS = 20


def usual(hints: Hints) -> set[str]:
    """The names by which a header row is known, besides the instruments'."""
    given = filter(None, (hints.time_column, hints.tag_column, hints.value_column))
    return {*TIME, *TAG, *VALUE, *map(key, given)}


def names_in(source: Source, hints: Hints = NO_HINTS) -> list[str]:
    """Every name in a file that may be an instrument's."""
    names: dict[str, None] = {}
    for table in source(usual(hints)):
        if long := long_columns(table, hints):
            names |= dict.fromkeys(table.text(long[0]).unique(maintain_order=True))
            continue
        others = {*time_columns(table, (), hints)[0], *judges(table, (), hints)}
        for at, name in enumerate(table.names):
            if name not in names and at not in others and look_numeric(table.text(at)).any():
                names[name] = None
    return [name for name in names if name]


def long_columns(table: Table, hints: Hints) -> tuple[int, int] | None:
    tag = named(table, hints.tag_column) if hints.tag_column else table.find(TAG)
    value = named(table, hints.value_column) if hints.value_column else table.find(VALUE)
    return None if tag is None or value is None else (tag, value)


def time_columns(table: Table, tags: Known, hints: Hints, first: bool = True) -> tuple[list, bool]:
    """The time's column and any date's, and whether it has that name or is only the `first`."""
    names = [None if key(name) in tags else key(split_unit(name)[0]) for name in table.names]
    found = [named(table, hints.time_column)] if hints.time_column else []
    if not (found := found + [names.index(name) for name in TIME if name in names]):
        at = next((at for at, cells in enumerate(table.columns) if cells.count()), 0)
        if first and names and names[at] is not None and names[at] not in tags:
            return [at], False
        raise InputError(f"expected a column 'time', or a --time-column, in {some(table.names)}")
    for twin in [] if hints.time_column else range(found[0] + 1, len(names)):
        if names[twin] == names[found[0]] and not table.text(twin).equals(table.text(found[0])):
            raise InputError(
                f"columns {found[0] + 1} and {twin + 1} are both named {names[twin]!r}, and "
                "differ; give the --time-column of all, or use the long form (tag, time, value)"
            )
    dated = found[1:] and names[found[-1]] == "date"
    dated = dated and table.text(found[0]).str.contains(r"(?i)^\d\d?:[\d:.,]+\s*([AP]M)?$").any()
    return [found[0], found[-1]] if dated else found[:1], True


def without_legend(table: Table, time: int) -> tuple[Table, list[str]]:
    """A file's first table without the rows of words below its header, and each column's unit."""
    rows: list[list[str]] = []
    for clock in table.columns[time].head(MAX_LEGEND_ROWS):
        if re.search(r"\d", str(clock)) or any(each.dtype != pl.String for each in table.columns):
            break
        cells = [(each[len(rows)] or "").strip(' "') for each in table.columns]
        if look_numeric(pl.Series(cells)).any():
            break
        rows.append([c if c != n else "" for n, c in zip(table.names, cells, strict=True)])
    filled = [row for row in rows if any(row)] or [[""] * len(table.names)]
    units = max(filled, key=lambda row: len(filled) > 1 and sum(map(is_unit, row)))
    return table.where(np.arange(len(table.rows)) >= len(rows)), units
