"""Files as tables, a stretch of rows at a time, whatever their format."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import polars as pl

from monitor.batching import batched
from monitor.errors import InputError
from producers.files.delimited import from_text, read_line
from producers.files.tables import MAX_COLUMNS, Known, Table, from_frame, key
from producers.files.workbooks import read_workbook

PARQUET_CELLS = 2_000_000  # in memory at once


def read_tables(path: Path, known: Known) -> Iterator[Table]:
    if not path.exists():
        raise InputError("no such file")
    if not path.is_file():
        raise InputError(f"expected a file, got a {'folder' if path.is_dir() else 'stream'}")
    return FORMATS.get(path.suffix.lower(), _text)(path, known)


def _text(path: Path, known: Known) -> Iterator[Table]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from from_text(file, known)


def _parquet(path: Path, known: Known) -> Iterator[Table]:
    """In slices, since polars' own batches read far ahead."""
    scan = pl.scan_parquet(path.resolve(), glob=False)
    rows = min(PARQUET_CELLS // max(len(scan.collect_schema()), 1), 100_000)
    for start in range(0, scan.select(pl.len()).collect().item(), rows):
        yield from_frame(scan.slice(start, rows).collect(), start + 1)


def _json_lines(path: Path, known: Known) -> Iterator[Table]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        numbered = enumerate(iter(lambda: read_line(file), ""), 1)
        lines = ((row, line) for row, line in numbered if line.strip())
        for stretch in batched(lines, 4096):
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


def _export(path: Path, table: str) -> AbstractContextManager[IO[str]]:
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
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    ".parquet": _parquet,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".mdb": _access,
}
