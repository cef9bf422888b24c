"""Choosing a forecaster's inputs: by screening before training, and by SHAP after it."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
import polars as pl
from plotly.subplots import make_subplots
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from export.studies import plots
from export.studies.findings import StudyReport
from export.studies.forecast.networks import Changes, NextReading
from export.studies.forecast.windows import Windows, some_of
from export.training.fitting import DEVICE
from export.training.screening import pearson, permutation_scores, spearman
from export.training.shapley import importance, ranking, shap_values
from monitor.reports.page import BLUE, SERIES

SAMPLE = 4000  # windows for the screening
EXPLAINED, BACKGROUND = 200, 500  # windows for SHAP
SWARMS, DEPENDENCES = 12, 4
LOW_TO_HIGH = [[0, BLUE], [1, SERIES[1]]]


def screen(
    windows: Windows, chosen: Sequence[str], count: int, seed: int, findings: StudyReport
) -> Windows:
    """The target, the expert's choice, and then the best by correlation and permutation score."""
    sample = windows.tape[some_of(windows.training, SAMPLE, seed)]
    matrices = {"Pearson": pearson(sample), "Spearman": spearman(sample)}
    related = np.nan_to_num(np.fmax(*(abs(each[0]) for each in matrices.values())))
    damage = _permutation_scores(windows, seed)
    order = np.argsort(-(rankdata(related) + rankdata(damage)), kind="stable")
    wanted = dict.fromkeys([windows.names[0], *(name for name in chosen if name in windows.names)])
    names = list(wanted | {windows.names[at]: None for at in order})[: max(count, len(wanted))]
    at = [windows.names.index(name) for name in names]
    findings.part(
        "Screening",
        f"{len(names)} of the {len(windows.names)} features that move are kept. The permutation "
        "score is the rise in a quick forest's squared error when one feature is shuffled.",
    )
    for name, matrix in matrices.items():
        style = {"colorscale": plots.DIVERGING, "zmin": -1, "zmax": 1}
        findings.add(plots.heat_map(name, matrix[np.ix_(at, at)], names, names, **style))
        findings.matrix(name.lower(), "feature", windows.names, matrix.tolist())
    ranked = sorted(at, key=lambda each: -damage[each])
    labels = [windows.names[each] for each in ranked]
    findings.add(plots.bars("Permutation scores", "rise in MSE", labels, {"": damage[ranked]}))
    table = {"feature": windows.names, **{name: each[0] for name, each in matrices.items()}}
    table |= {"permutation": damage, "kept": np.isin(windows.names, names)}
    findings.table("screening", pl.DataFrame(table)[order], show=False)
    return windows.only(names)


def _permutation_scores(windows: Windows, seed: int) -> np.ndarray:
    """From each feature's last reading and last change to the target's next change."""

    def examples(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = some_of(rows, SAMPLE, seed)
        inputs = np.stack([windows.tape[rows - 1], windows.changes(rows - 1)], axis=1)
        return inputs, windows.changes(rows)[:, 0]

    inputs, changes = examples(windows.training)
    scale = changes.std() or 1.0  # scikit-learn takes a tiny variance for none
    forest = ExtraTreesRegressor(30, min_samples_leaf=3, max_features=0.3, random_state=seed)
    forest.fit(inputs.reshape(len(inputs), -1), changes / scale)
    inputs, changes = examples(windows.validation)

    def error(shuffled: np.ndarray) -> float:
        said = scale * forest.predict(shuffled.reshape(len(shuffled), -1))
        return float(np.mean((said - changes) ** 2))

    return permutation_scores(error, inputs, seed)


def strongest(forecaster: NextReading, count: int, seed: int, findings: StudyReport) -> Windows:
    """The target and the features with the most SHAP, `count` in all. No test row has a say."""
    windows, module = forecaster.windows, forecaster.module
    rows = some_of(windows.training, EXPLAINED, seed)
    background = windows.inputs(some_of(windows.training, BACKGROUND, seed + 1))
    values = shap_values(module.cpu(), windows.inputs(rows), background, seed=seed)
    module.to(DEVICE)
    values, order = values * windows.span[0], ranking(values).tolist()
    kept = windows.only([windows.names[at] for at in order if at][: count - 1])
    last = windows.low + windows.span * windows.tape[rows - 1]
    names, weights = [windows.names[at] for at in order], importance(values)[order]
    unit = plots.with_unit("SHAP value", windows.units[0])
    subject = "change in " * isinstance(module, Changes) + windows.names[0]
    findings.part(
        "SHAP",
        f"Each feature's share of the GRU's forecast {subject}, summed over the window. "
        f"GRUS is that network trained afresh on {', '.join(kept.names)}.",
        plots.bars("Mean absolute SHAP value", unit, names, {"": weights}),
        _beeswarm(values[:, order[:SWARMS]], last[:, order[:SWARMS]], names[:SWARMS], unit),
        _dependence(values, last, order[:DEPENDENCES], windows, unit),
    )
    table = {"feature": names, "mean absolute SHAP": weights, "kept": np.isin(names, kept.names)}
    findings.table("shap-ranking", pl.DataFrame(table), show=False)
    every = {
        "window": np.arange(len(rows)).repeat(len(names)),
        "feature": windows.names * len(rows),
        "last reading": last.ravel(),
        "SHAP": values.ravel(),
    }
    findings.table("shap", pl.DataFrame(every), show=False)
    return kept


def _beeswarm(values: np.ndarray, last: np.ndarray, names: Sequence[str], unit: str) -> go.Figure:
    """Points that share a narrow bin stack up on both sides of their feature's line."""
    bins = np.rint(values / (np.ptp(values) or 1) * 150).astype(int)
    stacks = rankdata(bins, "ordinal", axis=0) - rankdata(bins, "min", axis=0)
    offsets = np.ceil(stacks / 2) * (-1.0) ** stacks
    heights = np.arange(len(names)) + 0.4 * offsets / np.maximum(abs(offsets).max(axis=0), 8)
    bar = {"title": "last reading", "tickvals": [0, 1], "ticktext": ["low", "high"]}
    marker = {"color": (rankdata(last, axis=0) / len(last)).ravel(), "size": 4, "colorbar": bar}
    marker |= {"colorscale": LOW_TO_HIGH, "cmin": 0, "cmax": 1}
    trace = go.Scatter(x=values.ravel(), y=heights.ravel(), mode="markers", marker=marker)
    drawn = plots.figure("SHAP values, a dot a window", unit, "", [trace], 140 + 36 * len(names))
    return drawn.update_yaxes(
        tickvals=list(range(len(names))), ticktext=list(names), autorange="reversed"
    )


def _dependence(
    values: np.ndarray, last: np.ndarray, features: Sequence[int], windows: Windows, unit: str
) -> go.Figure:
    drawn = make_subplots(1, len(features), shared_yaxes=True, horizontal_spacing=0.03)
    for column, at in enumerate(features, 1):
        marker = {"size": 4, "color": BLUE}
        drawn.add_scatter(
            x=last[:, at], y=values[:, at], mode="markers", marker=marker, row=1, col=column
        )
        title = plots.with_unit(windows.names[at], windows.units[at])
        drawn.update_xaxes(title=title, row=1, col=column)
    title = "Dependence of the SHAP value on the last reading"
    return drawn.update_layout(title=title, yaxis_title=unit, showlegend=False, height=360)
