"""A time column as seconds, from seconds, mm:ss, h:mm:ss or dates."""

import re
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.numbers import Numbers
from producers.files.tables import Table, key

DAY_S = 86_400
UNITS_S = {
    r"ns|nanosec(ond)?s?": 1e-9,
    r"[uμ]s|microsec(ond)?s?": 1e-6,
    r"ms(ecs?)?|millisec(ond)?s?": 1e-3,
    r"s|sec(ond)?s?|utc|gmt|unix|epoch": 1,
    r"m|min(ute)?s?": 60,
    r"h|hrs?|hours?": 3600,
    r"d|days?": DAY_S,
}
MOMENT = (
    r"(?i)^(?<day>.*?)[\sT,_]*"
    r"(?:(?:(?<a>\d+):)?(?<b>\d+):(?<c>[0-5]?\d(?:[.,]\d+)?)\s*(?<half>[AP]M)?\s*"
    r"(?:Z|UTC|GMT|(?<sign>[+-])(?<zone_h>\d\d):?(?<zone_m>\d\d)?)?)?$"
)
HOURLY = ("h:mm", "hh:mm")
NO_NUMBER = r":|\d[-/.]\d+[-/.]\d|[^\d\s.,'eE+\-\x{2212}\x{a0}\x{202f}]"
YEAR_FIRST = ("%Y %m %d", "%Y%m%d")
NAMED = tuple(
    f"{day_and_month} {year}"
    for day_and_month in ("%d %b", "%d %B", "%b %d", "%B %d")
    for year in ("%Y", "%y")
)
DAY_FIRST = (*YEAR_FIRST, *NAMED, "%d %m %Y", "%d %m %y")
MONTH_FIRST = (*YEAR_FIRST, *NAMED, "%m %d %Y", "%m %d %y")


def seconds_in(unit: str) -> float | None:
    """None for a unit that is no time's."""
    return next((s for name, s in UNITS_S.items() if re.fullmatch(name, key(unit))), None)


class Clock:
    """Collects a file's times. Only the whole file tells day from month, or shows a midnight."""

    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._seconds: list[np.ndarray] = []  # into the day, where there is a date
        self._day_codes: list[np.ndarray] = []
        self._days = {"": 0}  # each date as spelt, and its code
        self._dial_s = 0  # an hour for mm:ss, a day for h:mm:ss

    @property
    def plain(self) -> bool:
        """Whether all the times were bare numbers."""
        return not self._dial_s and len(self._days) == 1

    def add(self, table: Table, needed: np.ndarray, unit: str) -> np.ndarray:
        """Take a table's only column, and say which rows had a time. The needed ones must."""
        seconds, codes = self._parse(table, unit)
        timed = np.isfinite(seconds)
        for row in np.flatnonzero(needed & ~timed)[:1].tolist():
            raise InputError(
                f"row {table.rows[row]}, column {table.names[0]!r}: expected a time as seconds, "
                f"mm:ss, h:mm:ss or a date, got {table.text(0)[row][:40]!r}"
            )
        self._seconds.append(seconds[timed])
        self._day_codes.append(codes[timed])
        return timed

    def seconds(self, one_pass: bool) -> np.ndarray:
        """All the times, in the file's order. Dates count from the earliest.

        Without `one_pass` the file may go through its times again for each instrument.
        """
        seconds, codes = np.concatenate(self._seconds), np.concatenate(self._day_codes)
        if len(self._days) == 1:
            return _unwrapped(seconds, self._dial_s, one_pass) if self._dial_s else seconds
        if not codes.all():
            raise InputError("some times have a date and others have none")
        seconds += DAY_S * _day_offsets(list(self._days)[1:])[codes - 1]
        return (seconds - seconds.min()).round(6)

    def _parse(self, table: Table, unit: str) -> tuple[np.ndarray, np.ndarray]:
        codes, scale = np.zeros(len(table.rows), np.int32), seconds_in(unit) or 1
        if table.columns[0].dtype.is_numeric():
            return self._numbers.parse(table, [0])[:, 0] * scale, codes
        if table.columns[0].dtype == pl.Duration:
            return table.columns[0].dt.total_microseconds().to_numpy() / 1e6, codes
        texts = table.text(0)
        spelt = texts.str.contains(NO_NUMBER).to_numpy()
        seconds = np.empty(len(texts))
        seconds[~spelt] = self._numbers.parse(table.where(~spelt), [0])[:, 0] * scale
        if spelt.any():
            seconds[spelt], codes[spelt] = self._moments(texts.filter(spelt), key(unit) in HOURLY)
        return seconds, codes

    def _moments(self, texts: pl.Series, hourly: bool) -> tuple[np.ndarray, np.ndarray]:
        parts = texts.str.extract_groups(MOMENT).struct.unnest()
        day = parts["day"].fill_null("?")
        a, b, c, zone_h, zone_m = (
            parts[name].str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
            for name in ("a", "b", "c", "zone_h", "zone_m")
        )
        half = parts["half"].str.to_uppercase().fill_null("").to_numpy()
        codes = self._codes(day)
        # Beside a date, AM or PM, or under hh:mm, two figures are hours and minutes; else mm:ss.
        short = np.isnan(a) & ((codes > 0) | (half != "") | hourly)
        seconds = np.where(short, 60 * (60 * b + c), 3600 * np.nan_to_num(a) + 60 * b + c)
        seconds = np.where(half == "", seconds, seconds % (DAY_S / 2) + (half == "PM") * DAY_S / 2)
        seconds[(codes > 0) & np.isnan(seconds)] = 0
        zone = 3600 * np.nan_to_num(zone_h) + 60 * np.nan_to_num(zone_m)
        seconds -= np.where((parts["sign"] == "-").fill_null(False), -zone, zone)
        seconds[(day == "-").to_numpy()] *= -1
        seconds[codes < 0] = np.nan
        if (timed := np.isfinite(seconds)).any():
            hours = (~np.isnan(a) | short)[timed].any()
            self._dial_s = max(self._dial_s, DAY_S if hours else 3600)
        return seconds, codes

    def _codes(self, days: pl.Series) -> np.ndarray:
        """Each row's date as a code: 0 for none, and -1 for a text that is no date."""
        spellings = days.unique(maintain_order=True).to_list()
        for text in spellings:
            if text not in self._days and (_day(text, DAY_FIRST) or _day(text, MONTH_FIRST)):
                self._days[text] = len(self._days)
        codes = {text: self._days.get(text, -1) for text in spellings} | {"-": 0}
        return days.replace_strict(codes, return_dtype=pl.Int32).to_numpy()


