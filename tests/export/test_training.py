"""Training end to end on a toy plant, a tank that leaks or heats, and the exports that it makes."""

import logging
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from export.data.dataset import load_runs
from export.data.outliers import unlike_neighbours
from export.evaluation.report import page, show
from export.evaluation.scoring import evaluate
from export.training.fitting import to_onnx
from export.training.forecaster import ForecastNet
from export.training.normal import fit_scaling
from export.training.streams import Streams, Wear
from export.training.train import train
from export.training.trees import train_trees, trees_to_onnx
from export.training.validator import ValidatorNet
from monitor.bundle import load_bundle, onnx_function, save_bundle
from monitor.errors import InputError
from monitor.plant import load_plant
from producers.simulation.faults import with_noise

pytestmark = pytest.mark.long

PROFILE = """
format = 1
name = "Tank"
period_s = 2
instruments = [
  { tag = "level", description = "level", unit = "%", low = 0, high = 100, noise = 0.05 },
  { tag = "gauge", description = "sight glass", unit = "%", low = 0, high = 100, noise = 0.05 },
  { tag = "drain", description = "drain flow", unit = "t/h", low = 0, high = 90, noise = 0.2 },
  { tag = "water", description = "water", unit = "°C", low = 0, high = 99, noise = 0.1 },
  { tag = "wall", description = "wall", unit = "°C", low = 0, high = 99, noise = 0.1 },
  { tag = "wind", description = "wind", unit = "m/s", low = 0, high = 30, noise = 0.1 },
]
events = [{ name = "low", when = "level < 60" }]
[forecast]
tags = ["level"]
horizons_s = [2, 20]
prognosis_s = 100
"""
EFFORT = 0.006


