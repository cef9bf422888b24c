"""A table of named columns: what every format is read into."""

import csv
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.errors import InputError

MAX_COLUMNS = 20_000


class Table(NamedTuple):
    names: tuple[str, ...]
    columns: list[pl.Series]
    rows: np.ndarray  # each row's number in the file, as an editor shows it

    def find(self, names: Iterable[str]) -> int | None:
        """The first column with the earliest of these names that there is."""
        keys = list(map(key, self.names))
        return next((keys.index(name) for name in names if name in keys), None)

    def text(self, column: int) -> pl.Series:
        """The cells without padding, or the quotes that stay on a cell after a space."""
        cells = self.columns[column].cast(pl.String).str.strip_chars().fill_null("")
        return cells.str.replace('^"(.*)"$', "$1")

    def where(self, keep: np.ndarray) -> "Table":
        columns = self.columns if keep.all() else [each.filter(keep) for each in self.columns]
        return Table(self.names, columns, self.rows[keep])


Known = Collection[str]  # the column names that the caller hopes for, as `key` gives them
Source = Callable[[Known], Iterator[Table]]  # a stretch of rows at a time


def from_frame(frame: pl.DataFrame, first_row: int = 1) -> Table:
    frame = frame.unnest("values") if frame.schema.get("values") == pl.Struct else frame
    return Table(tuple(frame.columns), frame.get_columns(), np.arange(len(frame)) + first_row)


def each_cell(cells: pl.Series, function: Callable[[str], object]) -> np.ndarray:
    """A function of every text, worked out once for each that differs."""
    distinct = cells.unique(maintain_order=True)
    return np.array(list(map(function, distinct)))[cells.cast(pl.Enum(distinct)).to_physical()]


@lru_cache(MAX_COLUMNS)
def key(name: str) -> str:
    """Names match whatever their letter case or width, and the padding around them."""
    return unicodedata.normalize("NFKC", name).strip(" \t\r\n\0").rstrip(".").casefold()


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name before whatever is found wrong with it."""
    try:
        yield
    except (InputError, OSError, csv.Error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:800]
        raise InputError(f"{source}: {cause}") from error


def some(names: Sequence[str], limit: int = 5) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown
