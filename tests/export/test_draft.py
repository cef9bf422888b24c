"""`plant init` on a made-up plant, and on the second plant."""

import msgspec
import numpy as np
import polars as pl
import pytest

from export.data.draft import draft
from export.data.survey import survey
from monitor.errors import InputError
from monitor.plant import Plant, load_plant
from producers.files.recordings import find, read
from tests.corewatch.program import corewatch


@pytest.fixture
def runs(tmp_path):
    """Breaks that begin before the first row, every 2 s. Only the flow is noisy."""
    rng, time = np.random.default_rng(0), 2.0 * np.arange(400)
    for size in range(4):
        fall = 1 - np.exp(-size * (time + 5) / 100)
        columns = {
            "Time": time,
            "P (bar)": 150 - 100 * fall,
            'level "A"': np.maximum(60 - 100 * fall, 5),
            "flow (A)": 1000 + 7 * rng.standard_normal(400),
            "flow (B)": np.where(time == 20, -9999, 0),
            "step": np.arange(400),
            "note": "fine",
        } | ({"extra": fall} if size == 1 else {})
        pl.DataFrame(columns).write_csv(tmp_path / f"{size}.csv")
    return list(find([tmp_path]).values())


def drafted(paths, **options):
    return msgspec.toml.decode(draft(survey(paths), "test", **options), type=Plant)


def test_a_draft_fits_its_recordings(runs):
    plant = drafted(runs)
    assert plant.tags == ("P", 'level "A"', "flow (A)", "flow (B)")
    pressure, level, flow, idle = plant.instruments
    assert (pressure.unit, pressure.normal, pressure.noise) == ("bar", 150, 0.1)
    assert (pressure.low, pressure.high) == pytest.approx((40, 160), abs=10)
    assert level.low == 5
    assert level.high > 60
    assert flow.noise == pytest.approx(7, rel=0.15)
    assert (idle.low, idle.high) == (0, 100)
    assert plant.period_s == 2
    assert plant.forecast.horizons_s == (2, 10, 30, 60, 120)
    assert {"P", 'level "A"'} <= set(plant.forecast.tags)
    assert read(runs[0], plant).values[0, :2].tolist() == [150, 60]


def test_the_long_form_gives_the_same_draft(runs):
    wide = drafted(runs)
    for path in runs:
        frame = pl.read_csv(path, infer_schema=False)
        frame.columns = [
            name.replace('""', '"') for name in frame.columns
        ]  # polars leaves them doubled
        frame.unpivot(index="Time", variable_name="tag").write_csv(path)
    assert drafted(runs) == wide


def test_the_period_and_the_forecast_can_be_chosen(runs):
    plant = drafted(runs, period_s=10.0, forecast=["p"])
    assert (plant.forecast.tags, plant.forecast.horizons_s) == (("P",), (10, 30, 60, 120))
    with pytest.raises(InputError, match="got 'Q'"):
        drafted(runs, forecast=["Q"])


def test_the_command_keeps_an_existing_profile(runs, tmp_path):
    corewatch("plant", "init", *runs, "--out", tmp_path / "p.toml", "--name", 'Ünit "1"')
    done = corewatch("plant", "init", *runs, "--out", tmp_path / "p.toml", status=2)
    assert "--force" in done.stderr
    assert load_plant(tmp_path / "p.toml").name == 'Ünit "1"'


def test_the_second_plant_loads_as_it_is(wsc):
    paths = list(find([wsc]).values())
    plant = drafted(paths)
    assert len(paths) >= 157
    assert (plant.period_s, len(plant.tags)) == (1, 74)
    assert 30 in plant.forecast.horizons_s
    for path in paths:
        recording, table = read(path, plant), pl.read_csv(path, infer_schema=False)
        assert recording.times.tolist() == list(range(len(table)))
        assert (recording.values == table.select(plant.tags).cast(float).to_numpy()).all()
        assert ((plant.bounds[0] < recording.values) & (recording.values < plant.bounds[1])).all()
