import random
import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from monitor.engine import Engine
from monitor.service import silence
from monitor.service.metrics import WorkerMetrics
from tests.needs import program
from tools.traffic import transient

AWKWARD = 'hall "2"\\é\n{x="1"} 7'


@pytest.fixture
def metrics(bundle):
    """A healthy unit and a stricken one, with room for one of them in detail."""
    calm = transient(bundle, "calm", 5, random.Random(0), "normal")
    stricken = transient(bundle, AWKWARD, 40, random.Random(0), "LOCA")
    stricken[-1].values["LVPZ"] = None
    snapshots = [*calm, calm[-1], *stricken]
    metrics = WorkerMetrics(bundle.plant, bundle.id, detailed=1)
    metrics.observe(snapshots, Engine(bundle).assess(snapshots))
    return metrics


def samples(metrics, **wanted):
    families = text_string_to_metric_families("".join(metrics.lines()))
    every = [sample for family in families for sample in family.samples]
    return [each for each in every if wanted.items() <= each.labels.items()]


def names(metrics, **wanted):
    return {each.name.removeprefix("corewatch_") for each in samples(metrics, **wanted)}


def test_promtool_accepts_the_text(metrics):
    command, text = [program("promtool"), "check", "metrics"], "".join(metrics.lines())
    checked = subprocess.run(command, input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_the_docs_list_exactly_the_metrics(metrics):
    page = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    exposed = re.findall(r"^# TYPE corewatch_(\w+)", "".join(metrics.lines()), re.MULTILINE)
    assert sorted(re.findall(r"^\| `(\w+)`", page, re.MULTILINE)) == sorted(exposed)


def test_the_abnormal_unit_gets_the_detail_under_its_own_name(metrics, plant):
    readings = [each for each in samples(metrics) if each.name == "corewatch_instrument_reading"]
    assert {each.labels["unit"] for each in readings} == {AWKWARD}
    assert {each.labels["tag"] for each in readings} == set(plant.tags) - {"LVPZ"}
    assert names(metrics, tag="LVPZ", state="missing") == {"instrument_fault"}
    assert names(metrics, unit=AWKWARD, kind="scenario") == {"alert_standing"}
    assert names(metrics, unit="calm", scenario="normal") == {"scenario_probability"}


def test_every_snapshot_is_counted(metrics):
    value = metrics.registry.get_sample_value
    assert value("corewatch_assessments_total") == 45
    assert value("corewatch_set_aside_total", {"reason": "repeated"}) == 1


def test_a_silent_unit_does_not_look_healthy(metrics):
    metrics.observe_alerts([silence.silent("calm", None, 40, 30)])
    assert names(metrics, unit="calm") == {"alert_standing", "unit_assessed_timestamp_seconds"}


def test_a_finished_unit_vanishes(metrics, bundle):
    final = [replace(transient(bundle, "calm", 2, random.Random(0), "normal")[0], last=True)]
    metrics.observe(final, Engine(bundle).assess(final))
    assert names(metrics, unit="calm") == set()


def test_a_run_whose_last_snapshot_is_set_aside_leaves_the_next_run_no_alert(bundle):
    stricken = transient(bundle, "a", 40, random.Random(0), "LOCA")
    ending = replace(stricken[-1], time=stricken[-1].time + 1, last=True)
    snapshots = [*stricken, ending, *transient(bundle, "a", 2, random.Random(1), "normal")]
    metrics = WorkerMetrics(bundle.plant, bundle.id)
    metrics.observe(snapshots, Engine(bundle).assess(snapshots))
    assert names(metrics, unit="a", scenario="normal") == {"scenario_probability"}
    assert "alert_standing" not in names(metrics, unit="a")
