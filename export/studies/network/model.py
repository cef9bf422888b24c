"""The network: fitted by pgmpy, and queried for thousands of rows at once."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import opt_einsum
import pandas as pd
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteMLE
from pgmpy.readwrite import BIFWriter

from export.studies.network.graph import SEVERITY, Graph, with_ancestors
from export.studies.network.levels import BEYOND, LOST, Cut, Levels
from monitor.errors import InputError

MAX_CELLS = 5_000_000  # of one table, fitted or met on the way to an answer
ROWS = "\0rows"  # the axis of a batch; no node has this name

Columns = Mapping[str, np.ndarray]  # readings by node
Factor = tuple[np.ndarray, list[str]]  # a table, and the name of each axis


class TooLarge(InputError):
    def __init__(self, what: str, cells: int) -> None:
        super().__init__(
            f"{what} needs a table of {cells:,} cells, and the limit is {MAX_CELLS:,}; "
            "use fewer levels or fewer parents"
        )


class Answer(NamedTuple):
    probabilities: np.ndarray  # rows x levels of severity
    unseen: np.ndarray  # the share of each answer that rests on states that training never saw


class DiscreteNetwork:
    def __init__(self, graph: Graph, training: Columns, count: int, cut: Cut) -> None:
        self.graph = graph
        self.levels = {
            node: Levels.fit(training[node], count, "even" if node == SEVERITY else cut)
            for node in graph
        }
        for node in graph:
            if (cells := math.prod(self._shape(node))) > MAX_CELLS:
                raise TooLarge(f"{node!r} with its {len(graph[node])} parents", cells)
        codes = self.codes(training)
        self.names = _plain_names(graph)
        self.model = self._fit(codes)
        self._tables = {node: self._table(node) for node in graph}
        self._seen = {node: self._tables[node] * self._was_seen(node, codes) for node in graph}
        self.sizes = self._sizes(training[SEVERITY], codes[SEVERITY])

    def codes(self, columns: Columns) -> dict[str, np.ndarray]:
        return {node: levels(columns[node]) for node, levels in self.levels.items()}

    def infer(self, columns: Columns, lost: Collection[str] = ()) -> Answer:
        """Severity given each row. Lost readings are summed out.

        Maximum likelihood says nothing about a parent state that it never saw. Whatever belief
        passes through one is spread evenly over the levels. So is all of it where a row is
        impossible, or where a reading that matters lies beyond the training range.
        """
        codes = self.codes(columns)
        for node in (SEVERITY, *lost):
            codes[node] = np.full(len(codes[node]), LOST)
        absent = np.column_stack([codes[node] == LOST for node in self.graph])
        firsts, pattern = np.unique(
            np.packbits(absent, axis=1), axis=0, return_index=True, return_inverse=True
        )[1:]
        belief = np.zeros((len(absent), len(self.sizes)))
        for number, first in enumerate(firsts):
            rows = np.flatnonzero(pattern == number)
            known = [node for node, gone in zip(self.graph, absent[first], strict=True) if not gone]
            belief[rows] = self._belief({node: codes[node][rows] for node in known}, len(rows))
        unseen = np.clip(1 - belief.sum(axis=1), 0, 1)
        return Answer(belief + unseen[:, None] / len(self.sizes), unseen)

    def diagnose(self, node: str) -> np.ndarray:
        """Levels of severity x levels of `node`: its distribution given each severity.

        Only states that training saw count. A severity that none of them leads to gives NaN.
        """
        nodes = with_ancestors(self.graph, [node, SEVERITY])
        factors = [(self._seen[each], self._family(each)) for each in self.graph if each in nodes]
        joint = _contract(factors, [SEVERITY, node])
        with np.errstate(invalid="ignore"):
            return joint / joint.sum(axis=1, keepdims=True)

    def bif(self) -> str:
        return str(BIFWriter(self.model))

    def _belief(self, evidence: dict[str, np.ndarray], count: int) -> np.ndarray:
        """The posterior's part that rests on seen states, for rows that lack the same nodes."""
        nodes = self._relevant(evidence)
        named = {each for node in nodes for each in self._family(node)}
        evidence = {node: codes for node, codes in evidence.items() if node in named}
        usable = np.flatnonzero(
            ~np.any([np.zeros(count), *(c == BEYOND for c in evidence.values())], axis=0)
        )
        hidden = math.prod(len(self.levels[node]) for node in named - evidence.keys())
        batch = max(1, MAX_CELLS // min(hidden, MAX_CELLS) // len(nodes))
        belief = np.zeros((count, len(self.sizes)))
        for start in range(0, len(usable), batch):
            rows = usable[start : start + batch]
            given = {node: codes[rows] for node, codes in evidence.items()}
            ones = np.ones(len(rows)), [ROWS]
            seen, every = (
                _contract([ones, *(self._at(tables, n, given) for n in nodes)], [ROWS, SEVERITY])
                for tables in (self._seen, self._tables)
            )
            belief[rows] = seen / np.maximum(every.sum(axis=1, keepdims=True), 1e-300)
        return belief

    def _relevant(self, known: Collection[str]) -> list[str]:
        """The nodes whose tables bear on severity: those that reach it through unknown nodes."""
        candidates = with_ancestors(self.graph, [*known, SEVERITY])
        hidden: set[str] = set()
        reached = {SEVERITY}
        while reached != hidden:
            hidden = reached
            nodes = [n for n in self.graph if n in candidates and hidden & set(self._family(n))]
            reached = {each for node in nodes for each in self._family(node) if each not in known}
        return nodes

    def _at(self, tables: Columns, node: str, given: Columns) -> Factor:
        """A node's table with the known axes fixed, row by row."""
        family = self._family(node)
        known = [at for at, each in enumerate(family) if each in given]
        table = np.moveaxis(tables[node], known, range(len(known)))
        axes = [ROWS] * bool(known) + [each for each in family if each not in given]
        return table[tuple(given[family[at]] for at in known)], axes

    def _family(self, node: str) -> list[str]:
        return [*self.graph[node], node]

    def _shape(self, node: str) -> list[int]:
        return [len(self.levels[each]) for each in self._family(node)]

    def _fit(self, codes: Columns) -> DiscreteBayesianNetwork:
        names = self.names
        model = DiscreteBayesianNetwork()
        model.add_nodes_from(names.values())
        model.add_edges_from([(names[p], names[n]) for n in self.graph for p in self.graph[n]])
        states = {names[n]: [f"L{k}" for k in range(len(self.levels[n]))] for n in self.graph}
        frame = {names[n]: pd.Categorical.from_codes(codes[n], states[names[n]]) for n in codes}
        return model.fit(pd.DataFrame(frame), DiscreteMLE(state_names=states))

    def _table(self, node: str) -> np.ndarray:
        cpd = self.model.get_cpds(self.names[node])
        return cpd.values.transpose(
            [cpd.variables.index(self.names[n]) for n in self._family(node)]
        )

    def _was_seen(self, node: str, codes: Columns) -> np.ndarray:
        family = np.array([codes[each] for each in self._family(node)])
        seen = np.zeros(self._shape(node), bool)
        seen[tuple(family[:, (family >= 0).all(axis=0)])] = True
        return np.asarray(seen.any(axis=-1, keepdims=True))

    def _sizes(self, sizes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """What each level of severity stands for: its rows' mean, or else its middle."""
        edges = self.levels[SEVERITY].edges
        middles = enumerate((edges[:-1] + edges[1:]) / 2)
        return np.array([sizes[codes == k].mean() if k in codes else x for k, x in middles])


def _contract(factors: Sequence[Factor], keep: Sequence[str]) -> np.ndarray:
    """The product of the factors, summed over every axis but those to keep."""
    operands = [part for factor in factors for part in factor]
    path, plan = opt_einsum.contract_path(*operands, keep, optimize="greedy")
    if plan.largest_intermediate > MAX_CELLS:
        raise TooLarge("inference in this graph", int(plan.largest_intermediate))
    return opt_einsum.contract(*operands, keep, optimize=path)


def _plain_names(graph: Graph) -> dict[str, str]:
    """BIF allows only letters, digits and underscores."""
    names: dict[str, str] = {}
    for node in graph:
        name = re.sub(r"\W|^(?=\d)", "_", node, flags=re.ASCII)
        while name in names.values():
            name += "_"
        names[node] = name
    return names
