import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.board import fleet as limits
from monitor.board import units
from monitor.board.detail import detail
from monitor.board.rows import Rows
from monitor.board.summary import look, overview
from monitor.engine import Engine
from monitor.messages import Assessment, Prognosis, Severity
from monitor.plant import SafetyFunction
from monitor.reports.thresholds import thresholds
from tests.board.records import alarmed, alert, assessment, fleet_of, said, snapshot


@pytest.fixture
def fleet(plant):
    return fleet_of(plant, history=50)


def only(fleet, now=0):
    (unit,) = overview(fleet, now).units
    return unit


def feed(fleet, *records, at=0):
    for record in records:
        fleet.take(record, at)


def shown(fleet, tags=(), now=0):
    return detail(look(fleet, fleet.units["u"], now), tags, [], now)


def test_the_worst_unit_comes_first(fleet):
    for each in assessment("a-normal"), assessment("a-ended", last=True):
        said(fleet, each, 100)
    said(fleet, assessment("b-suspected", label="LOCA"), 100)
    said(fleet, assessment("c-stale"), 0)
    alarmed(fleet, "a-over", 100, last=True)
    alarmed(fleet, "b-low", 100, "low")
    alarmed(fleet, "d-medium", 100, "medium")
    alarmed(fleet, "e-later", 100, prognosis={"core_uncovery": Prognosis(0.9, 900, 1, 999)})
    alarmed(fleet, "f-sooner", 100, prognosis={"core_uncovery": Prognosis(0.9, 60, 1, 99)})
    alarmed(fleet, "g-red", 100, safety={"core cooling": "red"})
    assert [each.unit for each in overview(fleet, 100).units] == [
        *("g-red", "f-sooner", "e-later", "d-medium", "c-stale"),
        *("b-low", "b-suspected", "a-over", "a-normal", "a-ended"),
    ]


@pytest.mark.parametrize(
    ("records", "now", "status", "headline"),
    [
        ([assessment()], 30, "normal", "Normal operation"),
        ([assessment()], 31, "stale", "No fresh data"),
        ([assessment(), alert("u", "silent", "medium", kind="feed")], 0, "stale", "No fresh data"),
        ([], 0, "stale", "Not being assessed"),
        ([assessment(label="unknown")], 0, "watch", "Cannot be judged"),
        ([assessment(label="TT")], 0, "watch", "Suspected: Turbine trip"),
        ([assessment(safety={"inventory": "unknown"})], 0, "watch", "Inventory is unknown"),
        ([assessment(safety={"inventory": "yellow"})], 0, "watch", "Inventory is yellow"),
        ([assessment(sensors={"P": "stuck"})], 0, "watch", "Instrument P is stuck"),
        ([assessment(standing=["expired"])], 0, "medium", "Older alarms stand (1)"),
        ([assessment(last=True)], 9999, "ended", "Normal operation"),
    ],
)
def test_only_fresh_and_whole_data_reads_as_normal(fleet, records, now, status, headline):
    feed(fleet, snapshot(), *records)
    assert (only(fleet, now).status, only(fleet, now).headline) == (status, headline)


def test_an_accident_stays_in_view_when_its_data_goes_stale(fleet):
    alarmed(fleet)
    assert (only(fleet, 99).status, only(fleet, 99).feed) == ("high", "stale")


def test_a_worker_that_has_fallen_behind_shows_as_stale(fleet):
    for tick in range(200):
        fleet.take(snapshot(time=10 * tick), 10 * tick)
    fleet.take(assessment(time=1900), 1990)
    assert (only(fleet, 1990).feed, only(fleet, 1990).age_s) == ("stale", 90)
    fleet.take(assessment(time=100), 1990)  # older than the history
    assert only(fleet, 1990).feed == "stale"


@given(st.permutations([0] * 3 + [1] * 3 + [2] * 3))
def test_any_order_among_the_topics_gives_the_same_view(plant, turns):
    stuck, loca = alert(subject="P", kind="sensor", priority="low"), alert(time=20)
    topics = [
        [snapshot(time=time, P=155 - time) for time in (0, 10, 20)],
        [assessment(alerts=[stuck]), assessment(time=10), assessment("u", 20, "LOCA", [loca])],
        [stuck, replace(stuck, state="cleared", time=10), loca],
    ]
    fleet = fleet_of(plant)
    feed(fleet, *(topics[turn].pop(0) for turn in turns))
    seen = shown(fleet, ["P"])
    assert seen.trends == {"P": [155, 145, 135]}
    assert [(each.subject, each.state) for each in seen.alarms] == [
        ("LOCA", "unacknowledged"),
        ("P", "returned"),
    ]


