"""Wide tables and a historian's long form, both brought to samples of the instruments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.errors import InputError
from monitor.plant import Instrument
from producers.files.clock import Clock, seconds_in
from producers.files.headings import (
    HEADINGS,
    QUALITY,
    TAG,
    UNIT,
    VALUE,
    column_of,
    is_long,
    time_columns,
    without_legend,
)
from producers.files.numbers import LOST, Numbers
from producers.files.samples import LongSamples, Samples, WideSamples
from producers.files.tables import Source, Table, key, some
from producers.files.tags import Match, Tags, split_unit

MAX_ROWS = 20_000_000
BAD_QUALITY = (
    r"(?i)bad|fail|\bfault|invalid|error|uncertain|questionable|suspect|stale|offline|shutdown"
    r"|timeout|missing|unknown|no ?data|not.?(good|ok|valid|connect)|^nok$"
)
QUALITY_CODE = r"(?i)^(-?\d[\w.]*|[a-z]|true|false)$"


@dataclass(frozen=True)
class Contents:
    """What a file holds of the instruments."""

    samples: Samples
    tags: Tags
    words: set[str]  # some of the texts that were read as lost readings
    bare_times: bool  # the times are numbers, and nothing says that they are seconds
    doubtful_time: str | None  # the time's column, if its name or its unit is not a time's


def load(source: Source, instruments: Sequence[Instrument]) -> Contents:
    """Read the whole file, so that any fault in it shows before its first snapshot is used."""
    tags = Tags(instruments)
    layout: _Wide | _Long | None = None
    count = 0
    for table in source(HEADINGS.union(tags.names)):
        layout = layout or (_Long if is_long(table) else _Wide)(tags)
        if (count := count + len(table.rows)) > MAX_ROWS:
            raise InputError(f"expected at most {MAX_ROWS:,} rows; split the recording")
        layout.add(table)
    if layout is None or not sum(map(len, layout.rows)):
        if tags.strangers and not tags.found:
            raise _no_instruments(tags)
        raise InputError("expected rows of readings below a header, and found none")
    seconds = layout.clock.seconds(one_pass=isinstance(layout, _Wide))
    layout.samples.sort(seconds, np.concatenate(layout.rows))
    bare = layout.clock.plain and seconds_in(layout.time_unit) is None
    return Contents(layout.samples, tags, layout.numbers.words, bare, layout.doubtful_time)


class _Layout:
    def __init__(self, tags: Tags) -> None:
        self.tags = tags
        self.numbers = Numbers()
        self.clock = Clock(self.numbers)
        self.rows: list[np.ndarray] = []
        self.time_unit = ""
        self.doubtful_time: str | None = None
        self._runs: dict[str, set[str]] = {}

    def _add_times(self, table: Table, columns: list[int], needed: np.ndarray) -> np.ndarray:
        name = table.names[columns[0]]
        cells = table.columns[columns[0]]
        if len(columns) == 2:
            dates = table.text(columns[1]).str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "")
            cells = dates + " " + table.text(columns[0])
        self.time_unit = self.time_unit or split_unit(name)[1]
        if self.time_unit and seconds_in(self.time_unit) is None:
            self.doubtful_time = name
        timed = self.clock.add(Table((name,), [cells], table.rows), needed, self.time_unit)
        self.rows.append(table.rows[timed].astype(np.int32))
        return timed

    def _refuse_several(self, table: Table, name: str) -> None:
        if name not in self.tags.names and (at := table.find([name])) is not None:
            seen = self._runs.setdefault(name, set())
            seen.update(filter(None, table.text(at).unique().head(5)))
            if len(seen) > 1:
                raise InputError(f"expected one {name} a file, got {some(sorted(seen))}")


class _Wide(_Layout):
    def __init__(self, tags: Tags) -> None:
        super().__init__(tags)
        self.samples = WideSamples(len(tags.instruments))
        self._units: dict[str, str] | None = None

    def add(self, table: Table) -> None:
        times = time_columns(table, self.tags.names) or self._guess_time(table)
        if self._units is None:
            table, self._units = without_legend(table, times[0])
            self.time_unit = self._units.get(table.names[times[0]], "").strip("[]()")
        self._refuse_several(table, "unit")
        self._refuse_several(table, "run")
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
        self.doubtful_time = table.names[first]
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


class _Long(_Layout):
    def __init__(self, tags: Tags) -> None:
        super().__init__(tags)
        self.samples = LongSamples(len(tags.instruments))
        self._codes: set[str] = set()

    def add(self, table: Table) -> None:
        if not (times := time_columns(table, ())):
            raise InputError(f"expected a column named 'time', got {some(table.names)}")
        matches = self._match(table)
        table, matches = table.where(matches[:, 0] >= 0), matches[matches[:, 0] >= 0]
        self._refuse_several(table, "run")
        values = self.numbers.parse(table, [column_of(table, VALUE)])[:, 0]
        values = np.where(np.isnan(values), LOST, values * matches[:, 1] + matches[:, 2])
        if (quality := table.find(QUALITY)) is not None:
            values[table.text(quality).str.contains(BAD_QUALITY).to_numpy()] = LOST
            self._refuse_codes(table.where(np.isfinite(values)), quality)
        timed = self._add_times(table, times, np.isfinite(values))
        self.samples.add(matches[timed, 0], values[timed])

    def _refuse_codes(self, readings: Table, quality: int) -> None:
        """0 is good to one historian and bad to another, so codes that differ cannot be read."""
        cells = readings.text(quality).unique()
        self._codes.update(cells.filter(cells.str.contains(QUALITY_CODE)).head(5))
        if len(self._codes) > 1:
            raise InputError(
                f"cannot tell which of {some(sorted(self._codes))} in the column "
                f"{readings.names[quality]!r} marks a good reading; write Good or Bad"
            )

    def _match(self, table: Table) -> np.ndarray:
        """Each row's instrument, scale and offset. The instrument is -1 for any other tag."""
        tags, unit = table.text(column_of(table, TAG)), table.find(UNIT)
        labels = tags + "\0" + ("" if unit is None else table.text(unit))
        distinct = labels.unique(maintain_order=True)
        matches = [self.tags.match(*label.rsplit("\0", 1)) or (-1, 0, 0) for label in distinct]
        return np.reshape(matches, (-1, 3))[labels.cast(pl.Enum(distinct)).to_physical()]


def _no_instruments(tags: Tags) -> InputError:
    return InputError(
        f"none of this plant's instruments ({some([each.tag for each in tags.instruments])}) is "
        f"among {some(list(tags.strangers))}. If the recording is from another plant, use that "
        "plant's bundle; if only the names differ, give the profile aliases"
    )
