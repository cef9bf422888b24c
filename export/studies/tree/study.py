"""`study tree`, on a labelled table or on runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from export.data.dataset import Run
from export.evaluation.trials import until_settled
from export.studies.findings import StudyReport
from export.studies.runs import HELD_OUT, PAPER, StudyData, resolve, tape_rows, typical
from export.studies.tree.analysis import TreeSettings, analyse
from export.studies.tree.samples import AGE, from_runs, from_table
from monitor.errors import InputError
from monitor.plant import Plant

TITLE = "Scenarios by decision tree"
FOUR_SCENARIOS = ("LOCA", "SLBIC", "SGATR", "FLB")  # stand in for the paper's four


def on_table(
    path: Path, label: str, features: Sequence[str], group: str | None, settings: TreeSettings
) -> StudyReport:
    samples = from_table(path, label, features, group)
    findings = StudyReport("tree", TITLE, settings)
    findings.case("table", path.name)
    findings.add(
        f"Rows that share a {group!r} stay on one side of every split."
        if group
        else "Rows are split at random. If they come from runs, neighbours in time land on both "
        "sides and the scores flatter: name the run's column with --group."
    )
    findings.headlines += [*samples.remarks, analyse(samples, settings, findings)]
    return findings


def on_runs(
    source: StudyData, scenarios: Sequence[str], features: Sequence[str], settings: TreeSettings
) -> StudyReport:
    plant, findings = source.plant, StudyReport("tree", TITLE, settings)
    features = resolve(features, [AGE, *plant.tags], "feature")
    try:
        present = source.scenarios((), ())
    except InputError as error:
        raise InputError(f"{error}. If this is a labelled table, give --label") from error
    _, runs = source.load(resolve(scenarios, present, "scenario") or present)
    if PAPER in source.protocols:
        few = [typical(runs, each) for each in source.scenarios(scenarios, FOUR_SCENARIOS)]
        samples = from_runs(few, plant, features or [AGE, _temperature(plant)], whole=False)
        findings.case(PAPER, "The paper's protocol")
        findings.add(
            f"One run a scenario ({', '.join(run.name for run in few)}), as recorded, with rows "
            f"split at random. Features: {', '.join(samples.features)}."
        )
        findings.headlines.append(f"The paper's protocol. {analyse(samples, settings, findings)}")
    if HELD_OUT in source.protocols:
        runs = source.delivered(runs)
        samples = from_runs(runs, plant, features or plant.tags, whole=True)
        findings.case(HELD_OUT, "Whole runs held out")
        findings.add(source.describe(runs))
        result = analyse(samples, settings, findings)
        findings.headlines.append(f"Whole runs held out. {result}{_bundle_score(source, runs)}")
    return findings


def _temperature(plant: Plant) -> str:
    temperatures = (each.tag for each in plant.instruments if each.unit in ("°C", "°F", "K"))
    return next(temperatures, plant.tags[0])


def _bundle_score(source: StudyData, runs: Sequence[Run]) -> str:
    tested = [until_settled(source.plant, run) for run in runs if run.part == "test"]
    if not (assessments := source.assessed(tested)):
        return ""
    truth = np.repeat([run.scenario for run in tested], [len(run.values) for run in tested])
    right = np.array([each.scenario.label for each in assessments]) == truth
    share = right[tape_rows(tested)].mean()
    return f" The bundle has {share:.3f} on those runs, leaving out rows where a fault has settled."