def _day(text: str, spellings: tuple[str, ...]) -> int | None:
    if elapsed := re.fullmatch(r"(\d{1,5}) days?", text):
        return date.min.toordinal() + int(elapsed[1])
    for spelling in spellings:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/.,\s]+", " ", text), spelling).toordinal()
    return None


def _day_offsets(days: list[str]) -> np.ndarray:
    """Days since the earliest. Which of day and month comes first matters only if these differ."""
    readings = [[_day(text, order) or 0 for text in days] for order in (DAY_FIRST, MONTH_FIRST)]
    offsets = [np.array(each) - min(each) for each in readings if all(each)]
    if not offsets or not np.array_equal(offsets[0], offsets[-1]):
        raise InputError(
            f"cannot tell the day from the month in {', '.join(map(repr, days[:3]))}; "
            "write the dates as 2024-01-31"
        )
    return offsets[0]


def _unwrapped(seconds: np.ndarray, dial_s: int, one_pass: bool) -> np.ndarray:
    """Carry on a clock that went round, as from 23:59:50 to 00:00:00."""
    if _in_order(seconds) or seconds.max() >= dial_s:
        return seconds
    rounds = np.unwrap(seconds, period=dial_s)
    steps, turns = abs(np.diff(rounds)), abs(np.diff(seconds)) > dial_s / 2
    if one_pass and _in_order(rounds) and (steps[turns] <= 10 * np.median(steps)).all():
        return (rounds - rounds.min() // dial_s * dial_s).round(6)
    # In any other order, the recording begins after the part of the dial that it leaves free.
    dial = np.unique(seconds)
    gaps, around = np.diff(dial), dial[0] + dial_s - dial[-1]
    if gaps.max() >= 10 * around:
        return np.where(seconds <= dial[gaps.argmax()], seconds + dial_s, seconds)
    if around <= gaps.max() and seconds[0] not in (dial[0], dial[-1]):
        raise InputError("the clock goes all the way round, so its times need their dates")
    return seconds


def _in_order(seconds: np.ndarray) -> bool:
    steps = np.diff(seconds)
    return bool((steps >= 0).all() or (steps <= 0).all())
