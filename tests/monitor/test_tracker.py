"""The tracker's transitions, as a table: what is done to a unit, and the verdicts that follow."""

from itertools import groupby, product

import numpy as np
import pytest

from producers.simulation.drills import drill
from producers.simulation.script import FaultStep, Outage, PowerStep, Script
from producers.simulation.stage import Stage
from tests.monitor.feeds import assess, changes, raised, snapshots

LEAK = FaultStep(600, "LLB", 50)
CASES = {
    "nothing happens": ({}, ["normal"]),
    "part power from the start": ({"power": 55}, ["normal"]),
    "a ramp down and up": (
        {"power_changes": [PowerStep(200, 70), PowerStep(1300, 90)]},
        ["normal"],
    ),
    "a fault": ({"faults": [LEAK]}, ["normal", "LLB"]),
    "a fault at part power": ({"power": 60, "faults": [LEAK]}, ["normal", "LLB"]),
    "a fault in a ramp": (
        {"power_changes": [PowerStep(200, 70, 1)], "faults": [LEAK]},
        ["normal", "LLB"],
    ),
    "a second fault": (
        {"faults": [LEAK, FaultStep(1200, "SGATR", 20)]},
        ["normal", "LLB", "LLB+SGATR"],
    ),
    "a more serious fault comes first": (
        {"faults": [FaultStep(600, "LR", 20), FaultStep(800, "LLB", 50)]},
        ["normal", "LR", "LLB+LR"],
    ),
    "a load rejection settles": (
        {"faults": [FaultStep(300, "LR", 30)], "duration_s": 4000},
        ["normal", "LR", "normal"],
    ),
    "a leak grows": ({"faults": [FaultStep(300, "LLB", 80, grow_s=1000)]}, ["normal", "LLB"]),
}


def performed(bundle, engine, **script):
    return assess(engine, Stage(bundle).perform(Script(1, **script), 0).values)


def story(assessments):
    """The verdicts that stood for a minute or more."""
    said = ("+".join(f.label for f in each.faults) or each.scenario.label for each in assessments)
    lasting = (verdict for verdict, rows in groupby(said) if len(list(rows)) > 6)
    return [verdict for verdict, _ in groupby(lasting)]


@pytest.mark.parametrize("case", CASES)
def test_transitions(bundle, engine, case):
    script, expected = CASES[case]
    results = performed(bundle, engine, **script)
    assert story(results) == expected
    named = {subject for _, subject in changes(results, "scenario")} - {"unknown"}
    assert named == {each.scenario for each in script.get("faults", [])}


def test_each_of_two_faults_has_its_onset_and_size_and_the_forecast_is_not_trusted(bundle, engine):
    faults = [LEAK, FaultStep(900, "SGBTR", 30)]
    last = performed(bundle, engine, faults=faults, duration_s=1400)[-1]
    assert [each.onset for each in last.faults] == pytest.approx([600, 900], abs=20)
    assert [each.severity.mean for each in last.faults] == pytest.approx([50, 30], abs=3)
    assert (last.severity, last.forecast.trusted) == (last.faults[0].severity, False)


def test_a_name_that_was_proven_in_some_doubt_keeps_it(bundle, engine):
    """Joined late, a small rupture looks much the same in either steam generator."""
    ruptures = [
        drill(bundle, name, size, duration_s=3600, seed=seed)[60:]
        for seed, (name, size) in enumerate(product(["SGATR", "SGBTR"], [6, 9, 12, 15]))
    ]
    doubted = 0
    for values in ruptures:
        results = assess(engine, values)
        last, alerted = results[-1].scenario, {name for _, name in changes(results, "scenario")}
        if last.label in alerted and last.probability < 0.99:
            doubted += 1
            assert {each.label for each in last.ranked[:2]} == {"SGATR", "SGBTR"}
            assert sum(each.probability for each in last.ranked) == pytest.approx(1, abs=0.01)
    assert doubted


def test_the_size_follows_a_leak_that_grows(bundle, engine):
    results = performed(bundle, engine, faults=[FaultStep(300, "LLB", 80, grow_s=1000)])
    assert results[60].severity.mean < 40
    assert results[-1].severity.mean == pytest.approx(80, abs=10)


@pytest.mark.parametrize(
    ("name", "size", "grow_s"), [("LOCA", 20, 400), ("SGATR", 90, 120), ("FLB", 90, 400)]
)
def test_the_interval_reaches_a_leak_that_grows(bundle, engine, name, size, grow_s):
    leak = FaultStep(300, name, size, grow_s=grow_s)
    results = performed(bundle, engine, faults=[leak], duration_s=600 + grow_s)
    held = [
        each.severity.low <= size * min((each.time - 300) / grow_s, 1) <= each.severity.high
        for each in results[36:]
        if each.severity
    ]
    assert np.mean(held) > 0.75
    assert results[-1].severity.mean == pytest.approx(size, rel=0.05)


@pytest.mark.parametrize("ramps", [[], [PowerStep(200, 70, 1)]], ids=["steady", "in a ramp"])
@pytest.mark.parametrize(("name", "size"), [("LOCA", 5), ("SGATR", 20), ("LR", 30)])
def test_a_fault_that_began_in_a_gap_is_named_and_dated(bundle, engine, name, size, ramps):
    gap = Outage(600, for_s=180)
    script = Script(1, duration_s=1200, faults=[FaultStep(650, name, size)], power_changes=ramps)
    feed = snapshots(engine.plant, Stage(bundle).perform(script, 0).values)
    results = engine.fresh().assess([e for e in feed if not gap.at_s <= e.time < gap.until_s])
    assert story(results) == ["normal", name]
    assert results[-1].faults[0].onset == pytest.approx(650, abs=15)


def test_what_a_named_fault_leaves_unexplained_is_said(bundle, engine, plant):
    values = drill(bundle, "LLB", 50)
    for tag in ("PSGA", "NSGB", "TCB"):
        values[100:, plant.tags.index(tag)] += 40 * plant.noise[plant.tags.index(tag)]
        values[100:, plant.tags.index("RM1")] *= 3
    results = assess(engine, values)
    assert (results[-1].scenario.label, results[-1].unexplained) == ("LLB", True)
    assert raised(results, "scenario", "unknown").message.startswith("LLB, and something unexpl")
