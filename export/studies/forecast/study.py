"""`study forecast`: each target under each protocol, by each model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from export.data.dataset import Run
from export.studies import plots
from export.studies.findings import StudyReport
from export.studies.forecast import arimax, features
from export.studies.forecast.networks import BUDGET, Recipe, train
from export.studies.forecast.windows import Windows, cut
from export.studies.runs import HELD_OUT, PAPER, StudyData, resolve, typical
from monitor.errors import InputError
from monitor.messages import NORMAL
from monitor.plant import Plant
from monitor.reports.page import INK

PAPER_TARGETS = {"LOCA": "P", "SLBIC": "WRCA"}
MODELS = ("persistence", "ARIMAX", "LSTM", "GRU", "GRUS", "bundle")


@dataclass(frozen=True)
class ForecastSettings:
    recipe: Recipe = BUDGET
    models: Sequence[str] = MODELS
    chosen: Sequence[str] = ()  # features that screening must keep
    screened: int = 25
    kept: int = 12  # of those, by SHAP
    seed: int = 0


def study(
    source: StudyData, scenarios: Sequence[str], targets: Sequence[str], settings: ForecastSettings
) -> StudyReport:
    findings = StudyReport("forecast", "One-step forecasts by GRUS", settings)
    pairs = _pairs(source, scenarios, targets)
    internals = source.internals() if PAPER in source.protocols else []
    chosen = resolve(settings.chosen, [*source.plant.tags, *internals], "feature")
    settings = replace(settings, chosen=chosen, models=resolve(settings.models, MODELS, "model"))
    plant, runs = source.load(dict(pairs), internals)
    cases = [  # all are cut first, so that a fault in the last shows before the first is trained
        _Case(source, plant, runs, scenario, target, protocol, settings)
        for scenario, target in pairs
        for protocol in source.protocols
    ]
    for case in cases:
        case.report(findings)
    return findings


def _pairs(
    source: StudyData, scenarios: Sequence[str], targets: Sequence[str]
) -> list[tuple[str, str]]:
    """Without targets: the paper's, or else the first instrument that the profile forecasts."""
    plant = source.plant
    names = source.scenarios(scenarios, list(PAPER_TARGETS))
    if not (names := [name for name in names if scenarios or name != NORMAL]):
        raise InputError(f"{source.data}: expected runs of a transient, or --scenario {NORMAL}")
    usual = {name: tag for name, tag in PAPER_TARGETS.items() if tag in plant.tags}
    tags = resolve(targets, plant.tags, "target")
    return [
        (name, tag) for name in names for tag in tags or [usual.get(name, plant.forecast.tags[0])]
    ]


