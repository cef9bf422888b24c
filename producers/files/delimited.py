"""Delimited text as tables: finds the header below any titles, and the separator."""

import csv
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.tables import MAX_COLUMNS, Known, Table, key, some

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 100
MAX_LINE = 1_000_000  # characters
MAX_QUOTED_LINES = 1000
STRETCH = 2_000_000  # characters in memory at once
QUOTED = re.compile(r'"[^"]*"')


class Header(NamedTuple):
    score: int  # how much it looks like one; 0 if the text has none
    lines: int  # up to its end
    separator: str
    names: list[str]


def from_text(file: IO[str], known: Known) -> Iterator[Table]:
    _, lines, separator, names = _checked(find_header(file, known))
    for _ in range(lines):
        file.readline()
    # One column to spare, so that a row with too many cells shows.
    header = separator.join(map(str, range(len(names) + 1)))
    row = lines + 1
    while text := file.read(STRETCH) + read_line(file):
        text = _with_quotes_closed(text, file, row)
        try:
            frame = pl.read_csv(
                f"{header}\n{text}".encode(),
                separator=separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
        except pl.exceptions.ComputeError as error:  # all cells are texts, so only quotes can fail
            raise _stray_quote(text, row) from error
        table = Table(tuple(names), frame.get_columns(), np.arange(len(frame)) + row)
        if (extra := (table.columns[-1].str.strip_chars() != "").arg_true()).len():
            raise InputError(
                f"row {table.rows[extra[0]]} has more cells than the header's {len(names)}; "
                f"quote any cell that holds {separator!r}"
            )
        yield table
        row += len(frame)


def find_header(file: IO[str], known: Known) -> Header:
    """The row that looks most like a header. The file is left at its start."""
    best, lines = Header(0, 0, ",", []), 0
    while lines < MAX_TITLE_ROWS and (line := read_line(file)):
        if "\0" in line:
            raise InputError("expected a table in UTF-8 text; save it as CSV UTF-8")
        if re.search(rf'(^|[{SEPARATORS}])"', QUOTED.sub("x", line)):  # a heading on two lines
            line = _with_quotes_closed(line, file, lines + 1)
        lines += line.count("\n", 0, -1) + 1
        separator = max(SEPARATORS, key=QUOTED.sub("", line).count)
        reader = csv.reader([line.replace("\n", " ")], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader)]
        words = {key(cell) for cell in cells if re.search(r"[^\W\d_eE]|^[eE]", cell)}
        hits = sum(word in known for word in words)
        if (score := len(words) + 3 * hits) > best.score:
            best = Header(score, lines, separator, cells)
            if hits >= 3:
                break
    file.seek(0)
    return best


def read_line(file: IO[str]) -> str:
    line = file.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"expected lines of under {MAX_LINE:,} characters")
    return line


def _checked(header: Header) -> Header:
    if not header.score:
        raise InputError("expected a header row that names the columns, and found none")
    if len(header.names) < 2:
        raise InputError(
            "expected columns with a comma, semicolon, tab or bar between them, "
            f"got {some(header.names)}"
        )
    if len(header.names) > MAX_COLUMNS:
        raise InputError(f"expected at most {MAX_COLUMNS:,} columns, got {len(header.names):,}")
    return header


def _with_quotes_closed(text: str, file: IO[str], row: int) -> str:
    """Whole rows: a line break inside quotes does not end one."""
    parts, open_quote = [text], text.count('"') % 2
    while open_quote and len(parts) <= MAX_QUOTED_LINES and (line := read_line(file)):
        parts.append(line)
        open_quote ^= line.count('"') % 2
    if open_quote:
        raise _stray_quote(text, row)
    return "".join(parts)


def _stray_quote(text: str, row: int) -> InputError:
    cell = rf'(?<![^{SEPARATORS}\n ])"(?:[^"]|"")*+"(?![^{SEPARATORS}\n ])'
    row += re.sub(cell, "", text).partition('"')[0].count("\n")
    return InputError(f'row {row} has a quotation mark (") that does not enclose a cell')
