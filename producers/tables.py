"""Files as tables of named columns, a stretch of rows at a time, whatever their format."""

import csv
import io
import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self

import msgspec
import numpy as np
import polars as pl

from monitor.errors import InputError

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 100
MAX_COLUMNS = 20_000
MAX_LINE = 1_000_000  # characters
MAX_WORKBOOK_MB = 100
STRETCH = 2_000_000  # characters of text, or cells of Parquet, in memory at once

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


def key(name: str) -> str:
    """Names match whatever their letter case or width, and the padding around them."""
    return unicodedata.normalize("NFKC", name).strip(" \t\r\n\0").rstrip(".").casefold()


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name before whatever is found wrong with it."""
    try:
        yield
    except (InputError, csv.Error, pl.exceptions.PolarsError) as error:
        raise InputError(f"{source}: {str(error).splitlines()[0][:800]}") from error


def read_tables(path: Path, known: Known) -> Iterator[Table]:
    return FORMATS.get(path.suffix.lower(), _text)(path, known)


def from_frame(frame: pl.DataFrame, first_row: int = 1) -> Table:
    if "values" in frame.columns and frame["values"].dtype == pl.Struct:
        frame = frame.unnest("values")
    return Table(tuple(frame.columns), frame.get_columns(), np.arange(len(frame)) + first_row)


def from_text(file: IO[str], known: Known) -> Iterator[Table]:
    _, titles, separator, names = _header(file, known)
    file.seek(0)
    for _ in range(titles + 1):
        file.readline()
    # One column to spare, so that a row with too many cells shows.
    header = separator.join(map(str, range(len(names) + 1)))
    row = titles + 2
    while text := _stretch(file):
        frame = pl.read_csv(
            f"{header}\n{text}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        table = Table(tuple(names), frame.get_columns(), np.arange(len(frame)) + row)
        if (extra := (table.columns[-1].str.strip_chars() != "").arg_true()).len():
            raise InputError(
                f"row {table.rows[extra[0]]} has more cells than the header's {len(names)}; "
                f"quote any cell that holds {separator!r}"
            )
        yield table
        row += len(frame)


def _text(path: Path, known: Known) -> Iterator[Table]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from from_text(file, known)


def _line(file: IO[str]) -> str:
    line = file.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"expected lines of under {MAX_LINE:,} characters")
    return line


def _stretch(file: IO[str]) -> str:
    """Whole rows: a line break inside quotes does not end one."""
    text = file.read(STRETCH) + _line(file)
    open_quote = text.count('"') % 2
    rest: list[str] = []
    while open_quote and len(rest) < 1000 and (line := _line(file)):
        rest.append(line)
        open_quote ^= line.count('"') % 2
    if open_quote:
        raise InputError('a quotation mark (") is never closed')
    return text + "".join(rest)


def _header(file: IO[str], known: Known) -> tuple[int, int, str, list[str]]:
    """The row that looks most like a header: its score, place, separator and names."""
    best: tuple[int, int, str, list[str]] = (0, 0, ",", [])
    for row in range(MAX_TITLE_ROWS):
        line = _line(file)
        if "\0" in line:
            raise InputError("expected a table in UTF-8 text; save it as CSV UTF-8")
        separator = max(SEPARATORS, key=re.sub(r'"[^"]*"', "", line).count)
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        words = {key(cell) for cell in cells if re.search(r"[^\W\d_eE]|^\s*[eE]", cell)}
        hits = sum(word in known for word in words)
        if (score := len(words) + 3 * hits) > best[0]:
            best = score, row, separator, [cell.strip() for cell in cells]
        if hits >= 3 and best[1] == row:
            break
    if not best[0]:
        raise InputError("expected a header row that names the columns, and found none")
    if len(best[3]) > MAX_COLUMNS:
        raise InputError(f"expected at most {MAX_COLUMNS:,} columns, got {len(best[3]):,}")
    return best


def _workbook(path: Path, known: Known) -> Iterator[Table]:
    """The sheet with the most convincing header."""
    import fastexcel

    if path.stat().st_size > MAX_WORKBOOK_MB * 1e6:
        raise InputError(f"a workbook may take {MAX_WORKBOOK_MB} MB at most; save it as CSV")
    try:
        book = fastexcel.read_excel(path)
        sheets = {name: _sheet(book, name) for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        raise InputError(f"expected a workbook: {error}") from error
    scores = {name: _header(text, known)[0] for name, text in sheets.items() if _has_words(text)}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) != 1:
        raise InputError(f"expected one sheet with a table, got {len(best)}: {best}")
    sheets[best[0]].seek(0)
    yield from from_text(sheets[best[0]], known)


def _has_words(text: io.StringIO) -> bool:
    return bool(re.search(r"[^\W\d_eE]", text.getvalue()[:STRETCH]))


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
        for text, exact in zip(texts, numbers, strict=True)
    )
    return io.StringIO(cells.write_csv(include_header=False, quote_style="non_numeric"))


def _parquet(path: Path, known: Known) -> Iterator[Table]:
    """In slices, since polars' own batches read far ahead."""
    scan = pl.scan_parquet(path.resolve(), glob=False)
    rows = min(STRETCH // max(len(scan.collect_schema()), 1), 100_000)
    for start in range(0, scan.select(pl.len()).collect().item(), rows):
        yield from_frame(scan.slice(start, rows).collect(), start + 1)


def _json_lines(path: Path, known: Known) -> Iterator[Table]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (each for each in enumerate(iter(lambda: _line(file), ""), 1) if each[1].strip())
        while stretch := list(islice(lines, 4096)):
            records = [_record(*each) for each in stretch]
            names = tuple(dict.fromkeys(name for record in records for name in record))
            if len(names) > MAX_COLUMNS:
                raise InputError(f"expected at most {MAX_COLUMNS:,} keys, got {len(names):,}")
            columns = [_series([record.get(name) for record in records]) for name in names]
            yield Table(names, columns, np.array([row for row, _ in stretch]))


def _record(row: int, line: str) -> dict[str, Any]:
    """A flat object, or a snapshot with its readings under `values`."""
    try:  # Python and pandas write a bare NaN, which JSON lacks.
        record = msgspec.json.decode(re.sub(r"\bNaN(?=\s*[,}])", "null", line), type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"row {row}: expected one JSON object a line: {error}") from error
    return record | record.pop("values") if isinstance(record.get("values"), dict) else record


def _series(cells: list[Any]) -> pl.Series:
    try:
        return pl.Series(cells, dtype=pl.Float64)
    except (TypeError, OverflowError):
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _access(path: Path, known: Known) -> Iterator[Table]:
    """PCTRAN's table PlotData, or else the only table with a TIME column."""
    if not shutil.which("mdb-export"):
        raise InputError("reading .mdb needs the mdbtools programs on PATH")
    with _mdbtools("mdb-tables", "-1", path.resolve()) as listing:
        tables = listing.read().splitlines()
    fitting = [name for name in tables if key(name) == "plotdata"]
    fitting = fitting or [name for name in tables if _has_time(path, name)]
    if len(fitting) != 1:
        raise InputError(
            f"expected a table PlotData, or just one with a TIME column, among {tables}"
        )
    with _export(path, fitting[0]) as file:
        yield from from_text(file, known)


def _has_time(path: Path, table: str) -> bool:
    with _export(path, table) as file:
        return "time" in map(key, file.readline().split(","))


def _export(path: Path, table: str) -> Any:
    return _mdbtools("mdb-export", "-T", "%Y-%m-%d %H:%M:%S", "--", path.resolve(), table)


@contextmanager
def _mdbtools(*command: str | Path) -> Iterator[IO[str]]:
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, errors="replace")
        if done.returncode:
            raise InputError(f"expected an Access database; mdbtools says {done.stderr.strip()!r}")
        output.seek(0)
        yield output


FORMATS: dict[str, Callable[[Path, Known], Iterator[Table]]] = {
    ".csv": _text,
    ".tsv": _text,
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _workbook),
    ".parquet": _parquet,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".mdb": _access,
}
