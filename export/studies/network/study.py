"""`study network`: each scenario's network under each protocol, beside some variants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from export.data.dataset import Run
from export.progress import tracked
from export.studies.findings import StudyReport
from export.studies.network.analysis import Analysis, Prediction, predict, scores
from export.studies.network.graph import (
    AGE,
    BUILT_IN,
    SEVERITY,
    Graph,
    aged,
    load_graph,
    sensors_of,
    without,
)
from export.studies.network.levels import Cut
from export.studies.network.model import Columns, DiscreteNetwork, TooLarge
from export.studies.runs import HELD_OUT, PAPER, StudyData, ages, owners, resolve, tape_rows
from monitor.errors import InputError
from monitor.plant import Plant, load_plant

PAPER_SCENARIOS = ("LOCA", "SLBIC")
TEST_SHARE = 0.2
FEWEST_ROWS = 10


@dataclass(frozen=True)
class NetworkSettings:
    graph: Path | None = None
    levels: int = 10
    cut: Cut = "even"
    with_age: bool = False  # rearrange the graph's sensors under severity and age
    from_s: float = 0  # the ages of the event that are used
    until_s: float | None = None
    seed: int = 0


def study(source: StudyData, scenarios: Sequence[str], settings: NetworkSettings) -> StudyReport:
    findings = StudyReport("network", "Severity by Bayesian network", settings)
    internals = source.internals()
    graphs = {
        scenario: _graph(source.plant, internals, scenario, settings)
        for scenario in source.scenarios(scenarios, PAPER_SCENARIOS)
    }
    plant, runs = source.load(
        graphs, [n for n in internals if any(n in g for g in graphs.values())]
    )
    for scenario, graph in graphs.items():
        sized = [run for run in runs if run.scenario == scenario and run.size is not None]
        if len({run.size for run in sized}) > 1:
            for protocol in source.protocols:
                _case(source, plant, sized, graph, protocol, settings, findings)
        elif scenarios:
            raise InputError(f"{source.data}: expected runs of {scenario!r} in several sizes")
    if not findings.headlines:
        raise InputError(f"{source.data}: expected a scenario with runs in several sizes")
    return findings


def _graph(
    plant: Plant, internals: Sequence[str], scenario: str, settings: NetworkSettings
) -> Graph:
    """The user's; the paper's, on the paper's plant; or else the forecast instruments by age."""
    known = [SEVERITY, AGE, *plant.tags, *internals]
    if settings.graph:
        graph = load_graph(settings.graph)
        names = {node: resolve([node], known, f"node of {settings.graph}")[0] for node in graph}
        if len(set(names.values())) < len(names):
            raise InputError(f"{settings.graph}: expected each node spelt in one way")
        return {names[node]: tuple(names[each] for each in graph[node]) for node in graph}
    if scenario in PAPER_SCENARIOS and plant.tags == load_plant().tags:
        graph = load_graph(BUILT_IN / f"{scenario}.toml")
        return without(graph, graph.keys() - known)
    return aged(plant.forecast.tags)


