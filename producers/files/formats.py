"""Files as tables, a stretch of rows at a time, whatever their format."""

import io
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from monitor.batching import batched
from monitor.errors import InputError
from producers.files.delimited import from_text, read_line
from producers.files.hints import NO_HINTS, Hints
from producers.files.tables import MAX_COLUMNS, Known, Table, from_frame, key
from producers.files.workbooks import read_workbook


def read_tables(path: Path, known: Known, hints: Hints = NO_HINTS) -> Iterator[Table]:
    if not path.is_file():
        got = "a folder" if path.is_dir() else "a stream" if path.exists() else "no such file"
        raise InputError(f"expected a file, and found {got}")
    return FORMATS.get(path.suffix.lower(), _text)(path, known, hints)


def _text(path: Path, known: Known, hints: Hints) -> Iterator[Table]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from from_text(file, known, hints)


def _parquet(path: Path, known: Known, hints: Hints) -> Iterator[Table]:
    """In slices, since polars' own batches read far ahead."""
    scan = pl.scan_parquet(path.resolve(), glob=False)
    rows = 2_000_000 // max(len(scan.collect_schema()), 20)
    for start in range(0, scan.select(pl.len()).collect().item(), rows):
        yield from_frame(scan.slice(start, rows).collect(), start + 1)


def _json_lines(path: Path, known: Known, hints: Hints) -> Iterator[Table]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        numbered = enumerate(iter(lambda: read_line(file), ""), 1)
        for stretch in batched(((row, line) for row, line in numbered if line.strip()), 4096):
            records = [_record(*each) for each in stretch]
            names = tuple(dict.fromkeys(name for record in records for name in record))
            if len(names) > MAX_COLUMNS:
                raise InputError(f"expected at most {MAX_COLUMNS:,} keys, got {len(names):,}")
            columns = [_series([record.get(name) for record in records]) for name in names]
            yield Table(names, columns, np.array([row for row, _ in stretch]))


def _record(row: int, line: str) -> dict[str, Any]:
    """A flat object, or a snapshot with its readings under `values`."""
    line = re.sub(r"(\bNaN|-?\bInfinity)(?=\s*[,}])", "null", line)  # as Python writes them
    try:
        record = msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"row {row}: expected one JSON object a line: {error}") from error
    values = record.pop("values").items() if isinstance(record.get("values"), dict) else ()
    return record | {tag: np.inf if value is None else value for tag, value in values}


def _series(cells: list[Any]) -> pl.Series:
    try:
        return pl.Series(cells, dtype=pl.Float64)
    except (TypeError, OverflowError):
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _access(path: Path, known: Known, hints: Hints) -> Iterator[Table]:
    """PCTRAN's table PlotData, or else the only table with a TIME column."""
    export = ["mdb-export", "-T", "%Y-%m-%d %H:%M:%S", "--", path.resolve()]
    names = _mdbtools("mdb-tables", "-1", path.resolve()).splitlines()
    texts = (_mdbtools(*export, n) for n in [n for n in names if key(n) == "plotdata"] or names)
    timed = [text for text in texts if "time" in map(key, text.partition("\n")[0].split(","))]
    if len(timed) != 1:
        raise InputError(f"expected a table PlotData, or just one with a TIME column, in {names}")
    return from_text(io.StringIO(timed[0]), known, hints)


def _mdbtools(*command: Any) -> str:
    if not shutil.which(command[0]):
        raise InputError("reading .mdb needs the mdbtools programs on PATH")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise InputError(f"expected an Access database; mdbtools says {done.stderr.strip()!r}")
    return done.stdout


FORMATS: dict[str, Callable[[Path, Known, Hints], Iterator[Table]]] = {
    **dict.fromkeys([".csv", ".tsv", ".lvm"], _text), ".parquet": _parquet, ".mdb": _access,
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
}  # fmt: skip
