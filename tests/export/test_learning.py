"""A monitor from normal operation alone, and a user's own models, through the commands."""

import json
import re

import numpy as np
import pytest

import corewatch
from monitor.bundle import load_bundle
from monitor.engine import Engine
from monitor.engine.explain import explain
from monitor.errors import InputError
from monitor.models.naming import fit_namer
from monitor.site import load_site
from producers.simulation.drills import drill
from tests import reactor
from tests.corewatch.program import corewatch as run
from tests.monitor.feeds import assess, labels, raised, snapshots


def write(path, values, tags=reactor.TAGS, period_s=1):
    table = np.column_stack([period_s * np.arange(len(values)), values])
    np.savetxt(path, table, "%.7g", ",", header=",".join(["time", *tags]), comments="")
    return path


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("reactor"), np.random.default_rng(0)
    paths = [write(folder / f"{n}.csv", reactor.cycle(rng, n % 2)[0]) for n in range(16)]
    done = run("learn", *paths, "--out", folder / "bundle")
    assert "False-alarm rate: at most 0.03%" in done.stdout
    return folder / "bundle"


@pytest.fixture(scope="module")
def engine(learnt):
    return Engine(load_bundle(learnt))


@pytest.mark.parametrize(("reading", "label"), [(1e7, "unknown"), (-9999, "normal")])
def test_a_reading_beyond_the_drafted_range_departs_unless_it_is_an_error_code(
    engine, reading, label
):
    values = reactor.cycle(np.random.default_rng(100), 0)[0][:200]
    values[150:, -1] = reading
    last = assess(engine, values)[-1]
    assert (last.scenario.label, last.sensors) == (label, {reactor.TAGS[-1]: "out-of-range"})


@pytest.mark.parametrize(
    ("reading", "status"), [(5e4, "red"), (9999, "unknown"), (3e38, "unknown")]
)
def test_a_rule_reads_far_beyond_the_drafted_range(learnt, tmp_path, reading, status):
    bundle, values = load_bundle(learnt), reactor.cycle(np.random.default_rng(100), 0)[0][:200]
    rule = f'[[safety_functions]]\nname = "f"\nred = "{reactor.TAGS[-1]} > 5000"'
    (path := tmp_path / "site.toml").write_text(f"format = 1\n{rule}")
    values[150:, -1] = reading
    last = assess(Engine(bundle, load_site(path, bundle.plant)), values)[-1]
    assert last.safety == {"f": status}


def test_partners_are_named_rightly_among_many_instruments(tmp_path):
    rng, tags = np.random.default_rng(0), [f"T{n}" for n in range(140)]
    values = rng.normal(size=(1500, 70)).repeat(2, axis=1) + rng.normal(0, 0.02, (1500, 140))
    run("learn", write(tmp_path / "normal.csv", values, tags), "--out", tmp_path / "bundle")
    values[150:, 138] += 1
    results = assess(Engine(load_bundle(tmp_path / "bundle")), values[:200])
    message = raised(results, "scenario", "unknown").message
    assert re.search(r"T138 reads [^,]* from T139", message)


@pytest.mark.parametrize("seed", range(100, 104))
def test_start_ups_and_scrams_are_normal(engine, seed):
    results = assess(engine, reactor.cycle(np.random.default_rng(seed), seed % 2)[0])
    assert labels(results).count("normal") > 0.99 * len(results)


@pytest.mark.parametrize("columns", [reactor.RODS, reactor.POWERS])
def test_signals_that_hide_a_scram_are_caught_and_named(engine, learnt, columns):
    readings, end = reactor.cycle(np.random.default_rng(200), True)
    false = reactor.falsified(readings, end - 5, columns)[: end + 60]
    results = assess(engine, false)
    assert set(labels(results[-40:])) == {"unknown"}
    assert (results[-1].departure.score > 1, bool(results[-1].departure.expected)) == (True, True)
    assert " is expected" in raised(results, "scenario", "unknown").message
    assert explain(load_bundle(learnt), snapshots(engine.plant, false)).parts[0].value > 10


