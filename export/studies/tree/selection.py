"""The sweep over trees and forests, its two filters, and the choice by repeated random splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupShuffleSplit
from sklearn.tree import DecisionTreeClassifier

from export.progress import tracked
from export.studies.tree.samples import LabelledRows
from monitor.errors import InputError

METRICS = ("precision", "accuracy", "recall", "f1")
SIDES = ("training", "test")
TRAIN, TEST = 0, 1
TEST_SHARE = 0.2
MAX_GAP = 0.05  # between training and test precision; beyond it a model overfits
MIN_PRECISION = 0.8  # on the test rows; below it a model underfits
CLASS_FLOOR = 30  # rows that each class keeps when a large table is thinned

Split = tuple[np.ndarray, np.ndarray]  # the training rows and the test rows


class Candidate(NamedTuple):
    leaf: int  # the fewest rows in a leaf
    trees: int = 0  # of a forest; 0 is a plain tree

    @property
    def kind(self) -> str:
        return "forest" if self.trees else "tree"


@dataclass(frozen=True)
class Problem:
    """The rows as scikit-learn wants them.

    Features are replaced by their ranks. A tree is the same on either, but ranks survive
    scikit-learn's float32, which would merge timestamps or the low end of a radiation reading.
    """

    ranks: np.ndarray
    distinct: list[np.ndarray]  # each feature's value at each rank
    classes: list[str]
    codes: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, samples: LabelledRows) -> "Problem":
        ranks = np.empty(samples.values.shape, np.float32)
        distinct = []
        for at, column in enumerate(samples.values.T):
            values, places = np.unique(column, return_inverse=True)
            ranks[:, at] = np.where(np.isnan(column), np.nan, places)
            distinct.append(values[~np.isnan(values)])
        classes, codes = np.unique(samples.labels, return_inverse=True)
        groups = np.arange(len(codes)) if samples.groups is None else samples.groups
        return cls(ranks, distinct, classes.tolist(), codes, groups)

    def thinned(self, rows: np.ndarray, most: int, seed: int) -> np.ndarray:
        """About `most` of the rows, at random, without losing a rare class."""
        order = np.random.default_rng(seed).permutation(rows)
        floors = [order[self.codes[order] == code][:CLASS_FLOOR] for code in np.unique(self.codes)]
        return np.unique(np.concatenate([order[:most], *floors]))

    def splits(self, rows: np.ndarray, count: int, seed: int) -> list[Split]:
        if (groups := len(np.unique(self.groups[rows]))) < 2:
            raise InputError(f"expected at least 2 runs or groups to split, got {groups}")
        splitter = GroupShuffleSplit(count, test_size=TEST_SHARE, random_state=seed)
        return [(rows[a], rows[b]) for a, b in splitter.split(rows, groups=self.groups[rows])]

    def tree(self, leaf: int, rows: np.ndarray, seed: int) -> DecisionTreeClassifier:
        model = DecisionTreeClassifier(min_samples_leaf=leaf, random_state=seed)
        return model.fit(self.ranks[rows], self.codes[rows])

    def confusion(self, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """True classes by predicted classes."""
        size = len(self.classes)
        return np.bincount(self.codes[rows] * size + predicted, minlength=size**2).reshape(size, -1)


def per_class(confusion: np.ndarray) -> np.ndarray:
    """Precision, recall and F1, by class. A share of nothing is 0."""
    right, said, true = np.diag(confusion), confusion.sum(axis=0), confusion.sum(axis=1)
    return np.array([right, right, 2 * right]) / np.maximum([said, true, said + true], 1)


def metrics(confusion: np.ndarray) -> np.ndarray:
    """METRICS, with each class weighted by its rows. Weighted so, recall is accuracy."""
    precision, recall, f1 = per_class(confusion) @ confusion.sum(axis=1) / confusion.sum()
    return np.array([precision, recall, recall, f1])


def grid(max_leaf: int, max_trees: int) -> list[Candidate]:
    sizes = [0, *range(1, max_trees + 1, 5)]
    return [Candidate(leaf, trees) for leaf in range(1, max_leaf + 1) for trees in sizes]


def score(
    problem: Problem, candidates: Sequence[Candidate], split: Split, seed: int
) -> dict[Candidate, np.ndarray]:
    """For each candidate, (TRAIN, TEST) x METRICS."""
    rows, trained = np.concatenate(split), len(split[TRAIN])
    scores = {}
    for _, alike in groupby(sorted(candidates), key=lambda each: each.leaf):
        for candidate, said in _predictions(problem, list(alike), split[TRAIN], rows, seed):
            sides = zip(split, np.split(said, [trained]), strict=True)
            scores[candidate] = np.array([metrics(problem.confusion(*side)) for side in sides])
    return scores


def _predictions(
    problem: Problem, alike: list[Candidate], train: np.ndarray, rows: np.ndarray, seed: int
) -> Iterator[tuple[Candidate, np.ndarray]]:
    """A forest's first n trees are the forest of n with that seed, so only the largest is grown."""
    leaf, inputs = alike[0].leaf, problem.ranks[rows]
    if not alike[0].trees:
        yield alike[0], problem.tree(leaf, train, seed).predict(inputs)
    if alike[-1].trees:
        forest = RandomForestClassifier(alike[-1].trees, min_samples_leaf=leaf, random_state=seed)
        forest.fit(problem.ranks[train], problem.codes[train])
        votes = np.zeros((len(rows), len(forest.classes_)))
        for count, tree in enumerate(forest.estimators_, 1):
            votes += tree.predict_proba(inputs, check_input=False)
            if Candidate(leaf, count) in alike:
                yield Candidate(leaf, count), forest.classes_[votes.argmax(axis=1)]