class _Case:
    def __init__(
        self,
        source: StudyData,
        plant: Plant,
        runs: Sequence[Run],
        scenario: str,
        target: str,
        protocol: str,
        settings: ForecastSettings,
    ) -> None:
        self.source, self.settings, self.held_out = source, settings, protocol == HELD_OUT
        self.name, self.target = f"{scenario}-{target}-{protocol}", target
        if self.held_out:
            plant = source.plant
            self.runs = source.delivered([run for run in runs if run.scenario == scenario])
            self.title = f"{target} in {scenario}, whole runs held out"
            self.about = source.describe(self.runs)
        else:
            self.runs = [typical(runs, scenario)]
            self.title = f"{target} in {scenario}, protocol of the paper"
            self.about = f"All of {self.runs[0].name} as recorded, its windows split at random."
        length = settings.recipe.window
        self.windows = cut(plant, self.runs, target, length, self.held_out, settings.seed)

    def report(self, findings: StudyReport) -> None:
        windows = self.windows
        findings.case(self.name, self.title)
        findings.add(
            f"{self.about} {len(windows.training):,} windows train, {len(windows.validation):,} "
            f"validate and {len(windows.test):,} test."
        )
        forecasts = self._forecasts(findings)
        rows = [{"model": name} | errors(windows, each) for name, each in forecasts.items()]
        findings.part(
            "The models compared",
            f"{self.source.plant.period_s:g} s ahead. MSE and MAE are on a 0 to 1 scale, which "
            f"spans {windows.span[0]:.4g} {windows.units[0]}. MAPE is on the readings themselves.",
        )
        findings.table("errors", rows)
        self._show(forecasts, findings)
        listed = ", ".join(f"{row['model']} {row['MSE']:.2e}" for row in rows)
        findings.headlines.append(f"{self.title}. MSE: {listed}.")

    def _forecasts(self, findings: StudyReport) -> dict[str, np.ndarray]:
        """Persistence is always there, as the yardstick."""
        settings, windows, test = self.settings, self.windows, self.windows.test
        wanted, recipe, seed = set(settings.models), settings.recipe, settings.seed
        forecasts = {"persistence": windows.truth(test - 1)}
        if wanted - {"persistence", "bundle"}:
            windows = features.screen(windows, settings.chosen, settings.screened, seed, findings)
        if "ARIMAX" in wanted:
            forecasts["ARIMAX"] = arimax.forecast(windows)
        if "LSTM" in wanted:
            forecasts["LSTM"] = train(windows, "LSTM", recipe, f"{self.name} LSTM", seed)(test)
        if wanted & {"GRU", "GRUS"}:
            first = train(windows, "GRU", recipe, f"{self.name} GRU", seed)
            forecasts["GRU"] = first(test)
            windows = features.strongest(first, settings.kept, seed, findings)
        if "GRUS" in wanted:
            forecasts["GRUS"] = train(windows, "GRU", recipe, f"{self.name} GRUS", seed)(test)
        if "bundle" in wanted and self.held_out:
            forecasts |= self._bundle_forecast()
        return forecasts

    def _bundle_forecast(self) -> dict[str, np.ndarray]:
        """Nothing, unless the bundle forecasts the target one period ahead."""
        plant, windows = self.source.plant, self.windows
        if self.target not in plant.forecast.tags or plant.forecast.horizons_s[0] != plant.period_s:
            return {}
        tested = [at for at, run in enumerate(self.runs) if run.part == "test"]
        if not (assessments := self.source.assessed([self.runs[at] for at in tested])):
            return {}
        said = np.full(len(windows.tape), np.nan)
        medians = (each.forecast.median.get(self.target, [np.nan]) for each in assessments)
        said[np.isin(windows.owner, tested)] = [each[0] for each in medians]
        return {"bundle": (said[windows.test - 1] - windows.low[0]) / windows.span[0]}

    def _show(self, forecasts: dict[str, np.ndarray], findings: StudyReport) -> None:
        windows, owner = self.windows, self.windows.owner[self.windows.test]
        table = pl.DataFrame(
            {
                "run": [self.runs[at].name for at in owner],
                "time": (windows.test - np.searchsorted(windows.owner, owner))
                * self.source.plant.period_s,
                "actual": windows.unscaled(windows.truth(windows.test)),
            }
            | {name: windows.unscaled(each) for name, each in forecasts.items()}
        )
        findings.table("forecasts", table, show=False)
        name = table["run"][len(table) // 2]
        run, y = table.filter(run=name), plots.with_unit(self.target, windows.units[0])
        style = {"x": run["time"].to_numpy(), "mode": "lines", "line_width": 1}
        said = [go.Scatter(y=run[each].to_numpy(), name=each, **style) for each in forecasts]
        actual = go.Scatter(y=run["actual"].to_numpy(), name="actual", line_color=INK, **style)
        wrong = [go.Scatter(y=each.y - actual.y, name=each.name, **style) for each in said]
        findings.add(
            plots.figure(f"Test rows of {name}", "time (s)", y, [*said, actual]),
            plots.figure("Forecast less actual", "time (s)", y, wrong),
        )


def errors(windows: Windows, forecast: np.ndarray) -> dict[str, Any]:
    """A reading of exactly zero has no percentage error, and is left out of MAPE."""
    truth = windows.truth(windows.test)
    wrong, readings = abs(forecast - truth), abs(windows.unscaled(truth))
    counted = readings > 1e-12 * windows.span[0]
    shares = wrong[counted] * windows.span[0] / readings[counted]
    return {
        "MSE": np.mean(wrong**2),
        "MAE": wrong.mean(),
        "MAPE (%)": 100 * shares.mean() if len(shares) else np.nan,
        "MAE in plant units": wrong.mean() * windows.span[0],
    }
