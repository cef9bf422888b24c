"""Figures for scenario tagging and severity."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from export.evaluation.trials import Trial
from monitor.messages import NORMAL, UNKNOWN

SETTLING_TICKS = 6  # tags are scored from this many snapshots after the onset
SIZING_TICKS = 30
STABLE_TICKS = 6
RESAMPLES = 1000
BINS = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.99])


class Bin(Struct):
    """Answers of about one probability, and how often they came true."""

    stated: float
    observed: float
    count: int


class RunScores(Struct):
    """One run under one condition."""

    run: str
    scenario: str
    size: float | None
    false_alarm_rate: float  # the share of its normal snapshots that are not tagged normal
    detection_rate: float | None  # the same of the others
    seconds_to_detection: float | None
    accuracy: float
    wrong_alert: bool
    size_error: float | None


class Rate(Struct):
    """A mean over runs, and its 95% interval from resampling them."""

    mean: float
    low: float
    high: float


class Scores(Struct):
    """Means over runs, in which every scenario weighs the same; for sizes, every run."""

    runs: int
    accuracy: float
    unknown: float
    runs_right: float  # the share in which at least nine tags of ten are right
    wrong_alerts: float  # the share of runs with an alert that names another scenario
    seconds_to_diagnosis: float | None  # in nine runs of ten; null if it is never reached
    size_error: float | None  # points. No estimate counts as size 0
    size_coverage: float | None
    size_width: float | None  # the 90% interval's median width


def mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return float(np.mean(listed)) if listed else None


def by_scenario(trials: list[Trial]) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.run.scenario].append(trial)
    return groups


def share_tagged(trial: Trial, label: str) -> float:
    return float(np.mean([each.scenario.label == label for each in trial.after(SETTLING_TICKS)]))


def scores(trials: list[Trial], period_s: float) -> Scores:
    groups = by_scenario(trials).items()
    sized = [_sizing(t) for t in trials if t.run.size and len(t.after(SIZING_TICKS))]
    delay = np.quantile([_ticks_to_diagnosis(trial) for trial in trials], 0.9, method="higher")
    return Scores(
        len(trials),
        float(np.mean([np.mean([share_tagged(t, name) for t in own]) for name, own in groups])),
        float(np.mean([np.mean([share_tagged(t, UNKNOWN) for t in own]) for _, own in groups])),
        float(np.mean([share_tagged(trial, trial.run.scenario) >= 0.9 for trial in trials])),
        float(np.mean([_alerted_wrongly(trial) for trial in trials])),
        float(delay * period_s) if np.isfinite(delay) else None,
        mean(error for error, _, _ in sized),
        mean(covered for _, covered, _ in sized),
        float(np.median([width for _, _, width in sized])) if sized else None,
    )


def run_scores(trial: Trial, period_s: float) -> RunScores:
    run = trial.run
    flagged = np.array([each.scenario.label != NORMAL for each in trial.assessments])
    before, after = np.split(flagged, [len(flagged) if run.healthy else max(trial.onset + 1, 0)])
    return RunScores(
        run.name,
        run.scenario,
        run.size,
        mean(before) or 0.0,
        mean(after),
        float((after.argmax() + 1) * period_s) if after.any() else None,
        share_tagged(trial, run.scenario),
        _alerted_wrongly(trial),
        _sizing(trial)[0] if run.size and trial.after(SIZING_TICKS) else None,
    )


def rates(runs: list[RunScores]) -> dict[str, Rate]:
    rng, found = np.random.default_rng(0), {}
    for name in ("false_alarm_rate", "detection_rate", "accuracy"):
        if values := [value for run in runs if (value := getattr(run, name)) is not None]:
            means = rng.choice(values, (RESAMPLES, len(values))).mean(axis=1)
            found[name] = Rate(float(np.mean(values)), *np.quantile(means, [0.025, 0.975]).tolist())
    return found


def confusion(trials: list[Trial]) -> dict[str, dict[str, float]]:
    """For each true scenario, the share of its snapshots that got each tag."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        counts[NORMAL].update(each.scenario.label for each in trial.assessments[: trial.onset + 1])
        counts[trial.run.scenario].update(a.scenario.label for a in trial.after(SETTLING_TICKS))
    return {name: {tag: n / own.total() for tag, n in own.items()} for name, own in counts.items()}


def calibration(trials: list[Trial]) -> list[Bin]:
    """Every ranked hypothesis from the onset on, against whether it was the true one."""
    return reliability(
        (hypothesis.probability, hypothesis.label == trial.run.scenario)
        for trial in trials
        for assessment in trial.after(1)
        for hypothesis in assessment.scenario.ranked
    )


def reliability(answers: Iterable[tuple[float, bool]]) -> list[Bin]:
    stated, true = np.array(list(answers), float).reshape(-1, 2).T
    bins = np.digitize(stated, BINS)
    members = (bins == each for each in np.unique(bins))
    return [Bin(float(stated[m].mean()), float(true[m].mean()), int(m.sum())) for m in members]


def _ticks_to_diagnosis(trial: Trial) -> float:
    right = [each.scenario.label == trial.run.scenario for each in trial.after(1)]
    stable = np.convolve(right, np.ones(STABLE_TICKS), "valid") == STABLE_TICKS
    return int(stable.argmax()) + 1 if stable.any() else np.inf


def _alerted_wrongly(trial: Trial) -> bool:
    alerts = (alert for each in trial.assessments for alert in each.alerts)
    return any(
        a.kind == "scenario" and a.subject not in (trial.run.scenario, UNKNOWN) for a in alerts
    )


def _sizing(trial: Trial) -> tuple[float, bool, float]:
    size, estimate = trial.run.size or 0, trial.after(SIZING_TICKS)[0].severity
    if estimate is None:
        return size, False, 0.0
    return (
        abs(estimate.mean - size),
        estimate.low <= size <= estimate.high,
        estimate.high - estimate.low,
    )
