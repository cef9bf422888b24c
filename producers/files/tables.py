"""A table of named columns: what every format is read into."""

import csv
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl

from monitor.errors import InputError

MAX_COLUMNS = 20_000

Known = Collection[str]  # the column names that the caller hopes for, as `key` gives them


@dataclass(frozen=True)
class Table:
    """A stretch of a file's rows."""

    names: tuple[str, ...]
    columns: list[pl.Series]
    rows: np.ndarray  # each row's number in the file, as an editor shows it

    def find(self, names: Collection[str]) -> int | None:
        """The first column that has one of these names."""
        return next((at for at, name in enumerate(self.names) if key(name) in names), None)

    def text(self, column: int) -> pl.Series:
        """The cells without padding. Quotes after a space are still on them."""
        cells = self.columns[column].cast(pl.String).str.strip_chars().fill_null("")
        return cells.str.replace('^"(.*)"$', "$1")

    def where(self, keep: np.ndarray) -> Self:
        mask = pl.Series(keep)
        return type(self)(self.names, [each.filter(mask) for each in self.columns], self.rows[keep])


Source = Callable[[Known], Iterator[Table]]


def from_frame(frame: pl.DataFrame, first_row: int = 1) -> Table:
    if "values" in frame.columns and frame["values"].dtype == pl.Struct:
        frame = frame.unnest("values")
    return Table(tuple(frame.columns), frame.get_columns(), np.arange(len(frame)) + first_row)


@lru_cache(4096)
def key(name: str) -> str:
    """Names match whatever their letter case or width, and the padding around them."""
    return unicodedata.normalize("NFKC", name).strip(" \t\r\n\0").rstrip(".").casefold()


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name before whatever is found wrong with it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from error
    except (InputError, csv.Error, pl.exceptions.PolarsError) as error:
        raise InputError(f"{source}: {str(error).splitlines()[0][:800]}") from error


def some(names: Sequence[str], limit: int = 5) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown
