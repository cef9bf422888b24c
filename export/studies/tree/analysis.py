"""One set of labelled rows through the paper's steps, from the sweep to the rules."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from export.studies.findings import StudyReport
from export.studies.tree import figures, selection
from export.studies.tree.reading import TreeRules
from export.studies.tree.samples import LabelledRows
from export.studies.tree.selection import METRICS, SIDES, TEST, Candidate, Problem
from monitor.reports.page import Facts, Table


@dataclass(frozen=True)
class TreeSettings:
    max_leaf: int = 30
    max_trees: int = 96
    finalists: int = 3  # of each kind
    folds: int = 30  # random splits that choose among the finalists
    repeats: int = 50  # fresh random splits that measure the chosen tree
    levels: int = 4
    max_rows: int = 10_000
    seed: int = 0


def analyse(samples: LabelledRows, settings: TreeSettings, findings: StudyReport) -> str:
    """Returns the result in a sentence."""
    problem, seed = Problem.of(samples), settings.seed
    every = np.arange(len(samples.labels))
    pool = problem.thinned(
        every if samples.test is None else every[~samples.test], settings.max_rows, seed
    )
    if len(pool) < len(every):
        findings.add(f"{len(pool):,} of the {len(every):,} rows choose and train the models.")
    chosen, summary = _choose(problem, pool, settings, findings)
    if samples.test is None:
        train, test = problem.splits(every, 1, seed + 3)[0]
        split = problem.thinned(train, settings.max_rows, seed), test
    else:
        split = pool, every[samples.test]
    reading = TreeRules(samples, problem, split, chosen.leaf, seed)
    reading.report_classes(findings)
    reading.report_paths(findings, settings.levels)
    return f"{summary}, and {reading.right[split[TEST]].mean():.3f} on the final test rows."


def _choose(
    problem: Problem, pool: np.ndarray, settings: TreeSettings, findings: StudyReport
) -> tuple[Candidate, str]:
    candidates, seed = selection.grid(settings.max_leaf, settings.max_trees), settings.seed
    sweep = selection.sweep(problem, candidates, pool, seed)
    _report_sweep(sweep, findings)
    finalists = selection.finalists(sweep, settings.finalists)
    results = selection.repeated(problem, finalists, pool, settings.folds, seed + 1)
    chosen = selection.best({each: results[each] for each in finalists if not each.trees})
    winner = selection.best(results)
    findings.part(
        f"The finalists over {settings.folds} random splits",
        f"The best is the {_name(winner)}."
        + f" Only a tree can be read as rules, so the {_name(chosen)} goes on."
        * (winner != chosen),
    )
    if (verdict := selection.verdict(sweep[chosen])) != "kept":
        findings.add(f"No tree passed both filters. This one is {verdict}: doubt its rules.")
    rows = [_columns(each) | row for each in results for row in _spread(results[each])]
    findings.table("finalists", rows, show=False)
    findings.add(_finalists_table(results))
    fresh = selection.repeated(problem, [chosen], pool, settings.repeats, seed + 2)[chosen]
    findings.part(f"The {_name(chosen)} over {settings.repeats} fresh splits")
    findings.table("splits", _spread(fresh))
    accuracy = fresh[:, TEST, METRICS.index("accuracy")]
    return chosen, (
        f"The {_name(chosen)}{f' ({verdict})' * (verdict != 'kept')} has a test accuracy of "
        f"{_plus_minus(accuracy)} over {settings.repeats} random splits"
    )


def _report_sweep(sweep: dict[Candidate, np.ndarray], findings: StudyReport) -> None:
    verdicts = [selection.verdict(each) for each in sweep.values()]
    counts = {name: verdicts.count(name) for name in ("overfit", "underfit", "kept")}
    findings.part(
        "The sweep",
        f"A model overfits if its training and test precision differ by over {selection.MAX_GAP}, "
        f"and underfits if its test precision is under {selection.MIN_PRECISION}.",
        Facts({"models": len(sweep)} | counts),
        figures.sweep(sweep),
    )
    names = [f"{side} {metric}" for side in SIDES for metric in METRICS]
    rows = (
        _columns(each) | dict(zip(names, sweep[each].ravel(), strict=True)) | {"verdict": verdict}
        for each, verdict in zip(sweep, verdicts, strict=True)
    )
    findings.table("sweep", rows, show=False)


def _finalists_table(results: dict[Candidate, np.ndarray]) -> Table:
    columns = ["model", *(f"test {metric}" for metric in METRICS)]
    rows = [[_name(each), *map(_plus_minus, results[each][:, TEST].T)] for each in results]
    return Table(columns, rows)


def _plus_minus(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {values.std(ddof=1):.3f}"


def _name(candidate: Candidate) -> str:
    kind = f"forest of {candidate.trees}" if candidate.trees else "tree"
    return f"{kind} with leaf size {candidate.leaf}"


def _columns(candidate: Candidate) -> dict[str, object]:
    return {"model": candidate.kind, "leaf size": candidate.leaf, "trees": candidate.trees or None}


def _spread(scores: np.ndarray) -> Iterator[dict[str, object]]:
    for side, metric in np.ndindex(scores.shape[1:]):
        mean, deviation = scores[:, side, metric].mean(), scores[:, side, metric].std(ddof=1)
        yield {
            "rows": SIDES[side],
            "metric": METRICS[metric],
            "mean": mean,
            "deviation": deviation,
            "relative error": deviation / mean if mean else None,
        }
