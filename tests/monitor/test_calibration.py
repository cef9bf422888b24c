"""A unit learns its own normal, on feeds as a site would deliver them, and never an accident."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.engine import Engine
from monitor.site import SiteFile, site_of
from producers.simulation.drills import drill
from producers.simulation.faults import offset
from producers.simulation.script import FaultStep, Script
from producers.simulation.stage import Stage
from tests.monitor.feeds import assess, blanked, changes, labels, snapshots


@pytest.fixture(scope="module")
def offsets(plant):
    return 4 * np.random.default_rng(0).standard_normal(len(plant.tags))


def test_offsets_and_noise_are_learnt_and_shown(bundle, engine, plant, offsets):
    values = offset(plant, drill(bundle, "normal", duration_s=2500), offsets)
    values[:, plant.tags.index("PPM")] += 900
    results = assess(engine, values)
    assert set(labels(results)) == {"normal"}
    assert (results[0].calibration.progress, results[-1].calibration.progress) == (0, 1)
    learnt = results[240].calibration.instruments
    assert learnt["PPM"].offset == pytest.approx(900, abs=30)
    assert learnt["THA"].scatter == pytest.approx(0.2, rel=0.25)
    assert results[-1].forecast.median["P"][0] == pytest.approx(values[-50:, 0].mean(), abs=0.15)


@pytest.mark.parametrize("every_s", [0, 60])
@pytest.mark.parametrize("seed", range(3))
def test_a_leak_on_a_sites_feed(bundle, engine, seed, every_s):
    faults = [FaultStep(1800, "LOCA", 20)]
    script = Script(1, duration_s=2400, field=True, every_s=every_s, faults=faults)
    feed = Stage(bundle).perform(script, seed).snapshots(bundle.plant)
    results = engine.fresh().assess(feed)
    assert [each for each in changes(results, "scenario") if each[1] != "unknown"] == [
        ("raised", "LOCA")
    ]
    assert results[-1].severity.mean == pytest.approx(20, abs=5)


def test_a_unit_first_seen_in_an_accident_does_not_learn_it(bundle, engine, plant, offsets):
    values = offset(plant, drill(bundle, "SGATR", 15, duration_s=3000), offsets)[80:]
    results = assess(engine, values)
    assert "normal" not in labels(results)
    assert (results[-1].calibration.progress, len(results[-1].standing) > 0) == (0, True)


@pytest.mark.parametrize("scenario", ["LLB", "SGATR", "LOCA"])
def test_a_leak_that_grows_over_hours_still_alarms(bundle, engine, scenario):
    faults = [FaultStep(1800, scenario, 5, grow_s=4 * 3600)]
    values = Stage(bundle).perform(Script(1, duration_s=16_000, faults=faults), 0).values
    results = assess(engine, values)
    assert results[-1].scenario.label != "normal"
    assert results[-1].standing


def test_a_trend_is_not_learnt_as_noise(bundle, engine, plant):
    values = drill(bundle, "normal", duration_s=6000)
    for tag in ("TRB", "PRB"):
        column, step = values[:, plant.tags.index(tag)], 4 * plant.noise[plant.tags.index(tag)]
        column[:] = np.round(column[:200].mean() / step + np.arange(-200, 400).clip(0) / 20) * step
    assert assess(engine, values)[-1].scenario.label != "normal"


@pytest.mark.parametrize(("kept", "progress"), [(True, 1), (False, 0)])
def test_a_new_run_can_start_from_what_the_last_one_learnt(bundle, plant, kept, progress):
    engine = Engine(bundle, site_of(SiteFile(1, keep_calibration=kept), plant))
    first = snapshots(plant, drill(bundle, "normal", duration_s=900), run="a")
    first[-1].last = True
    engine.assess(first)
    restarted = engine.fresh()
    restarted.restore("unit", engine.save("unit"))
    second = snapshots(plant, drill(bundle, "normal", duration_s=20, seed=1), run="b")
    assert restarted.assess(second)[0].calibration.progress == progress


def test_tags_that_a_site_lacks_raise_no_alarm(bundle, plant):
    absent = plant.tags[10:22]
    engine = Engine(bundle, site_of(SiteFile(1, absent=absent), plant))
    results = assess(engine, blanked(plant, drill(bundle, "normal", duration_s=600), absent))
    assert not any(each.alerts or each.sensors for each in results)


@pytest.mark.parametrize(
    ("models", "label"),
    [
        ([], "unknown"),
        (["normal.npz"], "unknown"),
        (["normal.npz", "validator.onnx"], "unknown"),
        (["normal.npz", "network.npz"], "LOCA"),
        (["normal.npz", "validator.onnx", "tagger.onnx", "network.npz"], "LOCA"),
    ],
)
def test_the_engine_runs_with_any_later_model_absent(bundle, models, label):
    engine = Engine(replace(bundle, files={name: bundle.files[name] for name in models}))
    results = assess(engine, drill(bundle, "LOCA", 60, duration_s=900))
    assert (results[20].scenario.label, results[-1].scenario.label) == (
        "normal" if models else "unknown",
        label,
    )
    assert ("raised", "pressuriser_empty") in changes(results, "prognosis")
