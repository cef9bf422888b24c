"""A time column as seconds, from seconds, mm:ss, h:mm:ss or dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from monitor.errors import InputError
from producers.files.hints import Hints
from producers.files.numbers import Numbers, look_numeric
from producers.files.tables import Table, each_cell, key
from producers.files.tags import split_unit

DAY_S = 86_400
CLOCK_CHANGE = "For a clock change, as of summer time, give the dates' --zone (UTC if it had none)"
NAMED = [f"{day} {y}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for y in ("%Y", "%y")]
ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
UNITS_S = {
    r"ns|nanosec(ond)?s?": 1e-9, r"[uμ]s|microsec(ond)?s?": 1e-6,
    r"ms(ecs?)?|millisec(ond)?s?": 1e-3, r"s|sec(ond)?s?|utc|gmt|unix|epoch": 1,
    r"m|min(ute)?s?": 60, r"h|hrs?|hours?": 3600, r"d|days?": DAY_S,
}  # fmt: skip
MOMENT = (
    r"(?i)^(?<day>.*?)[\sT,_]*"
    r"(?:(?:(?<a>\d{1,6}):)?(?<b>\d{1,6}):(?<c>[0-5]?\d(?:[.,]\d+)?)\s*(?<half>[AP]M)?\s*"
    r"(?<zone>Z|UTC|GMT|(?<zone_h>[+-][01]\d):?(?<zone_m>\d\d)?)?)?$"
)


def seconds_in(unit: str) -> float | None:
    return next((s for name, s in UNITS_S.items() if re.fullmatch(name, key(unit))), None)


class Clock:
    """Collects a file's times. Only the whole file tells day from month, or shows a midnight."""

    doubtful: str | None = None  # the column, if its name or its unit is not a time's
    origin: datetime | None = None  # the date at time 0
    either_order = False  # whether that may have its day and month swapped
    zone: tzinfo | None = None
    dial_s = 0  # none for bare numbers, an hour for mm:ss, a day for h:mm:ss

    def __init__(self, numbers: Numbers, hints: Hints) -> None:
        self.unit = split_unit(hints.time_column or "")[1]
        self._numbers, self._hints = numbers, hints
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []  # seconds, and days in each order

    def add(self, table: Table, readings: np.ndarray, stamp: str) -> np.ndarray:
        """Which rows have a time, as those with readings must. The `stamp` may date the first."""
        name, cells = table.names[0], table.columns[0]
        self.unit = self.unit or split_unit(name)[1]
        self.doubtful = name if self.unit and not seconds_in(self.unit) else self.doubtful
        self.zone = UTC if re.search(r"(?i)utc|gmt", name) else self.zone
        seconds, days = np.empty(len(cells)), np.zeros((len(cells), len(ORDERS)), np.int32)
        spelt = np.zeros(len(cells), bool)
        if cells.dtype.is_temporal() or cells.cast(pl.Float64, strict=False).has_nulls():
            if cells.dtype == pl.Duration:
                table, self.unit = table._replace(columns=[cells.dt.total_microseconds()]), "us"
            texts = table.text(0)
            if (spelt := (~look_numeric(texts) | texts.str.contains(r"\..*\.")).to_numpy()).any():
                seconds[spelt], days[spelt] = self._moments(texts.filter(spelt))
        numbers = self._numbers.parse(table.where(~spelt), [0])[:, 0]
        seconds[~spelt] = numbers * (seconds_in(self.unit) or 1)
        for row in np.flatnonzero(readings.any(axis=1) & ~(timed := np.isfinite(seconds))).tolist():
            raise InputError(
                f"row {table.rows[row]}, column {name!r}: expected a time as seconds, mm:ss, "
                f"h:mm:ss or a date, got {table.text(0)[row][:40]!r}; is it the --time-column?"
            )
        if not (self._parts or self.dial_s) and ":" in stamp:
            with suppress(ValueError, OverflowError):
                self.origin = datetime.fromisoformat(stamp) - timedelta(seconds=seconds[0])
        self._parts.append((seconds[timed], days[timed]))
        return timed

    def seconds(self, series: Sequence[np.ndarray | slice]) -> np.ndarray:
        """All the times, in the file's order. Dates count from the earliest."""
        seconds, days = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        stated, zone = self.zone, self._hints.zone
        if not days.any():
            if not self.origin and 1e9 < seconds.min() < 2.5e9:  # Unix time, from 2001 to 2049
                self.origin = datetime.fromtimestamp(0, ZoneInfo(zone) if zone else UTC)
            return _unwrapped(seconds, self.dial_s, one_pass=len(series) == 1)
        if not days.all():
            raise InputError("some times have a date and others have none")
        days = days[:, (days > 0).all(axis=0)]
        if not days.size or np.ptp(days[:, 0] - days[:, -1]):
            raise InputError("cannot tell the day from the month; give the dates' --date-order")
        self.either_order = days[0, 0] != days[0, -1]
        start = float(days[:, 0].min() - date(1970, 1, 1).toordinal()) * DAY_S
        seconds += (days[:, 0] - days[:, 0].min()) * float(DAY_S)
        self.zone = ZoneInfo(zone) if zone else stated
        for each in series if zone and not stated else ():
            whole = np.floor(seconds[each]) + start
            seconds[each] += _in_utc(whole, str(zone)) - whole
        if not self.zone:
            _refuse_spring(seconds)
        if 0 < (start := start + seconds.min()) < 1e11:  # earlier dates stand for elapsed days
            self.origin = datetime.fromtimestamp(start, self.zone or UTC).replace(tzinfo=self.zone)
        return (seconds - seconds.min()).round(6)

    def _moments(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        parts = texts.str.extract_groups(MOMENT).struct.unnest()
        a, b, c, zone_h, zone_m = (
            parts[name].str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
            for name in ("a", "b", "c", "zone_h", "zone_m")
        )
        day, half = parts["day"].fill_null("?"), parts["half"].str.to_uppercase().fill_null("")
        days = each_cell(day, lambda t: [_day_of(t, self._hints.date_order or o) for o in ORDERS])
        latest, twelve = days.max(axis=1), (half != "").to_numpy()
        # Beside a date, AM or PM, or under hh:mm, two figures are hours and minutes; else mm:ss.
        hourly = ~np.isnan(a) | (latest > 0) | twelve | (key(self.unit) in ("h:mm", "hh:mm"))
        seconds = np.where(np.isnan(a), np.where(hourly, 60, 1), 1) * (60 * b + c)
        seconds = np.where(latest > 0, np.nan_to_num(seconds), seconds) + 3600 * np.nan_to_num(a)
        seconds[twelve] = (seconds % (DAY_S / 2) + (half == "PM").to_numpy() * DAY_S / 2)[twelve]
        offsets = np.nan_to_num(3600 * zone_h + np.copysign(60 * np.nan_to_num(zone_m), zone_h))
        for first in parts["zone"].is_not_null().arg_true().head(1):
            self.zone = self.zone or timezone(timedelta(seconds=offsets[first]))
        seconds = np.where(latest < 0, np.nan, np.where(day == "-", -seconds, seconds) - offsets)
        if (timed := np.isfinite(seconds)).any():
            self.dial_s = max(self.dial_s, DAY_S if hourly[timed].any() else 3600)
        return seconds, days


def _unwrapped(seconds: np.ndarray, dial_s: int, one_pass: bool) -> np.ndarray:
    """Carry on a clock that went round, as from 23:59:50 to 00:00:00."""
    if not dial_s or seconds.max() >= dial_s or np.ptp(seconds) <= dial_s / 2:
        return seconds
    rounds = np.unwrap(seconds, period=dial_s)
    steps, turns = np.diff(rounds), abs(np.diff(seconds)) > dial_s / 2
    steady = one_pass and np.ptp(np.sign(steps)) < 2
    if steady and (abs(steps[turns]) <= 10 * np.median(abs(steps))).all():
        return (rounds - rounds.min() // dial_s * dial_s).round(6)
    # In any other order, the recording begins after the part of the dial that it leaves free.
    dial = np.unique(seconds)
    gaps, around = np.diff(dial), dial[0] + dial_s - dial[-1]
    if gaps.max() >= 10 * around:
        return np.where(seconds <= dial[gaps.argmax()], seconds + dial_s, seconds)
    if around <= gaps.max() and seconds[0] not in (dial[0], dial[-1]):
        raise InputError("the clock goes all the way round, so its times need their dates")
    return seconds


def _day_of(text: str, order: str) -> int:
    """Its ordinal: 0 for no text, and -1 for one that is no date. Elapsed days count from 1."""
    if elapsed := re.fullmatch(r"(\d{1,5}) days?|-?", text):
        return 1 + int(elapsed[1] or -1)
    for spelling in ("%Y %m %d", "%Y%m%d", *NAMED, *ORDERS[order]):
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/.,\s]+", " ", text), spelling).toordinal()
    return -1


def _in_utc(local: np.ndarray, zone: str) -> np.ndarray:
    """A series of a zone's whole seconds. Their order settles the hour that comes twice."""
    local = local[:: (step := direction(local))]
    stamps = pl.Series(local * 1000).cast(pl.Int64).cast(pl.Datetime("ms")).dt
    first, second = (
        stamps.replace_time_zone(zone, ambiguous=way, non_existent="null").dt.epoch("s").to_numpy()
        for way in ("earliest", "latest")
    )
    for at in np.flatnonzero(np.isnan(first)).tolist():
        raise InputError(f"{stamps.to_string('%F %T')[at]} is no time in {zone}; check the --zone")
    days, twice = local // DAY_S, first != second
    back = twice & (np.diff(local, prepend=local[:1]) < -60)
    back[:1] = twice[:1] & ~back[days == days[:1]].any()  # it may begin after the change
    later = np.maximum.accumulate(np.where(back, days, -np.inf)) == days
    return np.where(later, second, first)[::step]


def _refuse_spring(local: np.ndarray) -> None:
    """A night on which just the hour after one, two or three is missing."""
    times = np.unique(local)
    steps, hours = np.diff(times), times % DAY_S // 3600
    skipped = (steps > 3600) & (steps < 3600 + 1.5 * min(usual(steps), 1200))
    if (skipped & (hours[:-1] < 3) & (np.diff(hours) == 2)).any():
        raise InputError(f"the time skips an hour of the night. {CLOCK_CHANGE}")


def direction(times: np.ndarray) -> int:
    return -1 if np.sign(np.diff(times)).sum() < 0 else 1  # the newest row may come first


def usual(steps: np.ndarray) -> float:
    return float(np.sort(steps)[(len(steps) - 1) // 2]) if len(steps) else 0
