import asyncio
import math
import random
import re
import subprocess
import time
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from monitor.engine import Engine
from monitor.messages import Calibration, Departure, Estimate, Snapshot
from monitor.service.metrics import WorkerMetrics
from monitor.service.silence import Pulse
from tests.needs import program
from tests.service.assessments import BARE, TROUBLED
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


def shown(plant, *assessments):
    metrics = WorkerMetrics(plant, "id")
    metrics.observe([Snapshot(each.unit, each.time, {}) for each in assessments], assessments)
    return metrics


def samples(metrics, **wanted):
    families = text_string_to_metric_families("".join(metrics.lines()))
    every = [sample for family in families for sample in family.samples]
    return [each for each in every if wanted.items() <= each.labels.items()]


def names(metrics, **wanted):
    return {each.name.removeprefix("corewatch_") for each in samples(metrics, **wanted)}


def values(metrics, name, *keys):
    found = [each for each in samples(metrics) if each.name == f"corewatch_{name}"]
    return sorted((*map(each.labels.get, keys), each.value) for each in found)


def test_promtool_accepts_the_text(metrics):
    metrics.observe([Snapshot(TROUBLED.unit, 0, {})], [TROUBLED])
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
    metrics.observe_alerts(Pulse(heard_at=0).check("calm", 40, 30))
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


def test_every_counter_is_there_at_zero_from_the_start(plant):
    families = text_string_to_metric_families("".join(WorkerMetrics(plant, "id").lines()))
    counters = [each for each in families if each.type == "counter" and "process" not in each.name]
    assert len(counters) > 5
    for counter in counters:
        assert {each.value for each in counter.samples} == {0}, counter.name


def test_each_fault_has_its_probability_its_onset_and_its_size_in_its_own_unit(plant):
    metrics = shown(plant, TROUBLED)
    assert values(metrics, "fault_probability", "scenario") == [("LOCA", 0.999), ("SGATR", 0.8)]
    assert values(metrics, "fault_onset_seconds", "scenario") == [("LOCA", 100), ("SGATR", 250)]
    sizes = values(metrics, "fault_size", "bound", "scenario", "measure")
    assert sizes[-2:] == [("mean", "LOCA", "cm²", 94), ("mean", "SGATR", "points", 20)]
    assert values(metrics, "severity_points", "bound") == [("high", 48), ("low", 46), ("mean", 47)]
    assert values(metrics, "unit_unexplained") == [(1,)]


def test_two_faults_of_one_name_repeat_no_series(plant):
    first, second = TROUBLED.faults
    metrics = shown(plant, replace(TROUBLED, faults=[first, replace(second, label=first.label)]))
    assert values(metrics, "fault_probability", "scenario") == [("LOCA", 0.999)]


def test_barriers_departure_and_what_no_instrument_reads(plant):
    metrics = shown(plant, TROUBLED)
    assert values(metrics, "barrier_status", "barrier") == [("cladding", 0), ("coolant system", 3)]
    assert values(metrics, "departure_score") == [(7.5,)]
    assert values(metrics, "instrument_expected", "tag") == [("P", 155.5)]
    band = values(metrics, "inferred_quantity", "quantity", "bound")
    assert band == [("leak_flow", *each) for each in [("high", 340), ("low", 280), ("median", 310)]]


def test_what_was_learnt_stays_until_another_run_begins(plant):
    later = replace(TROUBLED, calibration=Calibration(1))
    metrics = shown(plant, TROUBLED, later)
    assert values(metrics, "calibration_progress") == [(1,)]
    for name, value in {"offset": 0.4, "scatter": 0.15, "correlation_seconds": 30}.items():
        assert values(metrics, f"instrument_{name}", "tag") == [("P", value)]
    assert values(shown(plant, TROUBLED, replace(later, run="next")), "instrument_offset") == []


def test_a_bundle_with_no_scenarios_or_forecasts_shows_its_departure(plant):
    assert names(shown(plant, BARE), unit=BARE.unit) == {
        *("unit_assessed_timestamp_seconds", "unit_clock_seconds", "unit_faulty_instruments"),
        *("scenario_probability", "departure_score", "instrument_expected", "forecast_trusted"),
    }


@pytest.mark.parametrize(
    "fields", [{"departure": Departure(math.nan)}, {"inferred": {"a": Estimate(1, 0, math.inf)}}]
)
def test_a_number_that_is_not_finite_costs_no_other_unit_its_series(plant, fields):
    metrics = shown(plant, replace(BARE, **fields), TROUBLED)
    assert names(metrics, unit=TROUBLED.unit) == names(shown(plant, TROUBLED), unit=TROUBLED.unit)


@pytest.fixture(scope="module")
def crowd(bundle):
    calm = Engine(bundle).assess(transient(bundle, "calm", 2, random.Random(0), "normal"))[-1]
    calm = replace(calm, calibration=TROUBLED.calibration)
    return shown(bundle.plant, *(replace(calm, unit=f"unit-{n}") for n in range(5000)))


def test_a_healthy_unit_beyond_the_detailed_ones_costs_under_twenty_series(crowd):
    text = "".join(crowd.lines())
    assert 10 < text.count('{unit="unit-4999"') < 20
    assert text.count("corewatch_instrument_offset{") == 50


def test_a_scrape_in_a_backlog_waits_for_few_batches(crowd):
    """Batches take a tenth of a scrape at rest here, however fast the machine is."""
    began, batches = time.perf_counter(), 0
    expected = "".join(crowd.units.lines())
    batch_s = (time.perf_counter() - began) / 10

    async def backlog():
        nonlocal batches
        while True:
            time.sleep(batch_s)
            batches += 1
            await asyncio.sleep(0)

    async def scrape():
        app = web.Application()
        app.add_routes(crowd.routes())
        async with TestClient(TestServer(app), read_bufsize=1 << 24) as client:
            busy = asyncio.create_task(backlog())
            text = await (await client.get("/metrics")).text()
            busy.cancel()
            return text

    assert asyncio.run(scrape()).endswith(expected)
    assert 5 < batches < 120
