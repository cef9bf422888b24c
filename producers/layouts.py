"""Wide tables and a historian's long form, both brought to samples of the instruments."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.errors import InputError
from monitor.plant import Instrument
from producers.clock import Clock
from producers.numbers import LOST, Numbers
from producers.samples import LongSamples, Samples, WideSamples
from producers.tables import Known, Table, key
from producers.tags import Match, Tags, split_unit
from producers.units import UnknownUnit, conversion

MAX_ROWS = 20_000_000

TIME = (
    "time", "timestamp", "time stamp", "time_stamp", "datetime", "date time", "date/time",
    "date_time", "time_s", "seconds", "elapsed", "elapsed time", "t", "ts", "date",
)  # fmt: skip
TAG = ("tag", "tagname", "tag name", "tag_name", "point", "instrument", "sensor", "signal",
       "variable", "name")  # fmt: skip
VALUE = ("value", "val", "reading")
UNIT = ("unit", "units", "uom")
QUALITY = ("quality", "status")
BAD_QUALITY = r"(?i)bad|fail|invalid|error|uncertain|questionable"
HEADINGS = frozenset(TIME + TAG + VALUE)

Source = Callable[[Known], Iterator[Table]]


@dataclass(frozen=True)
class Contents:
    """What a file holds of the instruments."""

    samples: Samples
    tags: Tags
    words: set[str]  # some of the texts that were read as lost readings
    bare_times: bool  # the times are numbers, and nothing says that they are seconds
    guessed_time: str | None  # the first column, where none is named like a time


def load(source: Source, instruments: Sequence[Instrument]) -> Contents:
    """Read the whole file, so that any fault in it shows before its first snapshot is used."""
    tags = Tags(instruments)
    layout: _Wide | _Long | None = None
    count = 0
    for table in source(HEADINGS.union(tags.names)):
        layout = layout or (_Long if _is_long(table) else _Wide)(tags)
        if (count := count + len(table.rows)) > MAX_ROWS:
            raise InputError(f"expected at most {MAX_ROWS:,} rows; split the recording")
        layout.add(table)
    if layout is None or not sum(map(len, layout.rows)):
        if tags.strangers and not tags.found:
            raise _no_instruments(tags)
        raise InputError("expected rows of readings below a header, and found none")
    layout.samples.sort(layout.clock.seconds(), np.concatenate(layout.rows))
    bare = layout.clock.plain and not layout.time_unit
    return Contents(layout.samples, tags, layout.numbers.words, bare, layout.guessed_time)


def names_in(source: Source) -> list[str]:
    """Every name in a file that may be an instrument's."""
    names: dict[str, None] = {}
    for table in source(HEADINGS):
        if _is_long(table):
            names |= dict.fromkeys(table.text(_find(table, TAG)).unique(maintain_order=True))
            continue
        times = _time_columns(table, ()) or [0]
        for at, name in enumerate(table.names):
            if name not in names and at not in times and _holds_numbers(table.text(at)):
                names[name] = None
    return [name for name in names if name]


class _Layout:
    def __init__(self, tags: Tags) -> None:
        self.tags = tags
        self.numbers = Numbers()
        self.clock = Clock(self.numbers)
        self.rows: list[np.ndarray] = []
        self.time_unit = ""
        self.guessed_time: str | None = None

    def _add_times(self, table: Table, columns: list[int], needed: np.ndarray) -> np.ndarray:
        name = table.names[columns[0]]
        cells = table.columns[columns[0]]
        if len(columns) == 2:
            cells = table.text(columns[1]) + " " + table.text(columns[0])
        self.time_unit = self.time_unit or split_unit(name)[1]
        timed = self.clock.add(Table((name,), [cells], table.rows), needed, self._time_scale())
        self.rows.append(table.rows[timed].astype(np.int32))
        return timed

    def _time_scale(self) -> float:
        try:
            return conversion({"m": "min"}.get(self.time_unit, self.time_unit) or "s", "s")[0]
        except UnknownUnit:  # such as (UTC) or (mm:ss)
            return 1


