"""A workbook's table, by way of CSV text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.delimited import find_header, from_text
from producers.files.hints import Hints
from producers.files.tables import Known, Table

MAX_WORKBOOK_MB = 100
MAX_CELLS = 30_000_000  # of a sheet, up to its farthest filled cell
STYLES = "xl/styles.xml"
TO_VALUE = rb"(?:<(?:\w+:)?f\b[^<]*(?:</[\w:]*f>)?)?<(?:\w+:)?v>"  # past a cell's formula


def read_workbook(path: Path, known: Known, hints: Hints) -> Iterator[Table]:
    """The sheet with the most convincing header."""
    import fastexcel

    if path.stat().st_size > MAX_WORKBOOK_MB * 1e6:
        raise InputError(f"a workbook may take {MAX_WORKBOOK_MB} MB at most; save it as CSV")
    try:
        book = fastexcel.read_excel(_as_shown(path))
        sheets = {name: _sheet(book, name) for name in book.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, SyntaxError) as error:
        raise InputError(f"expected a workbook: {error}") from error
    scores = {name: find_header(text, known, hints).score for name, text in sheets.items()}
    best = [name for name, score in scores.items() if 0 < score == max(scores.values())]
    if len(best) != 1:
        raise InputError(f"expected one sheet with a table, got {len(best)}: {best}")
    yield from from_text(sheets[best[0]], known, hints)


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
    passes_a_day = cells.str.contains(r"^190[04]-01-(0[2-9]|[1-3])|^1900-01-01").any()
    return cells if passes_a_day else cells.str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")


def _as_shown(path: Path) -> Path | bytes:
    """The workbook with 62 in a cell that shows 62%. Its reader knows nothing of formats."""
    if not zipfile.is_zipfile(path):
        return path
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        if sum(each.file_size for each in archive.infolist()) > 10e6 * MAX_WORKBOOK_MB:
            raise InputError(f"a workbook may unpack to {10 * MAX_WORKBOOK_MB} MB; save it as CSV")
        styles = archive.read(STYLES) if STYLES in archive.namelist() else b"<none/>"
        cell = rb'c [^<>]*s="(?:%s)"(?![^<>]*t="[^n])[^<>/]*>' % b"|".join(_per_cent(styles))
        value = re.compile(rb'(%s%s|"percentage" office:value=")([-+.\deE]+)' % (cell, TO_VALUE))
        for name in archive.namelist():
            part = archive.read(name)
            if name.startswith("xl/worksheets/") or name == "content.xml":
                _check_extent(part)
                part = value.sub(lambda each: b"%s%.15g" % (each[1], 100 * float(each[2])), part)
            changed.writestr(name, part)
    return copy.getvalue()


def _per_cent(styles: bytes) -> Iterator[bytes]:
    """The styles that show a number a hundredfold: those with a % that is not quoted."""
    root = ElementTree.fromstring(styles)
    codes = {each.get("numFmtId"): each.get("formatCode") for each in root.iterfind("*/{*}numFmt")}
    for at, style in enumerate(root.iterfind("{*}cellXfs/*")):
        code = ({"9": "0%", "10": "0.00%"} | codes).get(style.get("numFmtId", "")) or ""
        if "%" in re.sub(r'"[^"]*"|[\\_*].', "", code):
            yield b"%d" % at


def _check_extent(sheet: bytes) -> None:
    """The reader allocates every cell up to the farthest, and aborts the process if it cannot."""
    places = np.array(re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', sheet)).reshape(-1, 2)
    letters = max(np.unique(places[:, 0]), key=lambda each: (len(each), each), default=b"")
    columns = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
    if (cells := columns * int(places[:, 1].astype(int).max(initial=0))) > MAX_CELLS:
        advice = "delete any stray cell far from the table, or save it as CSV"
        raise InputError(f"expected sheets of at most {MAX_CELLS:,} cells, got {cells:,}; {advice}")