def write_runs(folder, lead=10, sized=True, scenarios=("leak", "heat"), normal=True):
    (folder / "plant.toml").write_text(PROFILE, encoding="utf-8")
    rows = ["file,scenario,size,onset,test"]
    runs = [(name, size) for name in scenarios for size in range(10, 41, 2)] + [
        ("normal", 0)
    ] * normal
    for name, size in runs:
        age = np.maximum(np.arange(80) - lead, 0)
        level, heat = (
            80 - (name == "leak") * size * age / 50,
            20 + (name == "heat") * size * np.tanh(age / 9),
        )
        columns = [2 * np.arange(80), level, level, (level < 80) * size, heat, heat, np.full(80, 3)]
        header = "time,level,gauge,drain,water,wall,wind"
        np.savetxt(
            folder / f"{name}{size}.csv",
            np.transpose(columns),
            "%.6g",
            ",",
            header=header,
            comments="",
        )
        stated = size if sized and size else ""
        rows.append(f"{name}{size}.csv,{name},{stated},{2 * lead},{size in (18, 32)}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv", folder / "plant.toml"


@pytest.fixture(scope="module")
def tank(tmp_path_factory):
    return write_runs(tmp_path_factory.mktemp("tank"))


@pytest.fixture(scope="module")
def trained(tank, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    save_bundle(train(*tank, EFFORT * 3), folder)
    return load_bundle(folder)


def test_a_trained_bundle_names_sizes_and_forecasts_unseen_runs(tank, trained, capsys):
    assert trained.plant.labels == ("normal", "heat", "leak")
    evaluation = evaluate(trained, tank[0])
    scores = evaluation.conditions["noise"]
    assert (scores.runs, scores.wrong_alerts) == (4, 0)
    assert scores.accuracy > 0.95
    assert scores.size_error < 1
    assert evaluation.forecast[-1].error_over_persistence < 0.3
    assert evaluation.prognosis[0].timings[0].median_error < 0.3

    show({"tank": evaluation})
    assert "one lying" in capsys.readouterr().out
    assert page(evaluation).count("<figure>") == 4


def test_grus_keeps_its_ranking_and_drops_what_is_no_use(trained):
    record = trained.training["forecaster"]
    assert record["error_over_persistence"].keys() == {"all_inputs", "chosen_inputs"}
    kept = {each["tag"] for each in record["ranking"] if each["kept"]}
    assert {"level", "gauge"} <= kept
    assert "wind" not in kept


def test_a_scenario_left_out_of_training_is_unknown(tank, trained, monkeypatch):
    monkeypatch.setattr("export.evaluation.novelty.QUICK", EFFORT * 2)
    turns = evaluate(trained, tank[0], leave_out=True).left_out
    assert [each.scenario for each in turns] == ["heat", "leak"]
    assert all(each.own > 0.9 and each.others < 0.05 for each in turns)


def test_training_runs_are_never_scored_even_under_other_names(tank, trained, tmp_path):
    (tmp_path / "renamed.csv").write_bytes((tank[0].parent / "leak20.csv").read_bytes())
    (tmp_path / "manifest.csv").write_text("file,scenario,size,onset\nrenamed.csv,leak,20,20\n")
    with pytest.raises(InputError, match="trained on every run"):
        evaluate(trained, tmp_path / "manifest.csv")


def test_the_least_data_trains_the_same_twice_and_says_what_it_lacks(tmp_path, caplog):
    inputs = write_runs(tmp_path, lead=0, sized=False, scenarios=["leak"], normal=False)
    with caplog.at_level(logging.WARNING):
        first, second = (train(*inputs, EFFORT / 4, seed=7) for _ in range(2))
    assert first.id == second.id
    assert "No normal run" in caplog.text


def test_a_run_that_shows_no_fault_is_left_out(tmp_path, caplog):
    manifest, profile = write_runs(tmp_path)
    (tmp_path / "leak20.csv").write_bytes((tmp_path / "normal0.csv").read_bytes())
    assert "leak20.csv" not in [run.name for run in load_runs(manifest, load_plant(profile))]
    assert "show none: leak20.csv" in caplog.text


@pytest.mark.parametrize("misnamed", [[], [20], [20, 22]])
def test_runs_unlike_their_neighbours_in_size_are_found(tmp_path, misnamed):
    manifest, profile = write_runs(tmp_path)
    for size in misnamed:
        (tmp_path / f"leak{size}.csv").write_bytes((tmp_path / f"heat{size}.csv").read_bytes())
    plant, rng = load_plant(profile), np.random.default_rng(0)
    runs = [replace(r, values=with_noise(plant, r.values, rng)) for r in load_runs(manifest, plant)]
    assert [run.size for run in unlike_neighbours(plant, runs)] == misnamed


def test_a_stray_file_among_nppads_runs_is_named(tmp_path, plant):
    (tmp_path / "LOCA").mkdir()
    (tmp_path / "LOCA" / "53 copy.csv").touch()
    with pytest.raises(InputError, match=r"53 copy\.csv: expected a run named for its size"):
        load_runs(tmp_path, plant)


def test_a_horizon_beyond_the_runs_is_refused_before_the_long_work(tmp_path):
    manifest, profile = write_runs(tmp_path)
    profile.write_text(PROFILE.replace("[2, 20]", "[2, 600]"), encoding="utf-8")
    with pytest.raises(InputError, match="forecasts 600 s ahead"):
        train(manifest, profile)


@pytest.fixture(scope="module")
def material(tank, trained):
    plant = trained.plant
    runs = load_runs(tank[0], plant)
    scaling, epoch = fit_scaling(plant, runs), Streams(plant, runs, Wear(losses=1), 1).epoch()
    features = epoch.features(scaling, np.flatnonzero(epoch.left >= 0))
    assert np.isnan(features.table).mean() > 0.1
    return plant, runs, scaling, features


def test_onnx_matches_lightgbm_with_missing_readings(material):
    *inputs, features = material
    booster = train_trees(*inputs, 0.02, 0)
    exported = onnx_function(trees_to_onnx(booster))(features.table)[0]
    assert exported == pytest.approx(booster.predict(features.table), abs=1e-5)


@pytest.mark.parametrize("build", [ForecastNet, lambda plant: ValidatorNet(len(plant.tags))])
def test_onnx_matches_torch_with_missing_readings(material, build):
    plant, *_, features = material
    torch.manual_seed(0)
    model = build(plant)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    exported = onnx_function(to_onnx(model, features.planes.shape[1:], ["a", "b"]))(features.planes)
    for ours, theirs in zip(exported, model(torch.tensor(features.planes)), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-4, atol=1e-4)


def test_nppad_is_read_with_its_faults_put_right(nppad, plant):
    runs = {run.name: run for run in load_runs(nppad, plant)}
    assert not [name for name in runs if name.startswith(("SLBOC", "ATWS", "SP"))]
    assert not {"LOCAC/26.csv", "RI/-90.csv"} & runs.keys()
    assert {"SLBIC/1.csv", "FLB/1.csv"} <= runs.keys()
    assert [
        (runs[n].scenario, runs[n].size, runs[n].onset)
        for n in ("LOCAC/5.csv", "RI/-13.csv", "TT/1.csv")
    ] == [
        ("LOCA", 5, 10),
        ("RI", 13, 10),
        ("TT", None, 0),
    ]
    assert runs["MD/1.csv"].healthy
    assert all(
        (run.part == "test") == (run.size is not None and run.size % 10 == 3)
        for run in runs.values()
    )


def test_the_program_ends_quietly_after_training():
    program = (
        "import torch; from corewatch.cli import main;"
        "torch.optim.Adam([torch.zeros(1, requires_grad=True)]); main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "--version"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
