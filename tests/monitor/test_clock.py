"""Each case is a timeline: timestamps, and the ticks that each advances or why it is set aside."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.engine.clock import Clock
from monitor.messages import Assessment, SetAside, Snapshot
from producers.simulation.drills import drill
from tests.monitor.feeds import changes, snapshots

REPEATED, LATE, SOON, JUMP, FORMER, *_ = SetAside

CASES = {
    "steady": ([10, 20, 30], [1, 1, 1]),
    "jitter": ([13, 17, 33, 38], [1, 1, 1, 1]),
    "repeated": ([10, 10, 20], [1, REPEATED, 1]),
    "out of order": ([20, 10, 30], [2, LATE, 1]),
    "too frequent": ([2, 4, 6, 8, 14, 16], [SOON, SOON, 1, SOON, SOON, 1]),
    "short gap": ([10, 60, 70], [1, 5, 1]),
    "long gap, believed once borne out": ([200, 210, 220], [1, 20, 1]),
    "one wild time ahead": ([10, 9e99, 20, 30], [1, 1, 1, 1]),
    "one wild time, not far ahead": ([10, 300, 20, 30], [1, 1, 1, 1]),
    "one wild time behind": ([10, -9e99, 20], [1, JUMP, 1]),
    "outage": ([10, 3620, 3630, 3640], [1, 1, 361, 1]),
    "clock set to another origin": ([10, 1.8e9, 1.8e9 + 10, 1.8e9 + 20], [1, 1, 1, 1]),
    "clock set back": ([10, -3580, -3570, -3560], [1, JUMP, 2, 1]),
    "a wild time ahead in place of a true one": ([10, 9e99, 30, 40], [1, 1, 1, 1]),
    "a wild time behind in place of a true one": ([10, -9e99, 30, 40], [1, JUMP, 2, 1]),
}


def advances(times):
    clock = Clock(0, 0)
    return [clock.advance(time, 10) for time in times]


@pytest.mark.parametrize("case", CASES)
def test_timelines(case):
    times, expected = CASES[case]
    assert advances(times) == expected


@given(
    period=st.floats(9.8, 10.2), jitter=st.lists(st.floats(-1.4, 1.4), min_size=200, max_size=200)
)
def test_a_jittery_clock_that_runs_fast_or_slow_loses_nothing(period, jitter):
    assert set(advances(period * n + each for n, each in enumerate(jitter, 1))) == {1}


@pytest.mark.parametrize("step", [0.5, 1, 2, 5])
def test_a_fast_feed_is_thinned_to_the_period(step):
    ticks = [
        each for each in advances(step * n for n in range(1, int(10_000 / step))) if each != SOON
    ]
    assert set(ticks) == {1}
    assert len(ticks) == pytest.approx(1000, abs=1)


@given(wild=st.floats(), place=st.integers(0, 5))
def test_one_wild_timestamp_costs_at_most_a_minute(engine, wild, place):
    times = [10.0 * n for n in range(70)]
    times.insert(place, wild if not -500 <= wild <= 520 or place else 1e6)
    results = engine.fresh().assess([Snapshot("unit", time, {"P": 155.0}) for time in times])
    assert sum(not isinstance(each, Assessment) for each in results) <= 7


def test_a_new_run_starts_afresh_and_clears_the_former_runs_alarms(bundle, engine):
    engine, plant = engine.fresh(), bundle.plant
    first = snapshots(plant, drill(bundle, "LLB", 50, duration_s=400), run="first")
    engine.assess(first)
    second = engine.assess(snapshots(plant, drill(bundle, "normal", duration_s=30), run="second"))
    assert changes(second[:1], "scenario") == [("cleared", "LLB")]
    assert second[0].alerts[0].run == "first"
    assert (second[0].scenario.label, second[0].standing) == ("normal", [])
    assert engine.assess(first[-1:]) == [FORMER]


def test_the_last_snapshot_frees_the_unit(engine):
    engine = engine.fresh()
    (result,) = engine.assess([Snapshot("unit", 0, {}, last=True)])
    assert result.last
    assert not engine.units


@given(length=st.integers(2, 70), repeated=st.integers(1, 50))
def test_a_repeated_end_does_not_begin_another_run(engine, length, repeated):
    run = [Snapshot("unit", 10.0 * n, {}, "a", last=n == length - 1) for n in range(length)]
    engine, tail = engine.fresh(), run[1:][-repeated:]
    first = engine.assess(run)
    assert engine.assess(tail) == [FORMER] * len(tail)
    assert not engine.units
    assert engine.assess(run) == first


@pytest.mark.parametrize("straggler", range(3))
def test_an_ended_run_cannot_take_over_the_next(engine, straggler):
    ended = [Snapshot("unit", 10.0 * n, {}, "a", last=n == 2) for n in range(3)]
    going = [Snapshot("unit", 10.0 * n, {}, "b") for n in range(2)]
    *_, late, last = engine.fresh().assess([*ended, going[0], ended[straggler], going[1]])
    assert (late, last.run) == (FORMER, "b")
