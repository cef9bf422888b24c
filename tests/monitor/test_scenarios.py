"""Behaviour on synthetic drills. Accuracy is measured on recorded runs, by `corewatch evaluate`."""

import re

import numpy as np
import pytest

from monitor.errors import InputError
from producers.simulation.drills import drill, sizes
from tests.monitor.feeds import ONSET, assess, blanked, changes, labels, raised, snapshots

SIZED = ["LOCA", "SLBIC", "SGATR", "SGBTR", "FLB", "LLB", "LR", "RI"]


@pytest.mark.parametrize("size", [17, 64])
@pytest.mark.parametrize("scenario", SIZED)
def test_a_drill_is_named_sized_and_dated(bundle, engine, scenario, size):
    results = assess(engine, drill(bundle, scenario, size))
    assert set(labels(results[: ONSET + 1])) == {"normal"}
    assert set(labels(results[ONSET + 20 : ONSET + 60])) == {scenario}
    assert [each for each in changes(results[:90], "scenario") if each[1] != "unknown"] == [
        ("raised", scenario)
    ]
    last = results[ONSET + 59 if scenario == "LR" else -1]  # a load rejection settles
    assert last.severity.low <= last.severity.mean <= last.severity.high
    assert last.severity.mean == pytest.approx(size, abs=4)
    assert last.scenario.onset == pytest.approx(300, abs=15)
    assert sum(each.probability for each in last.scenario.ranked) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("scenario", ["TT", "LOF", "LACP"])
def test_a_scenario_without_sizes_has_no_severity(bundle, engine, scenario):
    last = assess(engine, drill(bundle, scenario, duration_s=900))[-1]
    assert (last.scenario.label, last.severity) == (scenario, None)


def test_a_healthy_unit_is_quiet(bundle, engine):
    results = assess(engine, drill(bundle, "normal", duration_s=7200))
    assert set(labels(results)) == {"normal"}
    assert not any(each.alerts or each.prognosis or each.severity for each in results)
    assert (results[-1].stage, set(results[-1].safety.values())) == ("at power", {"green"})


def test_the_alert_gives_its_evidence_in_plant_words(bundle, engine):
    alert = raised(assess(engine, drill(bundle, "LLB", 60, duration_s=400)), "scenario", "LLB")
    assert alert.message.startswith("Letdown line break, about ")
    assert "% of letdown flow" in alert.message
    assert "auxiliary building radiation up" in alert.message
    assert re.search(r"letdown flow up 1[345] t/h", alert.message)  # 60% of 23.7, with noise


def test_the_plant_returns_to_normal(bundle, engine):
    leak, healthy = (
        drill(bundle, "LLB", 30, duration_s=900),
        drill(bundle, "normal", duration_s=1200),
    )
    results = assess(engine, np.vstack([leak, healthy]))
    named = [each for each in changes(results, "scenario") if each[1] != "unknown"]
    assert named == [("raised", "LLB"), ("cleared", "LLB")]
    assert (results[-1].scenario.label, results[-1].standing) == ("normal", [])


def test_the_verdict_is_revised_when_a_worse_fault_follows(bundle, engine):
    rejection, rupture = (
        drill(bundle, "LR", 2, duration_s=1200),
        drill(bundle, "LOCA", 40, onset_s=0),
    )
    results = assess(engine, np.vstack([rejection, rupture[1:]]))
    assert results[80].scenario.label == "LR"
    assert set(labels(results[150:])) <= {"LOCA", "unknown"}
    assert results[-1].scenario.label == "LOCA"


def test_a_transient_unlike_any_trained_is_unknown(bundle, engine):
    values = drill(bundle, "normal")
    values[ONSET + 1 :, 8:14] *= [1.1, 0.9, 0.8, 1.2, 1.1, 0.7]
    results = assess(engine, values)
    assert set(labels(results[ONSET + 10 :])) == {"unknown"}
    assert "unlike any" in raised(results, "scenario", "unknown").message
    assert (results[-1].severity, results[-1].forecast.trusted) == (None, False)


def test_too_few_readings_never_look_healthy(bundle, engine, plant):
    results = assess(
        engine, blanked(plant, drill(bundle, "normal", duration_s=600), plant.tags[5:], 20, 40)
    )
    blind = results[39]
    assert (blind.scenario.label, blind.stage, blind.forecast.trusted) == (
        "unknown",
        "unknown",
        False,
    )
    assert "green" not in blind.safety.values()
    assert raised(results, "scenario", "unknown").message.startswith("Too few readings")
    assert changes(results, "sensor") == [("raised", "instruments"), ("cleared", "instruments")]
    assert (results[-1].scenario.label, results[-1].standing) == ("normal", [])


