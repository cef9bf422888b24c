import json
from dataclasses import replace

import numpy as np
import pytest

from export.studies.forecast import arimax
from export.studies.forecast.study import errors
from export.studies.forecast.windows import Windows, cut
from export.studies.recurrent import Recurrent
from export.studies.runs import StudyData
from monitor.errors import InputError
from monitor.plant import load_plant

pytestmark = pytest.mark.long


def series(values, test):
    rows, one = np.arange(2, len(values)), np.ones(1)
    parts = np.setdiff1d(rows, test), rows[:0], test
    return Windows(
        ["x"], [""], values[:, None], one, 4 * one, np.zeros(len(values), int), 2, *parts
    )


def test_every_model_finds_the_feed_that_fills_the_tank(study, toy):
    options = "--scenario leak --protocol held-out --window 4 --steps 250 --keep 2"
    read = study("forecast", *toy, options=options)

    def table(name):
        return read(f"leak-TANK-held-out-{name}")

    mae = dict(table("errors").select("model", "MAE in plant units").rows())
    assert mae.pop("persistence") == pytest.approx(np.sqrt(2 / np.pi), rel=0.1)
    assert mae.pop("ARIMAX") < 0.02
    assert list(mae) == ["LSTM", "GRU", "GRUS"]
    assert max(mae.values()) < 0.2
    assert table("screening").sort("permutation")["feature"][-1] == "FEED"
    assert table("shap-ranking")["feature"][0] == "FEED"
    assert set(table("shap-ranking").filter("kept")["feature"]) == {"TANK", "FEED"}
    assert set(table("forecasts")["run"]) == {f"leak-{size}-2.csv" for size in (10, 20, 30, 40)}


def test_the_exact_setting_is_the_papers(study, toy, tmp_path):
    options = "--scenario fire --protocol paper --exact --steps 1 --model lstm"
    read = study("forecast", *toy, options=options)
    assert read("fire-TANK-paper-errors")["model"].to_list() == ["persistence", "LSTM"]
    recipe = json.loads((tmp_path / "forecast.json").read_text())["settings"]["recipe"]
    paper = {"window": 50, "width": 256, "layers": 3, "dropout": 0.2, "rate": 1e-4, "batch": 32}
    assert recipe == paper | {"epochs": 300, "steps": 1, "changes": False}
    assert sum(each.numel() for each in Recurrent(25).parameters()) == 1_007_105


def test_windows_stay_inside_their_run_and_test_runs_set_no_scale(toy):
    source = StudyData(toy[0], load_plant(toy[2]))
    plant, runs = source.load(["leak"])
    runs = [replace(r, values=r.values * 100) if r.part == "test" else r for r in runs]
    windows = cut(plant, runs, "FEED", 7, whole=True, seed=0)
    assert windows.names == ["FEED", "TANK", "SUMP LEVEL", "IDLE"]  # HEAT never moves
    assert not set(windows.owner[windows.training]) & set(windows.owner[windows.test])
    assert (windows.owner[windows.test - 7] == windows.owner[windows.test]).all()
    assert (windows.inputs(windows.training).min(), windows.inputs(windows.training).max()) == (
        0,
        1,
    )
    assert windows.inputs(windows.test)[:, -1, 0] == pytest.approx(windows.truth(windows.test - 1))


def test_unmarked_runs_are_held_out_by_size(toy):
    unmarked = toy[0].with_name("unmarked.csv")
    unmarked.write_text("\n".join(line.rpartition(",")[0] for line in toy[0].read_text().split()))
    _, runs = StudyData(unmarked, load_plant(toy[2])).load(["leak"])
    assert [run.size for run in runs if run.part == "test"] == [10, 30, 40]


def test_arimax_reaches_the_error_of_the_process_and_does_not_peek():
    shocks, changes = np.random.default_rng(0).standard_normal(1500), [0.0]
    for shock in shocks[1:]:
        changes.append(0.9 * changes[-1] + shock)
    windows = series(np.cumsum(changes), test=np.arange(1000, 1500))
    mse = errors(windows, arimax.forecast(windows))["MSE"]
    assert mse == pytest.approx(np.mean(shocks[1000:] ** 2), rel=0.03)


def test_errors_by_hand():
    windows = series(np.array([0, 0, 0.25, 1, -0.25]), test=np.array([2, 3, 4]))  # reads 2, 5, 0
    assert errors(windows, np.array([0.5, 0.5, -0.25])) == pytest.approx(
        {"MSE": 0.3125 / 3, "MAE": 0.25, "MAPE (%)": 45, "MAE in plant units": 1}
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target FOOD", "a target among 'TANK'"),
        ("--target heat --protocol paper", "'HEAT' never moves"),
        ("--model oracle", "a model among"),
        ("--feature FOOD", "a feature among"),
        ("--window 79", "shorter --window"),
    ],
)
def test_bad_input_is_refused(study, toy, options, message):
    with pytest.raises(InputError, match=message):
        study("forecast", *toy, options=options)