def sweep(
    problem: Problem, candidates: Sequence[Candidate], rows: np.ndarray, seed: int
) -> dict[Candidate, np.ndarray]:
    """Every candidate's score on one split."""
    split = problem.splits(rows, 1, seed)[0]
    scores: dict[Candidate, np.ndarray] = {}
    for leaf in tracked(sorted({each.leaf for each in candidates}), "Sweep"):
        scores |= score(problem, [each for each in candidates if each.leaf == leaf], split, seed)
    return scores


def verdict(scores: np.ndarray) -> str:
    train, test = scores[:, METRICS.index("precision")]
    if abs(train - test) > MAX_GAP:
        return "overfit"
    return "underfit" if test < MIN_PRECISION else "kept"


def finalists(sweep: dict[Candidate, np.ndarray], most: int) -> list[Candidate]:
    """The best trees and the best forests among those kept.

    If no tree is kept, the best that did not overfit stand in: there must be one to read.
    """
    ranked = sorted(sweep, key=lambda each: (-sweep[each][TEST, 0], each.trees, -each.leaf))
    forests = [each for each in ranked if each.trees and verdict(sweep[each]) == "kept"]
    for wanted in ("kept", "underfit", "overfit"):
        if trees := [each for each in ranked if not each.trees and verdict(sweep[each]) == wanted]:
            break
    return trees[:most] + forests[:most]


def repeated(
    problem: Problem, candidates: Sequence[Candidate], rows: np.ndarray, count: int, seed: int
) -> dict[Candidate, np.ndarray]:
    """For each candidate, splits x (TRAIN, TEST) x METRICS. Each split has a seed of its own."""
    splits = enumerate(tracked(problem.splits(rows, count, seed), "Random splits"), seed)
    rounds = [score(problem, candidates, split, own) for own, split in splits]
    return {each: np.array([scores[each] for scores in rounds]) for each in candidates}


def best(results: dict[Candidate, np.ndarray]) -> Candidate:
    """The highest mean of the test metrics less its deviation; the simplest, among equals."""

    def merit(candidate: Candidate) -> tuple[float, int, int]:
        tested = results[candidate][:, TEST].mean(axis=1)
        return tested.mean() - tested.std(), -candidate.trees, candidate.leaf

    return max(results, key=merit)
