"""A recording at any pace gives the snapshots that a live feed would, and invents no reading."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.messages import Snapshot
from producers.files import resample
from producers.files.hints import Hints
from producers.files.recordings import open_file, read, snapshots
from tests.producers.small import NAN, PLANT, read_text, same


def fed(folder, lines, **options):
    (folder / "a.csv").write_text("\n".join(lines))
    return list(snapshots(open_file(folder / "a.csv", PLANT, hints=Hints(**options)), PLANT))


def counting(times):
    """Pressure counts the rows from 1, so each value shows which row it came from."""
    return ["time,P", *(f"{time},{row}" for row, time in enumerate(times, 1))]


@given(st.lists(st.integers(1, 60) | st.just(7200), max_size=30), st.integers(1, 9))
def test_each_row_is_a_snapshot_at_its_own_time(tmp_path_factory, steps, block_rows):
    times = np.cumsum([17, *steps])
    lines = ["time (s),P,TAVG", *(f"{t},{t % 170},{300 if t % 3 else ''}" for t in times)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resample, "BLOCK_ROWS", block_rows)
        sent = fed(tmp_path_factory.getbasetemp(), lines)
    assert [(each.time, each.values["P"], each.values["TAVG"]) for each in sent] == [
        (t, t % 170, 300 if t % 3 else None) for t in times
    ]
    assert all(each.recorded and not each.changes for each in sent)
    assert [each.last for each in sent] == [False] * len(steps) + [True]


@pytest.mark.parametrize(
    ("times", "rows"),
    [
        pytest.param(range(31), [1, 11, 21, 31], id="faster"),
        pytest.param([5, 35, 65], [1, 2, 3], id="slower"),
        pytest.param([0, 7, 21, 24, 38, 41], [1, 2, 3, 5], id="irregular"),
        pytest.param([0, 10.3, 19.8, 30.1], [1, 2, 3, 4], id="jitter"),
        pytest.param([0, 10, 20, 97, 107], [1, 2, 3, 4, 5], id="gap"),
        pytest.param([0, 1e-5, 0.02, 10.07, 20.11, 30.002], [1, 4, 5, 6], id="a solver's steps"),
        pytest.param([7], [1], id="one row"),
    ],
)
def test_at_the_period_a_reading_keeps_its_time(tmp_path, times, rows):
    recording = read_text(tmp_path, "\n".join(counting(times)))
    same(recording.values[:, 0], rows)
    same(recording.times, [times[row - 1] for row in rows])


def test_a_solvers_thousands_of_rows_are_thinned(tmp_path):
    sent = fed(tmp_path, ["time,P", *(f"{t},{t + 100}" for t in np.arange(3001) / 100)])
    assert [(each.time, each.values["P"]) for each in sent] == [(t, t + 100) for t in range(31)]


def test_a_log_of_changes_sends_only_the_changes(tmp_path):
    changes = {0: {"P": 150, "W": 9}, 13: {"P": 149}, 15: {"W": None}, 140: {"P": 120, "W": 7}}
    changes |= {141: {"P": 119}, 600: {"P": 118}}
    records = [
        f"{tag},{time},{'Bad' if value is None else value}"
        for time, values in changes.items()
        for tag, value in values.items()
    ]
    sent = fed(tmp_path, ["tag,time,value", *sorted(records, key=lambda each: each[0])])
    assert {each.time: each.values for each in sent} == changes
    assert all(each.changes for each in sent)
    same(read(tmp_path / "a.csv", PLANT).values[:, 2], [9, NAN, 7, 7])


def test_snapshots_saved_from_the_topic_come_back_as_they_were(tmp_path):
    sent = [
        Snapshot("a", time, values, date=f"2024-05-01T08:00:{time - 100}+02:00", changes=True)
        for time, values in [(110, {"P": 150, "W": 9}), (123, {"W": None}), (159, {"P": 149})]
    ]
    (tmp_path / "a.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(sent))
    again = snapshots(open_file(tmp_path / "a.jsonl", PLANT), PLANT)
    assert [replace(each, recorded=False, last=False) for each in again] == sent


def test_the_records_of_one_scan_are_one_snapshot(tmp_path):
    stamps = [(tag, t + lag) for t in (0, 10, 20) for tag, lag in (("P", 0.01), ("W", 0.25))]
    sent = fed(tmp_path, ["tag,time,value", *(f"{tag},{t},{int(t) + 1}" for tag, t in stamps)])
    assert [(each.time, each.values) for each in sent] == [
        (t + 0.25, {"P": t + 1, "W": t + 1}) for t in (0, 10, 20)
    ]


def test_a_polled_tag_is_lost_once_it_is_overdue(tmp_path):
    records = [f"P,{time},150" for time in range(0, 120, 10)]
    lines = ["tag,time,value", *records, "W,0,1", "W,30,2", "W,60,3"]
    said = {each.time: each.values["W"] for each in fed(tmp_path, lines) if "W" in each.values}
    assert said == {0: 1, 30: 2, 60: 3, 100: None, 110: None}
    assert fed(tmp_path, lines, hold_s=3600)[-1].values["W"] == 3


@pytest.mark.parametrize("times", [[0, 10, 20, 50], [0, 2000, 4000]])
def test_readings_are_held_for_as_long_as_asked(tmp_path, monkeypatch, times):
    monkeypatch.setattr(resample, "BLOCK_ROWS", 3)
    recording = read_text(tmp_path, "\n".join(counting(times)), hold_s=3600)
    same(recording.times, range(0, times[-1] + 1, 10))
    same(recording.values[:, 0], np.searchsorted(times, recording.times, side="right"))


def test_an_empty_cell_is_lost_unless_readings_are_held_and_a_bad_one_always(tmp_path):
    text = "time,P\n0,1\n10,\n20,Bad\n30,\n40,3\n"
    same(read_text(tmp_path, text).values[:, 0], [1, NAN, NAN, NAN, 3])
    same(read_text(tmp_path, text, hold_s=60).values[:, 0], [1, 1, NAN, NAN, 3])
