import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from producers.simulation.drills import drill
from tests.monitor.feeds import ONSET, assess, blanked, changes, raised


def bands(assessment):
    forecast = assessment.forecast
    return np.array(
        [list(band.values()) for band in (forecast.low, forecast.median, forecast.high)]
    )


def width(plant, assessment):
    low, _, high = bands(assessment)
    return (
        (high - low) / plant.noise[[plant.tags.index(t) for t in plant.forecast.tags], None]
    ).mean()


@settings(max_examples=15)
@given(
    scenario=st.sampled_from(["normal", "LOCA", "FLB", "LACP"]),
    lost=st.floats(0, 1),
    seed=st.integers(0, 99),
)
def test_bands_never_cross_and_stay_in_range(bundle, engine, plant, scenario, lost, seed):
    values = drill(bundle, scenario, duration_s=800, seed=seed)
    values[np.random.default_rng(seed).random(values.shape) < lost] = np.nan
    least, most = plant.bounds[:, [plant.tags.index(tag) for tag in plant.forecast.tags], None]
    for result in assess(engine, values):
        low, median, high = bands(result)
        assert (
            (least - 1e-9 <= low) & (low <= median) & (median <= high) & (high <= most + 1e-9)
        ).all()


def test_bands_widen_with_losses_and_with_a_short_window(bundle, engine, plant):
    values = drill(bundle, "LOCA", 25, duration_s=900)
    whole = width(plant, assess(engine, values)[-1])
    assert width(plant, assess(engine, blanked(plant, values, plant.tags[::2]))[-1]) > whole
    assert width(plant, assess(engine, values[-1:])[-1]) > whole


def test_the_trip_is_foreseen_then_dropped_once_it_has_happened(bundle, engine, plant):
    values = drill(bundle, "FLB", 20, duration_s=900)
    trip = np.argmax(values[:, plant.tags.index("RHRD")] < -6)
    results = assess(engine, values)
    said = results[ONSET + 8].prognosis["reactor_trip"]
    assert said.probability > 0.9
    assert said.low <= said.seconds <= said.high
    assert said.seconds == pytest.approx((trip - ONSET - 8) * 10, rel=0.25)
    assert not any("reactor_trip" in each.prognosis for each in results[trip:])
    assert [each for each in changes(results, "prognosis") if each[1] == "reactor_trip"] == [
        ("raised", "reactor_trip"),
        ("cleared", "reactor_trip"),
    ]


def test_a_limit_is_alarmed_before_the_reading_crosses_it(bundle, engine, plant):
    values = drill(bundle, "LOCA", 10, duration_s=900)
    alert = raised(assess(engine, values), "prognosis", "pressuriser_empty")
    assert alert.time < 10 * plant.rule("LVPZ < 5")(values).argmax()
