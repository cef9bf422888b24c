"""Times in every spelling, and other rates brought to the period."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import InputError
from producers.files import resample as resampling
from producers.files.samples import LongSamples, WideSamples
from tests.producers.small import NAN, read_text, same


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
        ([45365.5, 45365.500116, 45365.500231], r"name it .*'time \(d\)'"),
        ([1.7e12, 1.7e12 + 10_000], r"name it 'time \(ms\)'"),
        ([0, 10_000, 20_000], "goes up by 1e\\+04 s a reading"),
    ],
)
def test_times_that_cannot_be_trusted(tmp_path, times, cause):
    with pytest.raises(InputError, match=cause):
        timed(tmp_path, times)


@pytest.mark.parametrize(
    ("times", "ticks", "rows"),
    [
        pytest.param([0, 4, 8, 12, 16, 20, 24], [0, 10, 20], [1, 3, 6], id="faster"),
        pytest.param([5, 35, 65], range(5, 70, 10), [1, 1, 1, 2, 2, 2, 3], id="slower"),
        pytest.param([0, 7, 21, 24, 38, 41], [0, 10, 20, 30, 40], [1, 2, 2, 4, 5], id="irregular"),
        pytest.param([0, 10.3, 19.8, 30.1], [0, 10.3, 19.8, 30.1], [1, 2, 3, 4], id="jitter"),
        pytest.param([0, 10, 20, 97, 107], [0, 10, 20, 97, 107], [1, 2, 3, 4, 5], id="gap"),
        pytest.param([0, 5, 10, 15, 1e9, 1e9 + 5], [0, 10, 20, 1e9], [1, 3, 4, 5], id="long gap"),
        pytest.param([7], [7], [1], id="one row"),
    ],
)
def test_rates(tmp_path, times, ticks, rows):
    seconds, values = timed(tmp_path, times)
    same(seconds, list(ticks))
    same(values, rows)


def test_each_tag_of_a_historian_is_held_until_it_is_overdue(tmp_path):
    records = [f"P,{time},150" for time in range(0, 100, 10)]
    records += ["W,0,1", "W,30,2", "W,60,3", "TAVG,0,300", "TAVG,40,301", "TAVG,80,Bad Input"]
    text = "\n".join(["tag,time,value", *records, "SCM,0,17"])
    values = read_text(tmp_path, text).values
    same(values[:, 2], [1, 1, 1, 2, 2, 2, 3, 3, 3, NAN])
    same(values[:, 1], [300] * 4 + [301] * 4 + [NAN] * 2)
    same(values[:, 3], [17] + [NAN] * 9)
    same(read_text(tmp_path, text, hold_s=3600).values[:, 3], [17] * 10)


@pytest.mark.parametrize("times", [[0, 10, 20, 50], [0, 2000, 4000]])
def test_a_log_of_changes_is_held_for_as_long_as_asked(tmp_path, times):
    seconds, rows = timed(tmp_path, times, hold_s=3600)
    same(seconds, range(0, times[-1] + 1, 10))
    same(rows, np.searchsorted(times, seconds, side="right"))


def test_a_row_without_readings_is_still_a_snapshot(tmp_path):
    same(read_text(tmp_path, "time,P\n0,1\n10,\n20,3\n").values[:, 0], [1, NAN, 3])


def resampled(times, form):
    """Each reading is its own time."""
    samples = form(1)
    samples.add(*([times[:, None]] if form is WideSamples else [0 * times, times]))
    samples.sort(times, np.arange(len(times)))
    ticks, values = map(np.concatenate, zip(*resampling.resample(samples, 10), strict=True))
    return ticks, values[:, 0]


@given(
    st.lists(st.integers(0, 1000), min_size=1, max_size=40, unique=True),
    st.sampled_from([WideSamples, LongSamples]),
    st.integers(1, 9),
)
def test_a_value_is_the_latest_at_its_time_whatever_the_order_and_the_chunks(halves, form, rows):
    times = np.array(halves) / 2
    ticks, values = resampled(times, form)
    same(values, [times[times <= tick].max() for tick in ticks])
    assert (np.diff(ticks) >= 8).all()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "BLOCK_ROWS", rows)
        patch.setattr(resampling, "MAX_CHUNK_ROWS", rows)
        same(resampled(np.sort(times), form), [ticks, values])