def test_going_blind_clears_no_alarm(bundle, engine, plant):
    results = assess(
        engine, blanked(plant, drill(bundle, "LOCA", 90, duration_s=2400), plant.tags, 150)
    )
    assert set(results[149].standing) <= set(results[-1].standing)
    assert len(results[149].standing) >= 3


@pytest.mark.parametrize("faults", [[("LLB", 40)], [("SGATR", 20)], [("LLB", 70), ("SGATR", 20)]])
@pytest.mark.parametrize("lost_at", [55, 60])
def test_losing_the_instruments_that_show_a_transient_does_not_end_it(
    bundle, engine, plant, faults, lost_at
):
    healthy = drill(bundle, "normal", duration_s=2500)
    values = healthy + sum(drill(bundle, *each, duration_s=2500) - healthy for each in faults)
    shown = np.abs(plant.to_levels(values) - plant.to_levels(healthy)).max(axis=0) > 3
    values[lost_at:200, shown], values[200:] = np.nan, healthy[200:]
    results = assess(engine, values)
    assert "normal" not in labels(results[ONSET + 3 : 200])
    assert set(results[lost_at].standing) <= set(results[199].standing)
    assert (results[-1].scenario.label, results[-1].standing) == ("normal", [])


def test_a_few_dead_instruments_do_not_hide_a_recovery(bundle, engine, plant):
    values = np.vstack([drill(bundle, "LOCA", 40)[:60], drill(bundle, "normal", duration_s=600)])
    results = assess(engine, blanked(plant, values, ["P", "LVPZ", "RM1"], 50))
    assert results[-1].scenario.label == "normal"


def test_a_proven_name_does_not_hide_a_later_leak(bundle, engine):
    values = drill(bundle, "LLB", 20) + drill(bundle, "SGATR", 10, onset_s=1200)
    results = assess(engine, values - drill(bundle, "normal"))
    assert results[119].scenario.label == "LLB"
    assert all([f.label for f in each.faults] == ["LLB", "SGATR"] for each in results[160:])


def test_a_proven_size_is_revised_when_the_break_grows(bundle, engine):
    small, large = drill(bundle, "LLB", 20)[:110], drill(bundle, "LLB", 80, onset_s=0)
    last = assess(engine, np.vstack([small, large]))[-1]
    assert (last.scenario.label, last.severity.mean) == ("LLB", pytest.approx(80, abs=4))


@pytest.mark.parametrize("error_s", [1e9, -1e9])
def test_one_wild_timestamp_leaves_the_size_as_it_was(bundle, engine, plant, error_s):
    feed = snapshots(plant, drill(bundle, "LOCA", 70, duration_s=900))
    feed[ONSET + 3].time += error_s
    assert engine.fresh().assess(feed)[-1].severity.mean == pytest.approx(70, abs=1.5)


def test_lost_instruments_widen_the_size_and_the_most_useful_is_named(bundle, engine, plant):
    values, useful = drill(bundle, "LLB", 80, duration_s=600), ["WLD", "WCHG", "WECS", "HTR"]
    whole = assess(engine, values)[-1].severity
    partial = assess(engine, blanked(plant, values, [*useful, "CNH2", "PPM"]))[-1].severity
    assert partial.high - partial.low > whole.high - whole.low
    assert whole.restore is None
    assert partial.restore in useful
    assert partial.physical.unit == "% of letdown flow"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("MELTDOWN",), "expected one of normal, LOCA"), (("LOCA", 500), "size of 1 to 100, got 500")],
)
def test_a_drill_must_be_one_that_was_trained(bundle, arguments, cause):
    with pytest.raises(InputError, match=cause):
        drill(bundle, *arguments)


def test_every_scenario_can_be_drilled(bundle):
    assert tuple(sizes(bundle)) == bundle.plant.labels


@pytest.mark.parametrize("outage", ["no readings", "no snapshots"])
@pytest.mark.parametrize("scenario", ["LOCA", "SGATR", "LLB"])
def test_a_fault_that_begins_during_an_outage(bundle, engine, plant, scenario, outage):
    feed = snapshots(plant, blanked(plant, drill(bundle, scenario, 30), plant.tags, 25, 110))
    last = engine.fresh().assess(feed if outage == "no readings" else feed[:25] + feed[110:])[-1]
    assert last.scenario.label == scenario
    assert last.severity.mean == pytest.approx(30, abs=4)
