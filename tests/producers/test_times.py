"""Times in every spelling, dates, and the changes of a clock."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import InputError
from tests.producers.small import PLANT, read_text, same


def timed(folder, times, heading="time", **options):
    """Pressure counts the rows from 1, so each value shows which row it came from."""
    rows = [f'"{time}",{number}' for number, time in enumerate(times, 1)]
    recording = read_text(folder, "\n".join([f"{heading},P", *rows]), **options)
    return recording.times, recording.values[:, 0]


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (["50.000", "01:00.000", "01:10.0"], 50),
        (["-0:10", "0:00", "0:10"], -10),
        (["0,5", "10,5", "20,5"], 0.5),
        (["1.7e9", "1700000010", "1700000020"], 1.7e9),
        (["25:59:50", "26:00:00", "26:00:10"], 93_590),
        (["23:59:50", "00:00:00", "00:00:10"], 86_390),
        (["59:50.0", "00:00.0", "00:10.0"], 3590),
        (["11:59:50 AM", "12:00:00 PM", "12:00:10 pm"], 43_190),
        (["0 days 23:59:50", "1 days 00:00:00", "1 days 00:00:10"], 0),
        (["2024-02-28T23:59:50Z", "2024-02-29T00:00:00Z", "2024-02-29T00:00:10.000Z"], 0),
        (["2024-10-27 02:59:50+02:00", "2024-10-27 02:00:00+01:00", "2024-10-26 20:00:10-0500"], 0),
        (["31.01.2024 23:59:50", "01.02.2024", "01.02.2024 00:00:10"], 0),
        (["1/31/24 11:59:50 PM", "2/1/24 12:00 AM", "2/1/24 12:00:10 AM"], 0),
        (["3/4/2024 9:59:50", "3/4/2024 10:00", "3/4/2024 10:00:10"], 0),
        (["31-Dec-23 23:59:50", "01-JAN-24 00:00:00", "January 1, 2024 00:00:10"], 0),
    ],
)
def test_spellings(tmp_path, times, first):
    seconds, rows = timed(tmp_path, times)
    same(seconds, first + np.array([0, 10, 20]))
    same(rows, [1, 2, 3])


def test_a_date_column_beside_the_time(tmp_path):
    text = "Date,Time,P\n2024-01-31,23:59:55,1\n2024-02-01,00:00:05,2\n"
    same(read_text(tmp_path, text).times, [0, 10])


@pytest.mark.parametrize(
    ("heading", "step"),
    [
        ("Time (ms)", 10_000),
        ("t [min]", 1 / 6),
        ("TIME (S)", 10),
        ("TIME (MIN)", 1 / 6),
        ("Time (Hours)", 1 / 360),
        ("time (Sek)", 10),
    ],
)
def test_a_unit_in_the_heading(tmp_path, heading, step):
    same(timed(tmp_path, [0, step, 2 * step], heading)[0], [0, 10, 20])


def test_an_unknown_unit_is_not_taken_for_seconds(tmp_path):
    with pytest.raises(InputError, match=r"'time \(Minuten\)' does not go up by"):
        timed(tmp_path, [0, 1, 2], "time (Minuten)")


@pytest.mark.parametrize(("unit", "first"), [("hh:mm", 36_000), ("mm:ss", 600)])
def test_the_heading_tells_hours_from_minutes(tmp_path, unit, first):
    assert timed(tmp_path, ["10:00", "10:10"], f"time ({unit})")[0][0] == first


@given(st.integers(0, 3599), st.integers(20, 800), st.sampled_from([1, -1]))
def test_a_clock_may_go_round_any_number_of_times(tmp_path_factory, first, count, direction):
    """A spreadsheet saves a timestamp that has fractions as mm:ss.0."""
    times = first + 10.1 * np.arange(count)
    texts = [f"{time // 60 % 60:02.0f}:{time % 60:04.1f}" for time in times.round(1)]
    seconds, rows = timed(tmp_path_factory.getbasetemp(), texts[::direction])
    same(seconds, times)
    same(rows[::direction], 1 + np.arange(count))


def test_a_long_file_that_fills_the_dial_must_start_at_its_top(tmp_path):
    def hour(first):
        times = (first + np.arange(0, 3600, 10)) % 3600
        rows = [f"{tag},{t // 60}:{t % 60:02},150" for tag in ("P", "TAVG") for t in times]
        return read_text(tmp_path, "\n".join(["tag,time,value", *rows]))

    same(hour(0).times, range(0, 3600, 10))
    with pytest.raises(InputError, match="need their dates"):
        hour(1800)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["01/02/2024 23:59:50", "02/02/2024 00:00:00"], "cannot tell the day from the month"),
        (["2024-01-01 10:00:00", "10:00:10"], "some times have a date"),
        (["2024-13-45 10:00:00"], "row 2, column 'time': expected a time"),
        (["0", "", "20"], "row 3, column 'time': expected a time"),
        (["2024-01-01 10:00", "2024-01-01 10:00"], "a clock that shows seconds"),
        ([45365.5, 45365.500116, 45365.500231], r"--time-column .* or \(d\)"),
        ([1.7e12, 1.7e12 + 10_000], "in epoch milliseconds"),
        ([0, 10_000, 20_000], "goes up by 1e\\+04 a reading"),
    ],
)
def test_times_that_cannot_be_trusted(tmp_path, times, cause):
    with pytest.raises(InputError, match=cause):
        timed(tmp_path, times)


@pytest.mark.parametrize(("order", "date"), [("dmy", "2024-02-01"), ("mdy", "2024-01-02")])
def test_the_user_settles_the_order_of_day_and_month(tmp_path, order, date):
    text = "time,P\n01/02/2024 23:59:50,1\n02/02/2024 00:00:00,2"
    assert read_text(tmp_path, text, date_order=order).date(0) == f"{date}T23:59:50"


@pytest.mark.parametrize(
    ("times", "options", "second"),
    [
        (["14.05.2023 23:59:55", "15.05.2023 00:00:05"], {}, "2023-05-15T00:00:05"),
        (["2023-05-14T23:59:55-03:30", "2023-05-15T03:30:05Z"], {}, "2023-05-15T00:00:05-03:30"),
        ([1_700_000_000, 1_700_000_010], {}, "2023-11-14T22:13:30+00:00"),
        ([1_700_000_000, 1_700_000_010], {"zone": "Asia/Seoul"}, "2023-11-15T07:13:30+09:00"),
        (["10:00:00", "10:00:10"], {}, None),
        (["1 days 00:00:00", "1 days 00:00:10"], {}, None),
    ],
)
def test_dates_reach_the_snapshots(tmp_path, times, options, second):
    recording = read_text(tmp_path, "time,P\n{},150\n{},151".format(*times), **options)
    assert recording.snapshots(PLANT)[1].date == second


def night(form, first_utc, step_s, spelling="%m/%d/%Y %I:%M:%S %p"):
    """Two hours of a Chicago wall clock. P counts the rows, and TAVG is logged now and then."""
    moments = [first_utc + step_s * row for row in range(7200 // step_s)]
    stamps = [datetime.fromtimestamp(t, ZoneInfo(CHICAGO)).strftime(spelling) for t in moments]
    if form == "wide":
        return ["time,P", *(f"{stamp},{row}" for row, stamp in enumerate(stamps))]
    records = [(row, "P", stamp) for row, stamp in enumerate(stamps)]
    rare = 3900 // step_s if form == "by time" else 1
    records += [(row, "TAVG", stamps[row]) for row in range(900 // step_s, len(stamps), rare)]
    ordered = sorted(records) if form == "by time" else records
    return ["tag,time,value", *(f"{tag},{stamp},{row}" for row, tag, stamp in ordered)]


CHICAGO, AUTUMN, SPRING = "America/Chicago", 1_699_167_600, 1_678_608_000  # its changes in 2023


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("form", ["wide", "by time", "by tag"])
@pytest.mark.parametrize(("change", "step_s"), [(AUTUMN, 60), (AUTUMN, 47), (SPRING, 60)])
def test_a_clock_change_is_refused_until_the_zone_is_given(
    tmp_path, change, step_s, form, newest_first
):
    header, *rows = night(form, change - 3600, step_s)
    text = "\n".join([header, *(rows[::-1] if newest_first else rows)])
    with pytest.raises(InputError, match=r"clock change.*--zone"):
        read_text(tmp_path, text, date_order="mdy")
    recording = read_text(tmp_path, text, date_order="mdy", zone=CHICAGO)
    count = np.arange(7200 // step_s)
    same(recording.times, step_s * count)
    same(recording.values[:, 0], count)
    if form != "wide":
        told = recording.news[:, 1] & ~np.isnan(recording.values[:, 1])
        same(recording.values[told, 1], count[told])
    last = datetime.fromisoformat(recording.date(recording.times[-1]))
    assert last.timestamp() == change - 3600 + recording.times[-1]
    assert last.utcoffset() == last.astimezone(ZoneInfo(CHICAGO)).utcoffset()


def test_a_clock_without_dates_that_is_set_back_is_refused(tmp_path):
    with pytest.raises(InputError, match="goes back by 3590 s at row 4"):
        timed(tmp_path, ["1:59:40", "1:59:50", "1:00:00", "1:00:10"])


@pytest.mark.parametrize(
    ("zone", "cause"), [("Mars/Base", "expected a zone"), (CHICAGO, "02:30:00 is no time in")]
)
def test_a_wrong_zone(tmp_path, zone, cause):
    with pytest.raises(InputError, match=cause):
        timed(tmp_path, ["2023-03-12 02:30:00"], zone=zone)


def test_a_solver_that_writes_a_time_twice_means_the_second(tmp_path):
    seconds, rows = timed(tmp_path, ["0.", "0.0E0", 10, 20, 30, 30, 40])
    same(seconds, [0, 10, 20, 30, 40])
    same(rows, [2, 3, 4, 6, 7])
