"""One network through the paper's steps: prediction, lost sensors, sensitivity and diagnosis."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import mutual_info_score, r2_score

from export.studies import plots
from export.studies.findings import Row, StudyReport
from export.studies.network import figures
from export.studies.network.graph import SEVERITY, sensors_of
from export.studies.network.model import Columns, DiscreteNetwork
from export.training.screening import pearson, spearman
from monitor.reports.page import Facts

TAIL = 0.05
LIKELY_CAUSES = 3


class Prediction(NamedTuple):
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    unseen: np.ndarray


def predict(network: DiscreteNetwork, rows: Columns, lost: Collection[str] = ()) -> Prediction:
    """The expected size, and the whole levels that hold 90% of the belief."""
    probabilities, unseen = network.infer(rows, lost)
    below, edges = probabilities.cumsum(axis=1), network.levels[SEVERITY].edges
    first, last = (below > TAIL).argmax(axis=1), (below >= 1 - TAIL).argmax(axis=1)
    return Prediction(probabilities @ network.sizes, edges[first].clip(0), edges[last + 1], unseen)


def scores(actual: np.ndarray, prediction: Prediction) -> dict[str, float]:
    errors = prediction.mean - actual
    return {
        "R²": r2_score(actual, prediction.mean) if np.ptp(actual) else np.nan,
        "MSE": np.mean(errors**2),
        "MAE": np.mean(abs(errors)),
        "90% interval holds": np.mean((prediction.low <= actual) & (actual <= prediction.high)),
        "unseen": np.mean(prediction.unseen).round(6),
    }


@dataclass(frozen=True)
class Analysis:
    network: DiscreteNetwork
    training: Columns
    test: Columns
    units: dict[str, str]
    findings: StudyReport

    def report(self) -> None:
        self._graph()
        self._predictions()
        self._lost_sensors()
        self._sensitivity()
        self._diagnosis()

    def _graph(self) -> None:
        network = self.network
        self.findings.part("The network", figures.graph(network.graph))
        self.findings.text("network.bif", network.bif())
        levels = (
            {"node": node, "name in BIF": network.names[node], "level": f"L{level}"}
            | self._span(node, level)
            for node in network.graph
            for level in range(len(network.levels[node]))
        )
        self.findings.table("levels", levels, show=False)

    def _predictions(self) -> None:
        actual, prediction = self.test[SEVERITY], predict(self.network, self.test)
        self.findings.part(
            "Predicted against actual",
            Facts(scores(actual, prediction)),
            figures.against_actual(actual, prediction.mean, prediction.unseen),
        )
        columns = {"actual": actual} | prediction._asdict()
        self.findings.table("predictions", pl.DataFrame(columns), show=False)

    def _lost_sensors(self) -> None:
        sensors, actual = sensors_of(self.network.graph), self.test[SEVERITY]
        rows = [scores(actual, predict(self.network, self.test, [each])) for each in sensors]
        self.findings.part(
            "Each sensor lost in turn",
            "A lost sensor is summed out. One that is neither a parent of severity, its child, "
            "nor a child's parent cannot change the answer while those are read.",
            plots.bars("R² without each sensor", "R²", sensors, {"R²": [r["R²"] for r in rows]}),
        )
        self.findings.table("lost", ({"lost": s} | r for s, r in zip(sensors, rows, strict=True)))

    def _sensitivity(self) -> None:
        codes = self.network.codes(self.training)
        rows = [self._dependence(node, codes) for node in self.network.graph if node != SEVERITY]
        rows.sort(key=lambda row: -row["mutual information (bits)"])
        nodes = [row["node"] for row in rows]
        information = {"bits": [row["mutual information (bits)"] for row in rows]}
        correlations = {name: [row[name] for row in rows] for name in ("Pearson", "Spearman")}
        self.findings.part(
            "What tells most about severity",
            plots.bars("Mutual information with severity", "bits", nodes, information),
            plots.bars("Correlation with severity", "coefficient", nodes, correlations),
        )
        self.findings.table("sensitivity", rows, show=False)

    def _dependence(self, node: str, codes: Columns) -> dict[str, Any]:
        read = codes[node] >= 0
        pair = np.column_stack([self.training[node], self.training[SEVERITY]])[read]
        nats = mutual_info_score(codes[node][read], codes[SEVERITY][read])
        return {
            "node": node,
            "mutual information (bits)": nats / np.log(2),
            "Pearson": pearson(pair)[0, 1],
            "Spearman": spearman(pair)[0, 1],
        }

    def _diagnosis(self) -> None:
        rows = pl.DataFrame(list(self._posteriors()), infer_schema_length=None).drop_nans()
        likely = (
            rows.with_columns(rise=pl.col("probability") - pl.col("over all levels"))
            .sort("rise", descending=True, maintain_order=True)
            .unique(["severity level", "node"], keep="first", maintain_order=True)
            .group_by("severity level")
            .head(LIKELY_CAUSES)
            .sort("severity level", maintain_order=True)
            .select(rows.columns)
        )
        self.findings.part(
            "From a severity back to its likely causes",
            "For each level of severity, the states that it makes most likely, against their "
            "probability over all levels. The last column counts the training rows, as a check "
            "on what the graph's assumptions do to the answer.",
        )
        self.findings.table("causes", likely)
        self.findings.table("diagnosis", rows, show=False)

    def _posteriors(self) -> Iterator[Row]:
        codes = self.network.codes(self.training)
        for node in (each for each in self.network.graph if each != SEVERITY):
            posterior = self.network.diagnose(node)
            usual = np.nanmean(posterior, axis=0)
            for severity, level in np.ndindex(posterior.shape):
                seen = codes[node][codes[SEVERITY] == severity] == level
                low, high, _ = self._span(SEVERITY, severity).values()
                yield {
                    "severity level": severity,
                    "size": f"{max(low, 0):.3g} to {high:.3g}",
                    "node": node,
                    **self._span(node, level),
                    "probability": posterior[severity, level],
                    "over all levels": usual[level],
                    "share of rows": seen.mean() if len(seen) else np.nan,
                }

    def _span(self, node: str, level: int) -> dict[str, Any]:
        low, high = self.network.levels[node].edges[level : level + 2]
        return {"above": low, "up to": high, "unit": self.units.get(node, "")}