@pytest.mark.parametrize(("first", "second"), [("r", "s"), (None, None)])
def test_a_second_replay_starts_afresh(fleet, first, second):
    raised = alert(time=500, run=first)
    ending = assessment("u", 500, "LOCA", [raised], run=first, last=True)
    feed(fleet, snapshot(time=0, run=first), snapshot(time=500, run=first, last=True))
    feed(fleet, raised, ending)
    assert (only(fleet).status, only(fleet).feed) == ("high", "ended")
    feed(fleet, snapshot(time=10, run=second), assessment(time=10, run=second), at=60)
    assert only(fleet, 60).status == "normal"
    assert shown(fleet, now=60).times == [10]


def test_a_straggler_or_a_wild_clock_costs_no_history(fleet):
    feed(fleet, snapshot(run="old"), snapshot(time=10), snapshot(time=10, run="old"))
    feed(fleet, snapshot(time=1e15), snapshot(time=20), snapshot(time=21), assessment(time=20))
    assert shown(fleet).times == [10, 20]


@pytest.mark.parametrize("first", ["r", None])
def test_a_snapshot_without_a_run_continues_the_present_one(fleet, first):
    feed(fleet, snapshot(run=first), snapshot(time=10, run=None), assessment(time=10, run=first))
    assert shown(fleet).times == [0, 10]


def test_readings_come_back_as_they_went_in(fleet):
    feed(fleet, snapshot(P=139.2, LVPZ=None, TAVG=1e308), assessment())
    readings = shown(fleet).readings
    assert (readings["P"], readings["TAVG"]) == (139.2, 1e30)
    assert math.isnan(readings["LVPZ"])


def test_sizes_of_different_scenarios_are_not_one_line(fleet):
    for time, label in enumerate(["FLB", "LOCA", "LOCA"]):
        feed(fleet, assessment("u", time, label, severity=Severity(time, 0, 9)))
    assert shown(fleet).severities["mean"] == [1, 2]


@pytest.mark.parametrize(
    ("fields", "reached", "unsure"),
    [
        ({}, [], []),
        ({"sensors": {"LVCR": "missing"}}, [], ["Core uncovery"]),
        ({"sensors": {"LVCR": "missing"}, "happened": ["core_uncovery"]}, ["Core uncovery"], []),
    ],
)
def test_an_event_stays_reached_and_a_lost_instrument_rules_none_out(
    fleet, fields, reached, unsure
):
    said(fleet, assessment(label="LOCA", **fields))
    assert (only(fleet).reached, only(fleet).unsure) == (reached, unsure)


def test_snapshots_that_nothing_assesses_are_not_an_ended_healthy_run(fleet):
    said(fleet, assessment(last=True))
    feed(fleet, snapshot(run="next"), snapshot(time=10, run="next"), at=60)
    assert (only(fleet, 99).status, only(fleet, 99).headline) == ("stale", "Not being assessed")


def test_an_old_assessment_with_no_snapshot_in_view_is_not_live(fleet):
    fleet.take(assessment(), 3 * 3600)
    assert only(fleet, 3 * 3600).status == "stale"


def test_a_unit_whose_snapshots_are_set_aside_says_why(fleet):
    said(fleet, assessment())
    fleet.take(snapshot(time=1.8e12), 60)
    assert "milliseconds" in only(fleet, 60).obstacle


def test_ended_runs_are_not_counted_as_high(fleet):
    alarmed(fleet, last=True)
    counts = overview(fleet, 0).counts
    assert (counts["high"], counts["ended"]) == (0, 1)


def test_a_standing_alarm_gives_the_present_time_left(fleet):
    raised = replace(alert("u", "reactor_trip", kind="prognosis"), message="expected in 23 min")
    fleet.take(raised, 0)
    said(
        fleet, assessment(alerts=[raised], prognosis={"reactor_trip": Prognosis(0.9, 120, 1, 999)})
    )
    assert "in 2 min" in shown(fleet).alarms[0].text


