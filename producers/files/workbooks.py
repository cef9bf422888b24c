"""A workbook's table, by way of CSV text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from monitor.errors import InputError
from producers.files.delimited import find_header, from_text
from producers.files.tables import Known, Table

MAX_WORKBOOK_MB = 100
MAX_CELLS = 30_000_000  # of a sheet, up to its farthest filled cell


def read_workbook(path: Path, known: Known) -> Iterator[Table]:
    """The sheet with the most convincing header."""
    import fastexcel

    if path.stat().st_size > MAX_WORKBOOK_MB * 1e6:
        raise InputError(f"a workbook may take {MAX_WORKBOOK_MB} MB at most; save it as CSV")
    try:
        _check_extent(path)
        book = fastexcel.read_excel(path)
        sheets = {name: _sheet(book, name) for name in book.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"expected a workbook: {error}") from error
    scores = {name: find_header(text, known).score for name, text in sheets.items()}
    best = [name for name, score in scores.items() if 0 < score == max(scores.values())]
    if len(best) != 1:
        raise InputError(f"expected one sheet with a table, got {len(best)}: {best}")
    yield from from_text(sheets[best[0]], known)


def _sheet(book: Any, name: str) -> io.StringIO:
    """A sheet as CSV. It is read twice, because cells read as text keep only nine decimals."""
    texts, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    cells = pl.DataFrame(
        text.zip_with(text.cast(pl.Float64, strict=False).is_null(), exact.cast(pl.String))
        .fill_null(text)
        .str.strip_suffix(".0")
        .str.replace_all(r"[\r\n]+", " ")
        for text, exact in zip(map(_undated, texts), numbers, strict=True)
    )
    return io.StringIO(cells.write_csv(include_header=False, quote_style="non_numeric"))


def _undated(cells: pl.Series) -> pl.Series:
    """A time of day comes dated on the workbook's day zero, which would hide a midnight."""
    if cells.str.contains(r"^190[04]-01-(0[2-9]|[1-3])|^1900-01-01").any():
        return cells  # an elapsed time that passes a day
    return cells.str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")


def _check_extent(path: Path) -> None:
    """The reader allocates every cell up to the farthest, and aborts the process if it cannot."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in (each for each in archive.namelist() if each.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                if (cells := _extent(sheet)) > MAX_CELLS:
                    raise InputError(
                        f"expected sheets of at most {MAX_CELLS:,} cells, got {cells:,}; "
                        "delete any stray cell far from the table, or save it as CSV"
                    )


def _extent(sheet: IO[bytes]) -> int:
    """A sheet states its extent, but counts cells that are only formatted."""
    text = sheet.read(1 << 24)
    stated = re.findall(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', text)
    if stated and _column(stated[0][0]) * int(stated[0][1]) <= MAX_CELLS:
        return 0
    columns = rows = 0
    while text and columns * rows <= MAX_CELLS:
        filled = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', text)
        columns = max([columns, *map(_column, {letters for letters, _ in filled})])
        rows = max([rows, *(int(row) for _, row in filled)])
        text = sheet.read(1 << 24)
    return columns * rows


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
