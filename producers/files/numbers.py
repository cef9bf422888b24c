"""Cells as numbers, with either decimal mark. An ambiguous spelling is refused, not guessed."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.tables import Table

LOST = np.inf  # a cell that says that there is no reading; an empty cell is NaN
EXPONENT = r"(?:[eE][+-]?\d+)?"
# By decimal mark: a number, with or without marks between its thousands.
SPELLING = {
    mark: rf"^[+-]?(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*)(?:[{mark}]\d*)?{EXPONENT}$"
    for mark, other in (".,", ",.")
}
# Fortran writes D for E, and no letter at all before an exponent of three digits.
FORTRAN = r"^([+-]?\d*\.\d*)(?:[dD]([+-]?\d+)|([+-]\d{3}))$"


class Numbers:
    """Parses one file's numbers. The first fractions settle its decimal mark."""

    def __init__(self, mark: str | None = None) -> None:
        self.mark, self.words = mark, set[str]()  # some texts that stood in place of numbers

    def parse(self, table: Table, columns: Sequence[int]) -> np.ndarray:
        """Rows by columns: NaN for an empty cell, and LOST for a text such as "Bad Input"."""

        def refuse(index: int, reason: str) -> InputError:
            at, row = divmod(int(index), len(table.rows))
            place = f"row {table.rows[row]}, column {table.names[columns[[*textual][at]]]!r}"
            return InputError(f"{place}: {texts[int(index)]!r:.40} {reason}")

        values = np.empty((len(columns), len(table.rows)))
        textual: dict[int, pl.Series] = {}
        for at, cells in enumerate(table.columns[column] for column in columns):
            if (kind := cells.dtype).is_numeric() or kind == pl.Boolean:
                values[at] = cells.cast(pl.Float64).to_numpy()
            else:
                textual[at] = cells if kind == pl.String else cells.cast(pl.String)
        if textual and len(table.rows):
            texts = pl.concat(textual.values())
            values[[*textual]] = self._parse(texts, refuse).reshape(len(textual), -1)
        values[np.isinf(values)] = LOST
        return values.T

    def _parse(self, texts: pl.Series, refuse: Callable[[int, str], InputError]) -> np.ndarray:
        plain = texts.cast(pl.Float64, strict=False)
        values = plain.to_numpy(writable=True)
        if self.mark == "," or plain.null_count() > texts.null_count():
            odd = (plain.is_null() & texts.is_not_null()).to_numpy()
            if self.mark is None and texts.filter(odd).str.contains(r"\d,\d").any():
                point, comma = map(_tidy(texts).str.contains, SPELLING.values())
                if (point ^ comma).any():
                    self.mark = "." if point.sum() >= comma.sum() else ","
                for either in [] if self.mark else (point & texts.str.contains(",")).arg_true():
                    raise refuse(either, "may have a decimal or a thousands comma; give --decimal")
            mark = self.mark or "."
            texts = _tidy(texts[at := np.flatnonzero(odd | (mark == ","))])
            digits = texts.str.replace_all("[, ']" if mark == "." else "[. ']", "")
            numbers = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
            numbers = numbers.set(~texts.str.contains(SPELLING[mark]), None)
            words = numbers.is_null() & ~texts.str.to_lowercase().is_in(["", "nan"])
            for wrong in (words & ~texts.str.contains(r"\p{L}|^\D+$")).arg_true():
                raise refuse(at[wrong], f"is no number; expected one such as -1234{mark}5")
            self.words.update(texts.filter(words).head(3 - len(self.words)))
            values[at] = numbers.set(words, LOST).to_numpy()
        if self.mark is None and (values > np.floor(values)).any():
            self.mark = "."
        return values


def look_numeric(cells: pl.Series) -> pl.Series:
    return _tidy(cells).str.contains(rf"^[+-]?[.,]?\d[\d.,'\s]*{EXPONENT}$")


def _tidy(texts: pl.Series) -> pl.Series:
    plain = texts.fill_null("").str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    plain = plain.str.strip_chars(' \t"').str.replace(r"(\d) ?%$", "$1")
    return plain.str.replace(FORTRAN, "${1}e$2$3")