def test_batching_and_restarts_change_nothing(engine):
    readings, end = reactor.cycle(np.random.default_rng(200), True)
    feed = snapshots(engine.plant, reactor.falsified(readings, end - 5, reactor.RODS))
    first, second = engine.fresh(), engine.fresh()
    results = first.assess(feed[: end + 10])
    second.restore("unit", first.save("unit"))
    results += [second.assess([each])[0] for each in feed[end + 10 :]]
    assert results == engine.fresh().assess(feed)


def test_evaluate_gives_a_row_for_each_bundle_and_run_and_adds_no_noise(learnt, tmp_path):
    readings, end = reactor.cycle(np.random.default_rng(300), True)
    write(tmp_path / "good.csv", readings)
    write(tmp_path / "false.csv", reactor.falsified(readings, end - 5, reactor.RODS))
    manifest = tmp_path / "manifest.csv"
    manifest.write_text(f"file,scenario,onset\ngood.csv,normal,\nfalse.csv,replayed,{end}\n")
    table = corewatch.evaluate(manifest, bundle=[learnt, learnt / "../bundle"], noise=False)
    rows = table.filter(condition="as recorded").to_dicts()
    assert [each["run"] for each in rows] == ["good.csv", "false.csv"] * 2
    assert rows[0]["false_alarm_rate"] < 0.01 < 0.9 < rows[1]["detection_rate"]
    done = run("evaluate", manifest, "--bundle", learnt, "--no-noise", "--format", "json")
    rate = json.loads(done.stdout)["rates"]["as recorded"]["false_alarm_rate"]
    assert rate["low"] <= rate["mean"] <= rate["high"]


def test_a_lasting_change_of_state_is_named():
    def stream(seed, shift=0, scatter=1):
        return shift + scatter * np.random.default_rng(seed).standard_normal((400, 3))

    kinds = [{}, {"shift": [3, 0, 0]}, {"scatter": [1, 4, 1]}]
    namer = fit_namer([[stream(n, **kind)] for n, kind in enumerate(kinds)])
    for label, kind in enumerate(kinds):
        state = {name: value[None] for name, value in namer.fields.items()}
        beliefs = namer(state, np.zeros(400, int), stream(9, **kind))
        assert (beliefs[30:].argmax(axis=1) == label).mean() > 0.97


def persistence(planes):
    """A forecaster for the built-in plant: no change, within five deviations, and no event."""
    changes = np.zeros((len(planes), 3, 14, 5), np.float32)
    changes[:, 1], changes[:, 2] = -5, 5
    return changes, np.zeros((len(planes), 2, 43), np.float32)


def test_a_users_own_model_takes_the_place_of_ours(bundle, plant, tmp_path):
    values = drill(bundle, "LOCA", 40, duration_s=500)
    path = write(tmp_path / "run.csv", values, plant.tags, 10)
    table = corewatch.assess(corewatch.read(path), models={"forecaster": persistence})
    assert table["unit"].unique().to_list() == ["run"]
    assert table["P_in_300s"][-1] == pytest.approx(values[-1, 0], abs=0.02)

    (tmp_path / "own.onnx").write_bytes(bundle.files["tagger.onnx"])
    options = "--model", f"tagger={tmp_path}/own.onnx", "--format", "jsonl"
    done = run("assess", path, *options, "--model", f"forecaster={__name__}:persistence")
    assert json.loads(done.stdout.splitlines()[-1])["scenario"]["label"] == "LOCA"


def test_a_model_is_found_in_the_present_folder(bundle, plant, tmp_path, monkeypatch):
    path = write(tmp_path / "run.csv", drill(bundle, "LOCA", 40, duration_s=500), plant.tags, 10)
    (tmp_path / "mine.py").write_text("def tagger(table): return [[[1 / 13] * 13] * len(table)]")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # as when the program is run by its name
    assert "LOCA" in run("assess", path, "--model", "tagger=mine:tagger").stdout


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        ({"oracle": persistence}, "among tagger"),
        ({"tagger": "nowhere:thing"}, "No module named"),
        ({"tagger": persistence}, "expected outputs of shapes"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(bundle, plant, tmp_path, models, cause):
    path = write(tmp_path / "run.csv", drill(bundle, "normal", duration_s=50), plant.tags, 10)
    with pytest.raises(InputError, match=cause):
        corewatch.assess(path, models=models)
