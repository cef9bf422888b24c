"""The manifest: which recording shows which scenario, how large, and from when."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from monitor.errors import InputError
from monitor.messages import NORMAL, UNKNOWN
from monitor.plant import Plant
from producers.files.formats import read_tables
from producers.files.numbers import Numbers
from producers.files.tables import Table, key, naming, some

COLUMNS = ("file", "scenario", "size", "onset", "test")
MAX_ENTRIES = 100_000
NOTHING = ("", "-", "n/a", "na", "nan", "none", "null", "#n/a")
FLAGS = {
    **dict.fromkeys(["yes", "y", "true", "1", "1.0", "x", "test"], True),
    **dict.fromkeys(["no", "n", "false", "0", "0.0", "train"], False),
    "": None,
}


@dataclass(frozen=True)
class Entry:
    path: Path
    scenario: str  # spelt as in the profile, if it is there
    size: float | None
    onset_s: float | None  # seconds after the recording's first row
    test: bool | None


def read_manifest(path: Path, plant: Plant) -> list[Entry]:
    """Paths count from the manifest's folder. Scenarios match whatever their letter case."""
    spellings = {key(label): label for label in plant.labels}
    numbers = Numbers()
    entries: dict[Path, tuple[int, Entry]] = {}
    with naming(path):
        for table in read_tables(path, COLUMNS):
            for row, cells in _rows(table, numbers):
                with naming(f"row {row}"):
                    entry = _entry(path.parent, spellings, *cells)
                    first, _ = entries.setdefault(entry.path.resolve(), (row, entry))
                    if first != row:
                        raise InputError(f"{cells[0]!r} is listed in row {first} already")
                if len(entries) > MAX_ENTRIES:
                    raise InputError(f"expected at most {MAX_ENTRIES:,} recordings")
        if not entries:
            raise InputError("expected a row for each recording, and found none")
    return [entry for _, entry in entries.values()]


def _rows(table: Table, numbers: Numbers) -> Iterator[tuple[int, tuple]]:
    texts = {name: _texts(table, name) for name in COLUMNS}
    for name in ("size", "onset"):
        texts[name] = texts[name].set(texts[name].str.to_lowercase().is_in(NOTHING), "")
    figures = [texts["size"].str.strip_suffix("%"), texts["onset"].str.strip_suffix("s")]
    values = numbers.parse(Table(("size", "onset"), figures, table.rows), [0, 1])
    for at, column in np.argwhere(np.isinf(values) | (values < 0))[:1].tolist():
        name = ("size", "onset")[column]
        raise InputError(
            f"row {table.rows[at]}: expected the {name} as a number that is not negative, "
            f"got {texts[name][at][:40]!r}"
        )
    sizes, onsets = (pl.Series(each, nan_to_null=True) for each in values.T)
    cells = zip(texts["file"], texts["scenario"], sizes, onsets, texts["test"], strict=True)
    for row, each in zip(table.rows.tolist(), cells, strict=True):
        if any(each):
            yield row, each


def _texts(table: Table, name: str) -> pl.Series:
    """A column by its name, which may have more after it, as in "onset (s)" or "file name"."""
    at = table.find([name])
    if at is None:
        longer = rf"{name}(?:[ _]?(?:name|path)|[ _]s|\s*[(\[](?:s|%|points)[)\]])"
        at = table.find([key(each) for each in table.names if re.fullmatch(longer, key(each))])
    if at is not None:
        return table.text(at)
    # A misspelt heading must not pass for a column left out.
    if name in ("file", "scenario") or any(key(n).startswith(name[:3]) for n in table.names):
        raise InputError(f"expected a column named {name!r}, got {some(table.names)}")
    return pl.repeat("", len(table.rows), eager=True)


def _entry(
    folder: Path,
    spellings: dict[str, str],
    file: str,
    scenario: str,
    size: float | None,
    onset_s: float | None,
    test: str,
) -> Entry:
    path = folder / file.replace("\\", "/")
    if not file or not path.is_file():
        raise InputError(f"expected the path of a recording, but there is no file {str(path)!r}")
    if key(test) not in FLAGS:
        raise InputError(f"expected yes, no or nothing as the test flag, got {test[:40]!r}")
    scenario = _scenario(scenario, spellings)
    if scenario == NORMAL:
        if size:
            raise InputError(f"a normal run has no size, but this one has {size:g}")
        size = onset_s = None
    return Entry(path, scenario, size, onset_s, FLAGS[key(test)])


def _scenario(name: str, spellings: dict[str, str]) -> str:
    """One spelling for each scenario, so that "loca." does not become a class beside "LOCA"."""
    name = " ".join(name.split())
    if not 0 < len(name) <= 128 or not name.isprintable() or key(name) == UNKNOWN:
        raise InputError(f"expected a scenario's name, or {NORMAL!r}, got {name[:40]!r}")
    return spellings.setdefault(key(name), name)
