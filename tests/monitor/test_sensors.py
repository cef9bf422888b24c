import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.messages import Snapshot
from producers.simulation.drills import drill
from producers.simulation.faults import with_fault
from tests.monitor.feeds import assess, blanked, changes, labels, raised


@pytest.fixture(scope="module")
def healthy(bundle):
    return drill(bundle, "normal", duration_s=2600)


@pytest.mark.parametrize(
    ("tag", "fault", "state"),
    [
        ("P", "drop", "missing"),
        ("TAVG", "zero", "out-of-range"),
        ("PSGA", "stick", "stuck"),
        ("LVPZ", "zero", "suspect"),
        ("THA", "step", "suspect"),
        ("PRB", "drift", "suspect"),
        ("WFWB", "spike", "suspect"),
    ],
)
def test_a_failed_instrument_is_named_estimated_and_taken_back(
    engine, plant, healthy, tag, fault, state
):
    column = plant.tags.index(tag)
    values = np.vstack([with_fault(plant, healthy[:200], fault, column, 60), healthy[200:]])
    results = assess(engine, values)
    assert results[199].sensors == {tag: state}
    assert results[199].estimates[tag] == pytest.approx(
        healthy[199, column], abs=6 * plant.noise[column]
    )
    assert changes(results, "sensor") == [("raised", tag), ("cleared", tag)]
    assert "other instruments imply" in raised(results, "sensor", tag).message
    assert set(labels(results)) == {"normal"}
    assert results[-1].sensors == {}


def test_one_spike_is_set_aside_without_an_alert(engine, plant, healthy):
    values = healthy[:90].copy()
    values[60, plant.tags.index("P")] -= 20
    results = assess(engine, values)
    assert results[60].sensors == {"P": "suspect"}
    assert not any(each.alerts for each in results)


def test_a_noise_free_simulator_is_no_fault(engine, plant):
    steady = np.tile([each.normal for each in plant.instruments], (100, 1))
    assert not any(each.sensors or each.alerts for each in assess(engine, steady))


def test_a_gauge_at_its_end_stop_and_a_stopped_pump_are_no_fault(bundle, engine, plant):
    values = drill(bundle, "LOCA", 50)
    for tag, rest in (("LVPZ", 2), ("WFWA", 40), ("WCHG", 2)):
        column = values[:, plant.tags.index(tag)]
        assert (column < rest).sum() > 30
        column[column < rest] = 0
    assert not any(each.sensors for each in assess(engine, values))


@pytest.mark.parametrize("tag", ["RM1", "RM2", "RM3", "RM4"])
@pytest.mark.parametrize("fault", ["step", "drift"])
def test_a_rising_radiation_monitor_is_believed(engine, plant, healthy, tag, fault):
    results = assess(engine, with_fault(plant, healthy, fault, plant.tags.index(tag), 60, 60))
    assert not any(tag in each.sensors for each in results)
    assert results[-1].scenario.label != "normal"


def test_an_estimate_follows_an_accident(bundle, engine, plant):
    values = drill(bundle, "LOCA", 40, duration_s=900)
    last = assess(engine, blanked(plant, values, ["P"], 20))[-1]
    assert last.estimates["P"] == pytest.approx(values[-1, 0], abs=10)


@settings(max_examples=30)
@given(wild=st.lists(st.none() | st.floats(), min_size=46, max_size=46))
def test_any_values_give_a_finite_assessment(engine, plant, wild):
    values = dict(zip(plant.tags, wild, strict=True))
    for result in engine.fresh().assess([Snapshot("unit", 10.0 * n, values) for n in range(5)]):
        assert np.isfinite([*result.forecast.low.values(), *result.forecast.high.values()]).all()
        assert np.isfinite([result.scenario.probability, *result.estimates.values()]).all()
        assert result.scenario.label != "normal"
