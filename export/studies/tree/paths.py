"""The top of a tree as paths: chains of thresholds, in the features' own units."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from export.studies.tree.selection import Problem


class Bounds(NamedTuple):
    """What a path asks of one feature: low < value < high. No row lies on a bound."""

    low: float = -np.inf
    high: float = np.inf
    lost: bool = True  # a lost reading passes

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self.lost, (self.low < values) & (values < self.high))

    def text(self, name: str, unit: str, ever_lost: bool) -> str:
        if self.low == np.inf:
            return f"{name} is lost"
        sides = [(">", self.low), ("<", self.high)]
        parts = [f"{name} {sign} {x:.16g} {unit}".strip() for sign, x in sides if np.isfinite(x)]
        text = " and ".join(parts) or f"{name} is not lost"
        return f"({text}, or lost)" if self.lost and ever_lost else text


@dataclass
class Node:
    depth: int = 0
    bounds: dict[int, Bounds] = field(default_factory=dict)  # by feature, in the order first asked
    step: tuple[int, Bounds] | None = None  # the last question's feature, and the answer
    children: list["Node"] = field(default_factory=list)

    def holds(self, values: np.ndarray) -> np.ndarray:
        passes = [bounds.holds(values[:, feature]) for feature, bounds in self.bounds.items()]
        return np.all([np.ones(len(values), bool), *passes], axis=0)

    def ends(self) -> Iterator["Node"]:
        """The paths below this node. Each row takes exactly one."""
        for child in self.children:
            yield from child.ends()
        if not self.children:
            yield self

    def child(self, feature: int, answer: Bounds) -> "Node":
        low, high, lost = self.bounds.get(feature, Bounds())
        both = Bounds(max(low, answer.low), min(high, answer.high), lost and answer.lost)
        self.children.append(Node(self.depth + 1, self.bounds | {feature: both}, (feature, answer)))
        return self.children[-1]


def top(model: DecisionTreeClassifier, problem: Problem, levels: int) -> Node:
    tree = model.tree_

    def grow(node: Node, at: int) -> Node:
        if node.depth < levels and tree.children_left[at] >= 0:
            feature, lost_left = int(tree.feature[at]), bool(tree.missing_go_to_left[at])
            cut = _threshold(problem.distinct[feature], tree.threshold[at])
            grow(node.child(feature, Bounds(high=cut, lost=lost_left)), tree.children_left[at])
            grow(node.child(feature, Bounds(low=cut, lost=not lost_left)), tree.children_right[at])
        return node

    return grow(Node(), 0)


def _threshold(distinct: np.ndarray, rank: float) -> float:
    """Infinite where the tree parts the lost readings from all others."""
    return roundest_between(*distinct[int(rank) : int(rank) + 2]) if rank < np.inf else np.inf


def roundest_between(low: float, high: float) -> float:
    """Their middle, in the fewest digits that keep it in the middle half of the gap."""
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    for digits in range(1, 17):
        if abs((rounded := float(f"{middle:.{digits}g}")) - middle) < slack:
            return rounded
    return middle
