"""Each case is a timeline: timestamps, and the ticks that each advances or why it is set aside."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.engine.runs import Placed, Runs
from monitor.messages import SetAside, Snapshot
from monitor.pace import Pace

REPEATED, LATE, SOON, JUMP, FORMER, MERGED, NOT_SECONDS, _ = SetAside

CASES = {
    "steady": ([10, 20, 30], [1, 1, 1]),
    "jitter": ([13, 17, 33, 38], [1, 1, 1, 1]),
    "once a minute": ([60, 120, 180], [6, 6, 6]),
    "out of order": ([20, 10, 30], [2, LATE, 1]),
    "two out of order": ([30, 10, 20, 40], [3, LATE, LATE, 1]),
    "too frequent": ([2, 4, 6, 8, 10, 12], [SOON, SOON, SOON, SOON, 1, SOON]),
    "gap": ([200, 210, 220], [20, 1, 1]),
    "outage, believed once borne out": ([10, 3620, 3630, 3640], [1, 1, 361, 1]),
    "one wild time ahead": ([10, 9e9, 20, 30], [1, 1, 1, 1]),
    "one wild time, not far ahead": ([10, 300, 20, 30, 40, 50], [1, 29, LATE, LATE, 3, 1]),
    "one wild time behind": ([10, -9e9, 20], [1, JUMP, 1]),
    "a wild time ahead in place of a true one": ([10, 9e9, 30, 40], [1, 1, 1, 1]),
    "a wild time behind in place of a true one": ([10, -9e9, 30, 40], [1, JUMP, 2, 1]),
    "clock set to another origin": ([10, 1.8e9, 1.8e9 + 10, 1.8e9 + 20], [1, 1, 1, 1]),
    "clock set back": ([10, -3580, -3570, -3560, -3550], [1, JUMP, JUMP, 3, 1]),
    "clock set back a little": ([400, 100, 110, 120, 130], [40, LATE, LATE, 3, 1]),
    "clock set back on a slow feed": ([60, -3480, -3420, -3360], [6, JUMP, 7, 6]),
    "milliseconds": ([1.8e12, 1.8e12 + 1e4], [NOT_SECONDS, NOT_SECONDS]),
}


def advances(plant, times):
    runs = Runs(plant, 900)
    results = [runs.admit(Snapshot("unit", t, {"P": n})) for n, t in enumerate([0, *times])]
    return [each.elapsed if isinstance(each, Placed) else each for each in results[1:]]


@pytest.mark.parametrize("case", CASES)
def test_timelines(plant, case):
    times, expected = CASES[case]
    assert advances(plant, times) == expected


@given(
    period=st.floats(9.8, 10.2), jitter=st.lists(st.floats(-1.4, 1.4), min_size=200, max_size=200)
)
def test_a_jittery_clock_that_runs_fast_or_slow_loses_nothing(plant, period, jitter):
    assert set(advances(plant, (period * n + each for n, each in enumerate(jitter, 1)))) == {1}


@pytest.mark.parametrize("step", [0.5, 1, 2, 5])
def test_a_fast_feed_is_assessed_on_the_period(plant, step):
    times = [step * n for n in range(1, int(1000 / step))]
    taken = {t: each for t, each in zip(times, advances(plant, times), strict=True) if each != SOON}
    assert taken == dict.fromkeys(range(10, 1000, 10), 1)


@given(steps=st.lists(st.floats(1, 60), min_size=50, max_size=50))
def test_ticks_keep_time_on_an_irregular_feed(plant, steps):
    times = [sum(steps[: n + 1]) for n in range(len(steps))]
    results = advances(plant, times)
    assert all(each != SOON for step, each in zip(steps, results, strict=True) if step >= 10)
    ticks = sum(each for each in results if each != SOON)
    assert 10 * ticks == pytest.approx(times[-1], rel=0.05, abs=10)


@given(wild=st.floats(), place=st.integers(1, 5))
def test_one_wild_timestamp_costs_at_most_three_snapshots(plant, wild, place):
    times = [10.0 * n for n in range(1, 70)]
    times.insert(place, wild)
    assert sum(isinstance(each, SetAside) for each in advances(plant, times)) <= 3


@pytest.mark.parametrize(
    ("steps", "limit_s"),
    [([], 180), ([60] * 30, 180), ([10] * 30, 30), ([1] * 30, 30), ([10] * 30 + [9e3], 180)],
)
def test_a_silence_is_three_usual_pauses(steps, limit_s):
    pace = Pace(10)
    for step in steps:
        pace.step(step)
    assert pace.limit_s == limit_s
