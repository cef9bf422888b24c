"""What release 0.1.0 wrote still opens. The files here are its own, from synthetic drills."""

from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from monitor.bundle import MANIFEST, load_bundle, packed, save_bundle
from monitor.engine import Engine
from monitor.messages import Alert, Assessment, Snapshot
from monitor.plant import load_plant
from monitor.site import load_site
from producers.simulation.drills import drill
from tests.monitor.feeds import assess, changes, labels, snapshots

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def old_bundle(bundle, tmp_path_factory):
    """Its profile and envelope. The trees and the validator have the layout that they had."""
    network = {
        name: table for name, table in bundle.arrays("network").items() if name != "size_gap"
    }
    files = {name: (HERE / name).read_bytes() for name in ("plant.toml", "normal.npz")}
    files |= {name: bundle.files[name] for name in ("tagger.onnx", "validator.onnx")}
    folder = tmp_path_factory.mktemp("old")
    save_bundle(replace(bundle, files=files | {"network.npz": packed(network)}), folder)
    manifest = (folder / MANIFEST).read_text()
    (folder / MANIFEST).write_text(manifest.replace('"format": 2', '"format": 1'))
    return load_bundle(folder)


@pytest.mark.parametrize("scenario", ["normal", "LOCA", "SGBTR", "LR"])
def test_a_bundle_diagnoses(bundle, old_bundle, scenario):
    size = None if scenario == "normal" else 40
    results = assess(Engine(old_bundle), drill(bundle, scenario, size, duration_s=700))
    assert set(labels(results[40:])) == {scenario}
    assert size is None or results[-1].severity.mean == pytest.approx(size, abs=1.5)


def test_a_profile_keeps_its_rules():
    plant = load_plant(HERE / "plant.toml")
    in_force = load_site(None, plant).plant
    assert len(plant.safety_functions) == 6
    assert (in_force.limits, in_force.safety_functions) == (plant.limits, plant.safety_functions)


def test_topic_records_lose_nothing():
    lines = (HERE / "records.jsonl").read_bytes().splitlines()
    for line, kind in zip(lines, (Snapshot, Assessment, Alert), strict=True):
        written, read = msgspec.json.decode(line), msgspec.json.decode(line, type=kind)
        for name, value in written.items():
            if name != "alerts":
                assert msgspec.to_builtins(getattr(read, name)) == value


@pytest.mark.parametrize(("name", "drilled"), [("leak", ("LLB", 40)), ("healthy", ("normal",))])
def test_a_checkpoint_goes_on_with_its_alarms_and_its_diagnosis(bundle, name, drilled):
    engine = Engine(bundle)
    engine.restore("unit", (HERE / f"{name}.checkpoint").read_bytes())
    standing = [each.id for each in engine.standing("unit")]
    feed = snapshots(bundle.plant, drill(bundle, *drilled, duration_s=1500), run="a")
    results = engine.assess(feed[100:])
    assert set(labels(results)) == {drilled[0]}
    assert changes(results, "scenario") == []
    assert (results[-1].standing, len(standing)) == (standing, len(drilled) - 1)
    if name == "leak":
        assert results[-1].severity.mean == pytest.approx(40, abs=2)
        assert results[-1].scenario.onset == pytest.approx(300, abs=30)
