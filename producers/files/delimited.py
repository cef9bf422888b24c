"""Delimited text as tables: finds the header below any titles, and the separator."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.hints import NO_HINTS, Hints
from producers.files.tables import MAX_COLUMNS, Known, Table, key

SEPARATORS = ",;\t|"
SPACES = "\x1f"  # stands for the spaces between columns that have no other separator
MAX_TITLE_ROWS = 100
MAX_LINE = 1_000_000  # characters
MAX_QUOTED_LINES = 1000
STRETCH = 2_000_000  # characters in memory at once
QUOTED = re.compile(r'"[^"]*"')
WORD = re.compile(r"[^\W\d_dDeE]|^[dDeE]")


class Header(NamedTuple):
    score: int  # how much it looks like one; 0 if the text has none
    lines: int  # up to its end
    separator: str
    names: list[str]
    units: str = ""  # a row of them that stands above it, as LabVIEW writes one


def from_text(file: IO[str], known: Known, hints: Hints = NO_HINTS) -> Iterator[Table]:
    score, lines, separator, names, units = find_header(file, known, hints)
    if not score or len(names) < 2:
        raise InputError("expected a header row; give the --header-row, or else the --names")
    if len(names) > MAX_COLUMNS:
        raise InputError(f"expected at most {MAX_COLUMNS:,} columns, got {len(names):,}")
    for _ in range(lines):
        file.readline()
    # One column to spare, so that a row with too many cells shows.
    header = separator.join(map(str, range(len(names) + 1))).encode() + b"\n"
    row, parse = lines + (not units), partial(pl.read_csv, separator=separator)
    while text := units + file.read(STRETCH) + read_line(file):
        text, units = _with_quotes_closed(text, file, row), ""
        data = header + (_split(text) if separator == SPACES else text).encode()
        try:
            frame = parse(data, infer_schema=False, truncate_ragged_lines=True)
        except pl.exceptions.ComputeError as error:  # all cells are texts, so only quotes can fail
            raise _stray_quote(text, row) from error
        *columns, spare = frame.get_columns()
        if spare.count() and (extra := (spare.str.strip_chars() != "").arg_true()).len():
            advice = "quote any cell that holds the separator, or give the --header-row"
            raise InputError(f"row {row + extra[0]} has more cells than the header; {advice}")
        yield Table(tuple(names), columns, np.arange(len(frame)) + row)
        row += len(frame)


def find_header(file: IO[str], known: Known, hints: Hints) -> Header:
    """The row that the user names, or else that looks most like a header. The file is rewound."""
    best, lines, units = Header(0, 0, ",", []), 0, ""
    while lines < (hints.header_row or MAX_TITLE_ROWS) and (line := read_line(file)):
        if "\0" in line:
            raise InputError("expected a table in UTF-8 text; save it as CSV UTF-8")
        if '"' in line and re.search(rf'(^|[{SEPARATORS}])"', QUOTED.sub("x", line)):
            line = _with_quotes_closed(line, file, lines + 1)  # a heading on two lines
        lines += line.count("\n", 0, -1) + 1
        separator, cells = _cells(line, hints)
        if cells and lines >= (hints.header_row or (0 if hints.names else np.inf)):
            best = Header(1, lines if hints.header_row else 0, separator, [*hints.names] or cells)
            break
        words = {key(cell) for cell in cells if WORD.search(cell)}
        hits = sum(word in known for word in words)
        score = 3 * hits + len(words) * (separator != SPACES)  # a sentence has many words too
        if line.startswith("Y_Unit_Label"):
            units = line.removeprefix("Y_Unit_Label")
        elif line.startswith("***End_of_Header"):
            best = best._replace(score=0)
        elif score > best.score and not hints.header_row:
            best = Header(score, lines, separator, cells)
            if hits >= 3 and separator != SPACES:
                break
    file.seek(0)
    return best._replace(units=units)


def _cells(line: str, hints: Hints) -> tuple[str, list[str]]:
    marks = SEPARATORS.replace(hints.decimal or ".", "") if hints.names else SEPARATORS
    if (separator := max(SPACES + marks, key=QUOTED.sub("", line).count)) == SPACES:
        line = _split(line)
    reader = csv.reader([line.replace("\n", " ")], delimiter=separator, skipinitialspace=True)
    return separator, [cell.strip() for cell in next(reader)] if line.strip() else []


def _split(text: str) -> str:
    """Columns that are lined up with spaces. A unit in brackets stays with its name."""
    return re.sub(r"(?<=\S) +(?=[^\s(\[])|(?<=[)\]]) +(?=\S)", SPACES, text)


def read_line(file: IO[str]) -> str:
    if len(line := file.readline(MAX_LINE)) == MAX_LINE:
        raise InputError(f"expected lines of under {MAX_LINE:,} characters")
    return line


def _with_quotes_closed(text: str, file: IO[str], row: int) -> str:
    """Whole rows: a line break inside quotes does not end one."""
    parts, open_quote = [text], '"' in text and text.count('"') % 2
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
