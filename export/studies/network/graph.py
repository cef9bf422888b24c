"""A network's shape: for each node, its parents."""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal

import msgspec

from monitor.errors import InputError
from monitor.tables import read_toml

SEVERITY = "severity"
AGE = "age"  # the seconds since the onset
MAX_NODES = 100
BUILT_IN = Path(__file__).parent / "graphs"

Graph = dict[str, tuple[str, ...]]  # every node is a key, and comes after its parents


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal[1]
    parents: dict[str, tuple[str, ...]]


def load_graph(path: Path) -> Graph:
    parents = read_toml(path, _File).parents
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError(f"{path}: expected no cycle, got {' -> '.join(error.args[1])}") from error
    if len(order) > MAX_NODES:
        raise InputError(f"{path}: expected at most {MAX_NODES} nodes, got {len(order)}")
    if not parents.get(SEVERITY) and not any(SEVERITY in each for each in parents.values()):
        raise InputError(f"{path}: expected a node {SEVERITY!r} with a parent or a child")
    return {node: tuple(dict.fromkeys(parents.get(node, ()))) for node in order}


def aged(sensors: Iterable[str]) -> Graph:
    """Severity and the event's age as the causes of every reading."""
    return {SEVERITY: (), AGE: (SEVERITY,)} | dict.fromkeys(sensors, (SEVERITY, AGE))


def sensors_of(graph: Graph) -> list[str]:
    return [node for node in graph if node not in (SEVERITY, AGE)]


def without(graph: Graph, nodes: Collection[str]) -> Graph:
    kept = {node: parents for node, parents in graph.items() if node not in nodes}
    return {node: tuple(each for each in kept[node] if each in kept) for node in kept}


def with_ancestors(graph: Graph, nodes: Iterable[str]) -> set[str]:
    found = set(nodes)
    for node in reversed(graph):
        if node in found:
            found.update(graph[node])
    return found
