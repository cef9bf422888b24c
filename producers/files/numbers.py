"""Cells as numbers, with either decimal mark. An ambiguous spelling is refused, not guessed."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.tables import Table

LOST = np.inf  # a cell that says that there is no reading; an empty cell is NaN
EXPONENT = r"(?:[eE][+-]?\d+)?"
# By decimal mark: a number, with or without marks between its thousands.
SPELLING = {
    ".": rf"^[+-]?(?:[1-9]\d{{0,2}}(?:[, ']\d{{3}})+|\d*)(?:\.\d*)?{EXPONENT}$",
    ",": rf"^[+-]?(?:[1-9]\d{{0,2}}(?:[. ']\d{{3}})+|\d*)(?:,\d*)?{EXPONENT}$",
}
WORDS = r"\p{L}|^\D+$"


class Numbers:
    """Parses one file's numbers. The first fractions settle its decimal mark."""

    def __init__(self) -> None:
        self.mark: str | None = None
        self.words: set[str] = set()  # some of the texts that stood in place of numbers

    def parse(self, table: Table, columns: Sequence[int]) -> np.ndarray:
        """Rows by columns: NaN for an empty cell, and LOST for a text such as "Bad Input"."""
        values = np.empty((len(columns), len(table.rows)))
        textual = [at for at, c in enumerate(columns) if not _is_number(table.columns[c])]
        for at in set(range(len(columns))).difference(textual):
            values[at] = table.columns[columns[at]].cast(pl.Float64).to_numpy()
        if textual and len(table.rows):
            texts = pl.concat([table.columns[columns[at]].cast(pl.String) for at in textual])
            try:
                values[textual] = self._parse(texts).reshape(len(textual), -1)
            except _Unreadable as error:
                at, row = divmod(error.index, len(table.rows))
                raise InputError(
                    f"row {table.rows[row]}, column {table.names[columns[textual[at]]]!r}: "
                    f"{texts[error.index][:40]!r} {error.reason}"
                ) from None
        values[np.isinf(values)] = LOST
        return values.T

    def _parse(self, texts: pl.Series) -> np.ndarray:
        plain = texts.cast(pl.Float64, strict=False)
        values = plain.to_numpy(writable=True)
        if self.mark == "," or plain.null_count() > texts.null_count():
            odd = (plain.is_null() & texts.is_not_null()).to_numpy()
            if self.mark is None and _tidy(texts.filter(odd)).str.contains(r"\d,\d").any():
                self.mark = _decimal_mark(_tidy(texts))
            at = np.arange(len(texts)) if self.mark == "," else np.flatnonzero(odd)
            values[at] = self._parse_slowly(_tidy(texts[at]), at)
        if self.mark is None and (values > np.floor(values)).any():
            self.mark = "."
        return values

    def _parse_slowly(self, texts: pl.Series, at: np.ndarray) -> np.ndarray:
        mark = self.mark or "."
        numbers = (
            texts.str.replace_all("[, ']" if mark == "." else "[. ']", "")
            .str.replace(",", ".")
            .cast(pl.Float64, strict=False)
            .set(~texts.str.contains(SPELLING[mark]), None)
        )
        rest = numbers.is_null() & ~texts.str.to_lowercase().is_in(["", "nan"])
        if (wrong := (rest & ~texts.str.contains(WORDS)).arg_true()).len():
            raise _Unreadable(at[wrong[0]], f"is no number; expected one such as -1234{mark}5")
        if len(self.words) < 3:
            self.words.update(texts.filter(rest).unique(maintain_order=True).head(3))
        return numbers.set(rest, LOST).to_numpy()


class _Unreadable(Exception):
    def __init__(self, index: int, reason: str) -> None:
        self.index, self.reason = int(index), reason


def look_numeric(cells: pl.Series) -> pl.Series:
    """Which cells hold a number in some spelling."""
    return cells.str.contains(r"^[+\-\x{2212}]?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?$")


def _is_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def _tidy(texts: pl.Series) -> pl.Series:
    plain = texts.fill_null("").str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    return plain.str.strip_chars(' \t"')


def _decimal_mark(texts: pl.Series) -> str | None:
    point, comma = (texts.str.contains(SPELLING[mark]) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas:
        return "." if points >= commas else ","
    if (either := (point & texts.str.contains(",")).arg_true()).len():
        raise _Unreadable(
            either[0],
            "may have a decimal comma or a thousands comma; save the numbers with a decimal point "
            "and no thousands marks",
        )
    return None
