"""A forecast that is written straight as JSON says what the lists would."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.engine.forecasts import Forecasts
from monitor.messages import Forecast
from tests.service.assessments import BARE


def encoded(plant, precision, bands, form):
    forecasts = Forecasts(plant, np.full(len(plant.tags), precision))
    drafts = [
        (replace(BARE, forecast=Forecast(forecasts.horizons, {}, {}, {}, True)), each)
        for each in forecasts.rounded(bands)
    ]
    forecasts.fill(drafts, form)
    return msgspec.json.encode([each.forecast for each, _ in drafts])


def bands_of(plant, seed, size):
    shape = 2, 3, len(plant.forecast.tags), len(plant.forecast.horizons_s)
    rng = np.random.default_rng(seed)
    return rng.normal(0, size, shape) * 10.0 ** rng.integers(-4, 1, shape)


@given(decimals=st.integers(0, 18), size=st.integers(-8, 18), seed=st.integers(0, 999))
def test_json_holds_the_same_numbers(plant, decimals, size, seed):
    given = plant, 10.0**decimals, bands_of(plant, seed, 10.0**size)
    ours, theirs = (msgspec.json.decode(encoded(*given, form)) for form in ("json", "lists"))
    assert ours == theirs


@pytest.mark.parametrize("odd", [0.0, -0.0, 1.0, 0.004, -1200.0, np.nan, np.inf, 1e300])
def test_at_a_plants_sizes_it_is_the_same_text(plant, odd):
    bands = bands_of(plant, 0, 1000)
    bands[1, 2, 3, 1] = odd
    assert encoded(plant, 1000.0, bands, "json") == encoded(plant, 1000.0, bands, "lists")
