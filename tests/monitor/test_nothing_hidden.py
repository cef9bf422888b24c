"""No model and no quirk of a feed can hide a real accident."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.messages import Assessment, SetAside, Snapshot
from producers.files.recordings import read
from producers.simulation.drills import drill
from tests.monitor.feeds import assess, labels, raised, snapshots


@pytest.fixture(scope="module")
def loca(bundle):
    return drill(bundle, "LOCA", 40, duration_s=2000)


def with_reading(plant, values, tag, start, reading):
    values = values.copy()
    values[start:, plant.tags.index(tag)] = reading
    return values


def live(plant, values, **options):
    return [replace(each, recorded=False) for each in snapshots(plant, values, **options)]


def test_hydrogen_that_the_validator_doubts_still_turns_containment_red(engine, plant, loca):
    rising = np.minimum(np.arange(140) / 5, 8) + np.random.default_rng(0).normal(0, 0.05, 140)
    results = assess(engine, with_reading(plant, loca, "CNH2", 60, rising))
    alerts = [a for each in results for a in each.alerts if a.subject == "containment"]
    assert results[-1].safety["containment"] == "red"
    assert (alerts[-1].state, alerts[-1].grade, alerts[-1].priority) == ("raised", "red", "high")


@pytest.mark.parametrize(("pressure", "status"), [(178, "red"), (195, "red"), (-9999, "unknown")])
def test_a_reading_past_its_stop_counts_and_an_error_code_is_lost(
    bundle, engine, plant, pressure, status
):
    values = with_reading(plant, drill(bundle, "normal", duration_s=700), "P", 50, pressure)
    results = assess(engine, values)
    assert results[-1].safety["integrity"] == status
    assert status != "red" or raised(results, "safety-function", "integrity").disputed


def test_a_size_does_not_wander_once_the_run_has_left_its_course(nppad, engine, plant):
    values = read(nppad / "Operation_csv_data/LOCA/53.csv", plant).values
    assert all(x.severity.low < 53 < x.severity.high for x in assess(engine, values)[30:])


def test_a_failed_safety_system_is_not_explained_away(nppad, engine, plant):
    values = read(nppad / "Operation_csv_data/LOCA/53.csv", plant).values[:60]
    assert assess(engine, values)[-1].forecast.trusted
    failed = with_reading(plant, with_reading(plant, values, "WHPI", 30, 0), "WECS", 30, 0)
    results = assess(engine, failed)
    assert not any(each.forecast.trusted for each in results[34:])


def test_an_unexplained_transient_with_rising_radiation_is_high(bundle, engine, plant):
    values = drill(bundle, "normal", duration_s=900)
    values[50:, plant.tags.index("RM2")] *= 30
    results = assess(engine, values)
    assert raised(results, "scenario", "unknown").priority == "high"


def test_a_resend_is_set_aside_and_clears_nothing(engine, plant, loca):
    feed = live(plant, loca)
    results = engine.fresh().assess(feed[:190] + feed[:60] + feed[190:])
    assert set(results[190:250]) == {SetAside.REPEATED}
    assert results[:190] + results[250:] == engine.fresh().assess(feed)


@pytest.mark.parametrize("recorded", [False, True])
def test_only_a_live_feed_that_stands_still_is_frozen(engine, plant, loca, recorded):
    feed = [replace(e, recorded=recorded) for e in snapshots(plant, np.tile(loca[0], (40, 1)))]
    engine = engine.fresh()
    engine.assess(feed)
    assert [each.subject for each in engine.feed_alerts] == ["frozen"] * (not recorded)


def test_a_stray_run_displaces_nothing_and_two_at_once_are_told(engine, plant, loca):
    primary, engine = live(plant, loca, run="primary"), engine.fresh()
    standby = live(plant, loca[:20], run="standby", start_s=1000)
    results = engine.assess(primary[:100] + standby[:1] + primary[100:110])
    assert set(results[99].standing) <= set(results[-1].standing)
    assert labels(results[-10:]) == ["LOCA"] * 10
    engine.assess(
        [each for pair in zip(standby[1:5], primary[110:], strict=False) for each in pair]
    )
    assert "rivals" in [each.subject for each in engine.standing("unit")]


def test_milliseconds_are_refused(engine):
    assert engine.fresh().assess([Snapshot("unit", 1.8e12, {})]) == [SetAside.NOT_SECONDS]


def test_tags_split_over_two_messages_are_merged(engine, plant, loca):
    halves = [
        replace(each, values={tag: each.values[tag] for tag in tags})
        for each in live(plant, loca[:60])
        for tags in (plant.tags[:30], plant.tags[30:])
    ]
    results = engine.fresh().assess(halves)
    assert set(results[1::2]) == {SetAside.MERGED}
    assert (results[-2].scenario.label, "missing" in results[-2].sensors.values()) == (
        "LOCA",
        False,
    )


def test_an_ending_outlives_a_restart(engine, plant, loca):
    feed, first, second = live(plant, loca[:50], run="a"), engine.fresh(), engine.fresh()
    feed[-1].last = True
    first.assess(feed)
    second.restore("unit", first.save("unit"))
    assert set(second.assess(feed[20:])) == {SetAside.FORMER_RUN}


def test_an_exception_costs_one_unit_its_models_and_says_so(engine, plant, loca):
    failures = []
    engine = engine.fresh(lambda unit, error: failures.append(unit))
    models = engine.models

    def failing(batch):
        if any(each.snapshot.unit == "bad" for each in batch.arrivals):
            raise ArithmeticError
        return models(batch)

    engine.models = failing
    results = engine.assess(
        live(plant, loca[:60], unit="bad") + live(plant, loca[:60], unit="good")
    )
    assert (failures, results[59].scenario.label, results[-1].scenario.label) == (
        ["bad"],
        "unknown",
        "LOCA",
    )
    assert {"failed", "pressuriser_empty"} <= {each.subject for each in engine.standing("bad")}


MISHAPS = st.sampled_from(["resend", "repeat", "swap", "stray run", "new run", "doubt"])


@settings(max_examples=40)
@given(mishaps=st.lists(st.tuples(st.integers(50, 170), MISHAPS, st.integers(1, 45)), max_size=6))
def test_a_red_reading_alarms_and_stays_alarmed_under_any_mishaps(engine, plant, loca, mishaps):
    feed = live(plant, with_reading(plant, loca, "CNH2", 100, 6 + loca[100:, 0] / 100), run="0")
    extras = {}
    for row, mishap, extent in mishaps:
        if mishap == "new run":
            feed[row:] = [replace(each, run=str(row)) for each in feed[row:]]
        elif mishap == "doubt" and plant.tags[extent] != "CNH2":
            for each in feed[row:]:
                each.values[plant.tags[extent]] = 0
        elif mishap == "swap":
            feed[row], feed[row + 1] = feed[row + 1], feed[row]
    for row, mishap, extent in mishaps:
        stray = replace(feed[0], run="stray", time=feed[row].time)
        again = {"resend": feed[:extent], "repeat": [feed[row]] * 3, "stray run": [stray]}
        extras.setdefault(row, []).extend(again.get(mishap, []))
    sent = [each for row, own in enumerate(feed) for each in (own, *extras.get(row, ()))]

    standing, was_red, was_accident = {}, False, False
    for result in engine.fresh().assess(sent):
        if isinstance(result, Assessment):
            standing |= {each.id: each for each in result.alerts}
            now = [standing[each] for each in result.standing]
            red = any((each.subject, each.grade) == ("containment", "red") for each in now)
            accident = any(each.kind == "scenario" for each in now)
            assert (red or not was_red) and (accident or not was_accident)
            was_red, was_accident = red, accident
    assert was_red
    assert was_accident