def _case(
    source: StudyData,
    plant: Plant,
    runs: list[Run],
    graph: Graph,
    protocol: str,
    settings: NetworkSettings,
    findings: StudyReport,
) -> None:
    scenario, held_out = runs[0].scenario, protocol == HELD_OUT
    if held_out:
        plant, runs = source.plant, source.delivered(runs)
    training, test = _split(plant, runs, protocol, settings)
    unread = [n for n in graph if n not in training or np.isnan(training[n]).all()]
    if not sensors_of(graph := without(graph, unread)):
        raise InputError(
            f"expected a sensor in the graph of {scenario!r} that the {protocol} protocol reads; "
            f"it does not read {unread}"
        )
    title = f"{scenario}, {'whole runs held out' if held_out else 'protocol of the paper'}"
    findings.case(f"{scenario}-{protocol}", title)
    findings.add(
        source.describe(runs)
        if held_out
        else f"{len(runs)} runs as recorded, with their rows split at random.",
        *([f"Left out of the graph, as not read here: {', '.join(unread)}."] if unread else []),
    )
    shapes = {"as given": graph, "with age": aged(sensors_of(graph))}
    shape = "with age" if settings.with_age else "as given"
    network = DiscreteNetwork(shapes[shape], training, settings.levels, settings.cut)
    rows = list(_variants(shapes, training, test, settings.levels, title))
    bundle = _bundle_scores(source, runs, settings) if held_out else None
    findings.part(
        "Graphs and levels compared",
        "With age, severity and the time since the onset are the parents of every sensor, so that "
        "graph is told the onset. Unseen is the belief that rests on states never trained on.",
    )
    findings.table("variants", rows + ([{"graph": "the bundle"} | bundle] if bundle else []))
    units = {AGE: "s"} | {each.tag: each.unit for each in plant.instruments}
    Analysis(network, training, test, units, findings).report()
    result = scores(test[SEVERITY], predict(network, test))
    findings.headlines.append(
        f"{title}. R² is {result['R²']:.3f} and the MSE {result['MSE']:.4g}, with "
        f"{settings.levels} {settings.cut} levels."
        + (f" The bundle has {bundle['R²']:.3f} and {bundle['MSE']:.4g}." if bundle else "")
    )


def _split(
    plant: Plant, runs: Sequence[Run], protocol: str, settings: NetworkSettings
) -> tuple[Columns, Columns]:
    readings, owner = np.concatenate([run.values for run in runs])[tape_rows(runs)], owners(runs)
    columns = dict(zip(plant.tags, readings.T, strict=True)) | {
        SEVERITY: np.array([run.size for run in runs], float)[owner],
        AGE: ages(runs, plant.period_s),
    }
    tested = np.array([run.part == "test" for run in runs])[owner]
    if protocol == PAPER:
        tested = np.random.default_rng(settings.seed).random(len(owner)) < TEST_SHARE
    used = _in_time(columns[AGE], settings)
    training, test = used & ~tested, used & tested
    if training.sum() < FEWEST_ROWS or not test.any():
        raise InputError(
            f"expected at least {FEWEST_ROWS} training rows and a test row of {runs[0].scenario!r} "
            f"within the chosen ages, got {training.sum()} and {test.sum()}"
        )
    return {n: x[training] for n, x in columns.items()}, {n: x[test] for n, x in columns.items()}


def _in_time(age_s: np.ndarray, settings: NetworkSettings) -> np.ndarray:
    until_s = np.inf if settings.until_s is None else settings.until_s
    return (settings.from_s <= age_s) & (age_s <= until_s)


def _variants(
    shapes: dict[str, Graph], training: Columns, test: Columns, levels: int, title: str
) -> Iterator[dict[str, Any]]:
    """The paper tried from half its number of levels to twice that."""
    cuts: tuple[Cut, ...] = ("even", "quantile")
    counts = sorted({max(2, levels // 2), levels, levels * 2})
    names = list(shapes)[shapes["as given"] == shapes["with age"] :]
    for shape, cut, count in tracked(list(product(names, cuts, counts)), title):
        row = {"graph": shape, "cut": cut, "levels": count}
        try:
            network = DiscreteNetwork(shapes[shape], training, count, cut)
            yield row | scores(test[SEVERITY], predict(network, test))
        except TooLarge:
            yield row


def _bundle_scores(
    source: StudyData, runs: Sequence[Run], settings: NetworkSettings
) -> dict | None:
    """On the same rows. Where the bundle gives no size, it is taken to have said 0."""
    tested = [run for run in runs if run.part == "test"]
    if not (assessments := source.assessed(tested)):
        return None
    used = _in_time(ages(tested, source.plant.period_s), settings)
    said = [assessments[row].severity for row in tape_rows(tested)[used]]
    sizes = np.array([(s.mean, s.low, s.high, np.nan) if s else (0, 0, 0, np.nan) for s in said])
    actual = np.array([run.size for run in tested], float)[owners(tested)[used]]
    return scores(actual, Prediction(*sizes.T))