@pytest.mark.parametrize("step", [1, 3, 4, 7, 10])
def test_a_feed_faster_than_the_period_shows_its_readings_and_its_end(bundle, fleet, step):
    engine, times = Engine(bundle), range(0, 11 * step, step)
    for sent in (snapshot(time=time, last=time == times[-1]) for time in times):
        feed(fleet, sent, *(each for each in engine.assess([sent]) if type(each) is Assessment))
        assert shown(fleet).readings["P"] == 155
        assert (only(fleet).feed == "ended") == sent.last


def test_a_run_has_not_ended_while_its_worker_is_behind(fleet):
    feed(fleet, snapshot(), snapshot(time=10, last=True), assessment())
    assert only(fleet, 99).feed == "stale"


@pytest.mark.parametrize("again", [snapshot(time=10), snapshot(time=20, run=None, last=True)])
def test_an_ending_that_comes_twice_does_not_erase_the_accident(fleet, again):
    feed(fleet, snapshot(), snapshot(time=10), snapshot(time=20, last=True))
    alarmed(fleet, time=20, last=True)
    feed(fleet, again, assessment(time=20, run=None, last=True))
    assert (only(fleet).status, only(fleet).label) == ("high", "LOCA")
    assert shown(fleet).times == [0, 10, 20]


def test_alarms_left_by_past_runs_do_not_bury_a_running_units(fleet):
    """A board that has just started has all alerts, but only the latest assessments."""
    for number in range(50):
        feed(fleet, alert(f"past-{number}", run="q"), alert(f"past-{number}"))
        alarmed(fleet, f"ended-{number}", last=True)
    feed(fleet, alert("silent"), alert("silent", "silent", "medium", kind="feed"))
    alarmed(fleet, "running", priority="low")
    seen = overview(fleet, 0)
    assert [each.unit for each in seen.units[:2]] == ["silent", "running"]
    assert [each.unit for each in seen.alarms[:3]] == ["silent", "silent", "running"]
    assert seen.unacknowledged == 103


def test_the_withdrawal_of_a_forgotten_unit_does_not_keep_it_another_day(fleet):
    raised, late = alert(kind="feed"), limits.FORGET_AFTER_S + 1
    withdrawn = replace(raised, state="cleared")
    fleet.take(raised, 0)
    fleet.take(withdrawn, late)
    fleet.tidy(late)
    fleet.take(withdrawn, late)
    assert not fleet.units


def test_a_crowded_board_keeps_a_unit_that_waits_for_its_worker(fleet, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNITS", 2)
    fleet.take(alert("past"), 0)
    fleet.take(snapshot("waiting"), 100)
    fleet.tidy(101)
    assert list(fleet.units) == ["waiting"]


def test_units_and_alarms_are_bounded(fleet, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNITS", 2)
    standing = alarmed(fleet)
    for time in range(1, 2 * units.MAX_ALARMS):
        raised = alert(subject="P", kind="sensor", time=time)
        feed(fleet, raised, replace(raised, state="cleared"))
    assert len(fleet.units["u"].alarms) == units.MAX_ALARMS
    assert standing.id in fleet.units["u"].alarms
    feed(fleet, assessment("done", last=True), assessment("third"))
    assert (set(fleet.units), fleet.turned_away) == ({"u", "done"}, 1)
    fleet.tidy(0)
    assert set(fleet.units) == {"u"}
    fleet.tidy(limits.FORGET_AFTER_S + 1)
    assert set(fleet.units) == {"u"}  # however old, a standing alarm is kept


@given(st.lists(st.integers(0, 40), max_size=60), st.integers(1, 20))
def test_a_history_keeps_the_last_rows_in_order_of_time(times, capacity):
    history = Rows(1, capacity)
    for number, time in enumerate(times):
        history.append(time, number, [number])
    kept = {time: number for number, time in list(enumerate(times))[-capacity:]}
    rows = history.between(0, 40)
    assert list(zip(rows["time"], rows["values"][:, 0], strict=True)) == sorted(kept.items())


def test_half_of_a_conjunction_is_no_limit(plant):
    function = SafetyFunction("any", yellow="P > 165", orange="P > 9 and TCA < 9")
    lines = thresholds(replace(plant, safety_functions=(function,)))
    assert [(each.value, each.above) for each in lines["P"]] == [(165, True)]
    assert lines["TCA"] == []
