"""What the chosen tree says: its scores by class, and its paths as rules."""

from typing import Any

import numpy as np

from export.studies.findings import StudyReport
from export.studies.tree import figures
from export.studies.tree.paths import Bounds, Node, top
from export.studies.tree.samples import LabelledRows
from export.studies.tree.selection import SIDES, TEST, TRAIN, Problem, Split, per_class

RELIABLE = 0.9
FEWEST_TEST_ROWS = 10  # fewer cannot show an accuracy of nine in ten


class TreeRules:
    def __init__(
        self, samples: LabelledRows, problem: Problem, split: Split, leaf: int, seed: int
    ) -> None:
        self.samples, self.problem, self.split = samples, problem, split
        self.model = problem.tree(leaf, split[TRAIN], seed)
        self.said = self.model.predict(problem.ranks)
        self.right = self.said == problem.codes
        self._ever_lost = np.isnan(samples.values).any(axis=0)

    def report_classes(self, findings: StudyReport) -> None:
        classes = self.problem.classes
        matrices = [self.problem.confusion(rows, self.said[rows]) for rows in self.split]
        table: list[dict[str, object]] = [{"class": name} for name in classes]
        for side, counts in zip(SIDES, matrices, strict=True):
            for row, total, scores in zip(table, counts.sum(1), per_class(counts).T, strict=True):
                row[f"{side} rows"] = int(total)
                for metric, value in zip(("precision", "recall", "f1"), scores, strict=True):
                    row[f"{side} {metric}"] = value if total else None
        findings.part("Scores by class")
        findings.table("classes", table)
        for side, counts in zip(SIDES, matrices, strict=True):
            findings.add(figures.confusion(f"Confusion on the {side} rows", counts, classes))
            findings.matrix(f"confusion-{side}", "true", classes, counts.tolist())

    def report_paths(self, findings: StudyReport, levels: int) -> None:
        root = top(self.model, self.problem, levels)
        paths = {f"P{number}": end for number, end in enumerate(root.ends(), 1)}
        names = {id(end): f"{name}: " for name, end in paths.items()}
        table = [{"path": name} | self._judge(end) for name, end in paths.items()]
        findings.part(
            "Paths",
            figures.tree(root, lambda node: self._caption(node, names.get(id(node), ""))),
            "A path's accuracy is the share of its rows that the whole tree names rightly. "
            f"A path is reliable if that is over {RELIABLE:.0%} on both training and test rows, "
            f"and at least {FEWEST_TEST_ROWS} test rows take it.",
        )
        findings.table("paths", table)
        reliable = [row for row in table if row["reliable"]]
        findings.part(
            "The reliable paths as rules",
            "Each rule comes with the classes of the test rows that meet it. In the plots, the "
            "box is the rule's bounds on the two axes, and dots mark rows that meet all of it."
            if reliable
            else "No path is reliable.",
        )
        rules = [self._rule(row["path"], paths[row["path"]]) for row in reliable]
        if rules:
            findings.table("rules", rules)
        shown = self.split[TEST] if self.samples.groups is not None else np.arange(len(self.said))
        for rule in rules:
            title = f"{rule['path']}: {rule['then']}"
            findings.add(figures.shaded(title, paths[rule["path"]], self.samples, shown))

    def _rows(self, node: Node, side: int) -> np.ndarray:
        return self.split[side][node.holds(self.samples.values)[self.split[side]]]

    def _judge(self, path: Node) -> dict[str, Any]:
        sides = [self.right[self._rows(path, side)] for side in (TRAIN, TEST)]
        accuracies = [each.mean() if len(each) else np.nan for each in sides]
        return {
            "conditions": self._conditions(path),
            **{f"{side} rows": len(each) for side, each in zip(SIDES, sides, strict=True)},
            **{f"{side} accuracy": each for side, each in zip(SIDES, accuracies, strict=True)},
            "weighted accuracy": np.concatenate(sides).mean(),
            "reliable": bool(len(sides[TEST]) >= FEWEST_TEST_ROWS and min(accuracies) > RELIABLE),
        }

    def _rule(self, name: str, path: Node) -> dict[str, Any]:
        met = set(self.samples.labels[path.holds(self.samples.values)])
        return {
            "path": name,
            "if": self._conditions(path),
            "then": self._mix(self._rows(path, TEST), most=4),
            "never seen here": ", ".join(each for each in self.problem.classes if each not in met),
        }

    def _caption(self, node: Node, prefix: str) -> tuple[str, str]:
        rows = self._rows(node, TRAIN)
        question = self._text(*node.step) if node.step else "all training rows"
        return question, f"{prefix}{len(rows):,} rows, {self._mix(rows, most=1)}"

    def _mix(self, rows: np.ndarray, most: int) -> str:
        shares = np.bincount(self.problem.codes[rows]) / len(rows)
        ranked = [code for code in np.argsort(-shares, kind="stable")[:most] if shares[code]]
        return ", ".join(f"{self.problem.classes[code]} {shares[code]:.1%}" for code in ranked)

    def _conditions(self, path: Node) -> str:
        return " and ".join(self._text(*each) for each in path.bounds.items()) or "always"

    def _text(self, feature: int, bounds: Bounds) -> str:
        name, unit = self.samples.features[feature], self.samples.units[feature]
        return bounds.text(name, unit, self._ever_lost[feature])
