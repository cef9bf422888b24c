"""Wide tables and a historian's long form, both brought to samples of the instruments."""

from collections.abc import Sequence

import numpy as np

from monitor.errors import InputError
from monitor.plant import Instrument
from producers.files import headings
from producers.files.clock import Clock
from producers.files.hints import NO_HINTS, Hints
from producers.files.numbers import LOST, Numbers
from producers.files.quality import Quality, judges
from producers.files.samples import MAX_ROWS, LongSamples, Samples, WideSamples
from producers.files.tables import Source, Table, each_cell, key, some
from producers.files.tags import Tags


class Contents:
    """What a file holds of the instruments. Any fault in it shows before a snapshot is used."""

    def __init__(self, source: Source, instruments: Sequence[Instrument], hints: Hints = NO_HINTS):
        self.tags, self.hints, self.quality = Tags(instruments), hints, Quality(hints)
        self.numbers = Numbers(hints.decimal)
        self.clock = Clock(self.numbers, hints)
        self._rows, self._legend, self._owners = list[np.ndarray](), list[str](), dict[str, set]()
        wide, long, count = WideSamples(len(instruments)), LongSamples(len(instruments)), 0
        for table in source(headings.usual(hints).union(self.tags.names)):
            if (count := count + len(table.rows)) > MAX_ROWS:
                raise InputError(f"expected at most {MAX_ROWS:,} rows; split the recording")
            columns = headings.long_columns(table, hints)
            if self._rows and bool(columns) != bool(long.parts):
                raise InputError(f"expected the first rows' keys in row {table.rows[0]} too")
            if not columns:
                wide.add(self._wide(table).tobytes())
                if (flag := table.find(["changes"])) is not None:  # in snapshots from the topic
                    wide.changes |= table.text(flag).str.contains(r"(?i)^(true|1\.0)$").any()
            elif len(table.rows):
                long.parts.append(self._long(table, *columns))
        if self.tags.strangers and not self.tags.found:
            raise self.tags.too_few()
        if not sum(map(len, self._rows)):
            raise InputError("expected rows of readings below a header, and found none")
        self.quality.check()
        self.samples: Samples = long if long.parts else wide
        self.samples.sort(self.clock, np.concatenate(self._rows))

    def _wide(self, table: Table) -> np.ndarray:
        times, named = headings.time_columns(table, self.tags.names, self.hints)
        self.clock.doubtful = None if named else table.names[times[0]]
        if not self._rows:
            table, self._legend = headings.without_legend(table, times[0])
            self.clock.unit = self.clock.unit or self._legend[times[0]].strip("[]()")
        legend = self._legend if any(self._legend) else [""] * len(table.names)
        pairs = zip(table.names, legend, strict=True)
        labels = tuple(low if key(low) in ("quality", "status") else name for name, low in pairs)
        judging = judges(table._replace(names=labels), self.tags.names, self.hints)
        columns = [at for at, name in enumerate(labels) if name and at not in (*times, *judging)]
        matches = {at: m for at in columns if (m := self.tags.match(table.names[at], legend[at]))}
        if not self.tags.found:
            raise self.tags.too_few()
        self._refuse_several(table, "unit", "run")
        places, scales, offsets = np.array(list(matches.values())).reshape(-1, 3).T
        readings = self.numbers.parse(table, list(matches)) * scales + offsets
        for judge, judged in judging.items():
            self.quality.judge(table, judge, readings, [judged in (None, at) for at in matches])
        values = np.full((len(table.rows), len(self.tags.instruments)), np.nan)
        values[:, places.astype(int)] = readings
        if len(set(places)) < len(places):
            same = np.isclose(values[:, places.astype(int)], readings, equal_nan=True)
            for row, place in np.argwhere(~same):
                twins = some([table.names[at] for at in matches if matches[at][0] == places[place]])
                raise InputError(f"{twins} are one instrument, and differ in row {table.rows[row]}")
        return values[self._timed(table, times, values)]

    def _long(self, table: Table, tag: int, value: int) -> tuple[np.ndarray, np.ndarray]:
        times, _ = headings.time_columns(table, (), self.hints, first=False)
        unit = table.find(headings.UNIT)
        labels = table.text(tag) + "\0" + ("" if unit is None else table.text(unit))
        matches = each_cell(labels, lambda t: self.tags.match(*t.rsplit("\0", 1)) or (-1, 0, 0))
        table, matches = table.where(ours := matches[:, 0] >= 0), matches[ours]
        self._refuse_several(table, "run")
        values = self.numbers.parse(table, [value]) * matches[:, 1:2] + matches[:, 2:]
        values[np.isnan(values)] = LOST
        for judge in judges(table, (), self.hints, long=True).keys() - {value}:
            self.quality.judge(table, judge, values, [True])
        timed = self._timed(table, times, values)
        return matches[timed, 0].astype(np.int16), values[timed, 0]

    def _timed(self, table: Table, columns: list[int], values: np.ndarray) -> np.ndarray:
        name, cells = table.names[columns[0]], table.columns[columns[0]]
        for date in map(table.text, columns[1:]):
            cells = date.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "") + " " + table.text(columns[0])
        stamp = str(table.columns[table.find(["date", "timestamp", "datetime"]) or 0].first())
        timed = self.clock.add(Table((name,), [cells], table.rows), np.isfinite(values), stamp)
        self._rows.append(table.rows[timed].astype(np.int32))
        return timed

    def _refuse_several(self, table: Table, *names: str) -> None:
        for name in names:
            if name not in self.tags.names and (at := table.find([name])) is not None:
                seen = self._owners.setdefault(name, set())
                seen.update(filter(None, table.text(at).unique().head(5)))
                if len(seen) > 1:
                    raise InputError(f"expected one {name} a file, got {some(sorted(seen))}")
