"""The shipped bundle on recorded runs, under fresh noise."""

import numpy as np
import pytest

from export.data.dataset import Run
from export.evaluation.diagnosis import scores
from export.evaluation.trials import assessed, at_a_site
from monitor.engine import Engine
from monitor.engine.explain import explain
from producers.files.recordings import read
from producers.simulation.delivery import SITE
from producers.simulation.faults import with_noise
from tests.monitor.feeds import assess, changes, labels, snapshots

MARKS = {
    "LOCA": {"PRB", "LWRB", "RM1"},
    "SLBIC": {"PRB", "LWRB", "WSTA"},
    "FLB": {"PRB", "LWRB", "WFWA"},
    "SGATR": {"RM2", "RM3", "WSTA", "WFWA"},
    "SGBTR": {"RM2", "RM3", "WSTB", "WFWB"},
    "LLB": {"RM4", "WLD"},
}


def delivered(nppad, plant, name, seed, rows=None):
    values = read(nppad / "Operation_csv_data" / name, plant).values[:rows]
    values = np.vstack([np.repeat(values[:1], 60, axis=0), values])
    return with_noise(plant, values, np.random.default_rng(seed)) if seed else values


@pytest.mark.parametrize("seed", range(8))
def test_the_planned_power_reduction_raises_no_alarm(nppad, engine, plant, seed):
    results = assess(engine, delivered(nppad, plant, "Normal/1.csv", seed))
    assert changes(results, "scenario") == []
    assert not [alert for each in results for alert in each.alerts if alert.priority == "high"]
    assert labels(results).count("normal") > 0.9 * len(results)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", ["SLBIC/5.csv", "RI/-5.csv", "LOCA/5.csv"])
def test_a_runs_own_initial_state_does_not_give_it_away(nppad, engine, plant, name, seed):
    results = assess(engine, delivered(nppad, plant, name, seed, rows=11))
    assert set(labels(results)) == {"normal"}
    assert not any(each.alerts or each.prognosis for each in results)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "size"), [("SLBIC", 12), ("SLBIC", 19), ("FLB", 6), ("FLB", 8)])
def test_a_small_break_is_not_learnt_as_a_new_units_noise(nppad, engine, plant, name, size, seed):
    results = assess(engine, delivered(nppad, plant, f"{name}/{size}.csv", seed, rows=100)[60:])
    assert set(labels(results[25:])) == {name}
    assert results[-1].severity.mean == pytest.approx(size, abs=2)


@pytest.mark.parametrize(
    ("disturbances", "accuracy", "size_error"), [((), 0.99, 1), (SITE, 0.96, 4)]
)
def test_the_accuracy_floor_on_runs_it_never_saw(
    nppad, engine, plant, disturbances, accuracy, size_error
):
    rng, trials = np.random.default_rng(0), []
    for name in MARKS:
        for size in (13, 53, 73):
            values = read(path := nppad / f"Operation_csv_data/{name}/{size}.csv", plant).values[
                :150
            ]
            run = Run(name, path, name, size, 10, values, values[:, :0], "test")
            trials.append(at_a_site(plant, run, rng, disturbances))
    found = scores(assessed(engine, trials), plant.period_s)
    assert found.accuracy > accuracy
    assert found.size_error < size_error


@pytest.mark.parametrize("size", [36, 76])
@pytest.mark.parametrize("name", MARKS)
def test_an_instrument_that_marks_the_leak_leads_its_explanation(nppad, bundle, plant, name, size):
    values = delivered(nppad, plant, f"{name}/{size}.csv", 1, rows=23)
    leading = list(explain(bundle, snapshots(plant, values)).parts[0].contributions)[:3]
    assert MARKS[name] & set(leading)


@pytest.mark.parametrize("name", ["TT/1.csv", "RW/26.csv", "SGATR/86.csv"])
def test_a_scenario_that_the_network_lacks_gets_no_other_name(nppad, bundle, plant, name):
    engine = Engine(bundle)
    network, label = engine.models.examiner.network, plant.labels.index(name.split("/")[0])
    for families in ("families", "additive"):
        kept = [each for each in getattr(network, families) if network.labels[each] != label]
        setattr(network, families, kept)
    results = assess(engine, delivered(nppad, plant, name, 1, rows=140))
    assert labels(results[100:]).count("unknown") > 90


def test_what_no_instrument_reads_and_the_barriers(nppad, engine, plant):
    path = nppad / "Operation_csv_data/SGATR/53.csv"
    table = np.genfromtxt(path, delimiter=",", names=True)
    results = assess(engine, delivered(nppad, plant, "SGATR/53.csv", 1, rows=60))
    assert {each.status for each in results[50].barriers.values()} == {"intact"}
    last, leak = results[-1], results[-1].inferred["leak_flow"]
    assert leak.low < leak.median < leak.high
    assert leak.median == pytest.approx(table["WTRA"][59], rel=0.15)
    assert last.inferred["coolant_volume"].median == pytest.approx(table["VOL"][59], abs=2)
    assert [each.status for each in last.barriers.values()] == ["intact", "lost", "lost"]
    assert last.barriers["containment"].basis.startswith("bypassed: SGATR diagnosed")