class _Wide(_Layout):
    def __init__(self, tags: Tags) -> None:
        super().__init__(tags)
        self.samples = WideSamples(len(tags.instruments))
        self._units: dict[str, str] | None = None
        self._runs: dict[str, set[str]] = {"unit": set(), "run": set()}

    def add(self, table: Table) -> None:
        times = _time_columns(table, self.tags.names) or self._guess_time(table)
        if self._units is None:
            self._units = _units_row(table)
            self.time_unit = self._units.get(table.names[times[0]], "").strip("[]()")
            table = table.where(table.rows > table.rows[0]) if self._units else table
        self._refuse_several_runs(table)
        matches = self._match(table, times, self._units)
        instruments, scales, offsets = np.reshape(list(matches.values()), (-1, 3)).T
        readings = self.numbers.parse(table, list(matches)) * scales + offsets
        values = np.full((len(table.rows), self.samples.width), np.nan)
        values[:, instruments.astype(int)] = readings
        self.samples.add(values[self._add_times(table, times, np.isfinite(values).any(axis=1))])

    def _guess_time(self, table: Table) -> list[int]:
        filled = (at for at, cells in enumerate(table.columns) if cells.null_count() < len(cells))
        first = next(filled, 0)
        if not table.names or key(table.names[first]) in self.tags.names:
            raise InputError(f"expected a column named 'time', got {some(table.names)}")
        self.guessed_time = table.names[first]
        return [first]

    def _match(self, table: Table, times: list[int], units: dict[str, str]) -> dict[int, Match]:
        matches: dict[int, Match] = {}
        names: dict[int, str] = {}
        for at, name in enumerate(table.names):
            if name and at not in times and (match := self.tags.match(name, units.get(name, ""))):
                if match.instrument in names:
                    raise InputError(
                        f"the columns {names[match.instrument]!r} and {name!r} are the same "
                        "instrument; keep one"
                    )
                matches[at], names[match.instrument] = match, name
        if not self.tags.found:
            raise _no_instruments(self.tags)
        return matches

    def _refuse_several_runs(self, table: Table) -> None:
        for name, seen in self._runs.items():
            if name not in self.tags.names and (at := table.find([name])) is not None:
                seen.update(table.text(at).unique().head(5))
                if len(seen - {""}) > 1:
                    raise InputError(f"expected one {name} a file, got {some(sorted(seen - {''}))}")


class _Long(_Layout):
    def __init__(self, tags: Tags) -> None:
        super().__init__(tags)
        self.samples = LongSamples(len(tags.instruments))

    def add(self, table: Table) -> None:
        if not (times := _time_columns(table, ())):
            raise InputError(f"expected a column named 'time', got {some(table.names)}")
        matches = self._match(table)
        table, matches = table.where(matches[:, 0] >= 0), matches[matches[:, 0] >= 0]
        values = self.numbers.parse(table, [_find(table, VALUE)])[:, 0]
        values = np.where(np.isnan(values), LOST, values * matches[:, 1] + matches[:, 2])
        if (quality := table.find(QUALITY)) is not None:
            values[table.text(quality).str.contains(BAD_QUALITY).to_numpy()] = LOST
        timed = self._add_times(table, times, np.isfinite(values))
        self.samples.add(matches[timed, 0], values[timed])

    def _match(self, table: Table) -> np.ndarray:
        """Each row's instrument, scale and offset. The instrument is -1 for any other tag."""
        unit = table.find(UNIT)
        labels = table.text(_find(table, TAG)) + "\0" + ("" if unit is None else table.text(unit))
        distinct = labels.unique(maintain_order=True)
        matches = [self.tags.match(*label.rsplit("\0", 1)) or (-1, 0, 0) for label in distinct]
        return np.reshape(matches, (-1, 3))[labels.cast(pl.Enum(distinct)).to_physical()]


def _is_long(table: Table) -> bool:
    return table.find(TAG) is not None and table.find(VALUE) is not None


def _find(table: Table, names: Sequence[str]) -> int:
    """The column whose name comes first among these."""
    for name in names:
        if (at := table.find([name])) is not None:
            return at
    raise InputError(f"expected a column named {names[0]!r} in row {table.rows[0]}")


def _time_columns(table: Table, tags: Known) -> list[int]:
    """The time's column, and then the date's if it has one of its own."""
    names = [None if key(name) in tags else key(split_unit(name)[0]) for name in table.names]
    found = [names.index(name) for name in TIME if name in names]
    if len(found) > 1 and names[found[-1]] == "date":
        time_of_day = r"(?i)^\d\d?:[\d:.,]+\s*([AP]M)?$"
        if table.text(found[0]).str.contains(time_of_day).any():
            return [found[0], found[-1]]
    return found[:1]


def _units_row(table: Table) -> dict[str, str]:
    """The units in the row below the header. A row of readings has a time, and so a number."""
    if not len(table.rows) or any(each.dtype != pl.String for each in table.columns):
        return {}
    cells = [(each[0] or "").strip(' "') for each in table.columns[: len(table.names)]]
    if any(re.search(r"^[+-]?\.?\d(?!/[a-z])|\d:\d", cell) for cell in cells):
        return {}
    return {name: cell for name, cell in zip(table.names, cells, strict=True) if cell}


def _holds_numbers(cells: pl.Series) -> bool:
    return cells.str.contains(r"^[+\-\x{2212}]?\d*[.,]?\d[\d.,]*([eE][+-]?\d+)?$").any()


def _no_instruments(tags: Tags) -> InputError:
    return InputError(
        f"none of this plant's instruments ({some([each.tag for each in tags.instruments])}) is "
        f"among {some(list(tags.strangers))}. If the recording is from another plant, use that "
        "plant's bundle; if only the names differ, give the profile aliases"
    )


def some(names: Sequence[str], limit: int = 5) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown
