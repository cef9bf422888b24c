"""The three papers' models at their published sizes, called one snapshot at a time."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from pgmpy.inference import VariableElimination
from sklearn.tree import DecisionTreeClassifier

from benchmarks.fleet import CALM_ROUNDS, SHORTEST, Library
from export.studies.network.graph import BUILT_IN, SEVERITY, Graph, load_graph, sensors_of
from export.studies.network.model import DiscreteNetwork
from monitor.bundle import onnx_function
from monitor.models.windows import WINDOW
from monitor.plant import Plant
from producers.simulation.faults import with_noise

LEVELS = 10


@dataclass
class Papers:
    plant: Plant
    gru: bytes
    tree: DecisionTreeClassifier
    network: DiscreteNetwork
    windows: dict[str, deque[np.ndarray]] = field(default_factory=dict)

    @cached_property
    def _forecaster(self) -> Any:
        return onnx_function(self.gru)

    @cached_property
    def _inference(self) -> VariableElimination:
        return VariableElimination(self.network.model)

    def assess(self, unit: str, values: dict[str, Any]) -> dict[str, Any]:
        row = np.array([values[tag] for tag in self.plant.tags])
        return {
            "forecast": self.forecast(unit, row),
            "scenario": self.scenario(row),
            "severity": self.severity(values),
        }

    def forecast(self, unit: str, row: np.ndarray) -> float:
        low, high = self.plant.bounds
        scaled = ((row - low) / (high - low)).astype(np.float32)
        window = self.windows.setdefault(unit, deque([scaled] * WINDOW, WINDOW))
        window.append(scaled)
        return self._forecaster(np.array([window]))[0].item()

    def scenario(self, row: np.ndarray) -> str:
        return str(self.tree.predict(row[None])[0])

    def severity(self, values: dict[str, Any]) -> list[float]:
        """Severity's parents screen off the other nodes, and naming those only slows the query."""
        evidence = {
            tag: f"L{np.searchsorted(self.network.levels[tag].edges[1:-1], values[tag])}"
            for tag in self.network.graph[SEVERITY]
        }
        answer = self._inference.query([SEVERITY], evidence, show_progress=False)
        return np.nan_to_num(answer.values, nan=1 / LEVELS).tolist()


def fit(library: Library) -> Papers:
    plant, rng = library.plant, np.random.default_rng(0)
    runs = [run.values[CALM_ROUNDS:SHORTEST] for run in library.accidents.values()]
    rows = np.vstack([with_noise(plant, run, rng) for run in runs])
    entries = [entry for entry in library.accidents for _ in range(SHORTEST - CALM_ROUNDS)]
    tree = DecisionTreeClassifier(random_state=0).fit(rows, [each.scenario for each in entries])
    columns = dict(zip(plant.tags, rows.T, strict=True))
    columns[SEVERITY] = np.array([each.size or 0 for each in entries], float)
    return Papers(plant, _gru(plant), tree, DiscreteNetwork(_graph(plant), columns, LEVELS, "even"))


def _gru(plant: Plant) -> bytes:
    """Untrained, since its cost does not depend on its weights. Running it needs no torch."""
    from export.studies.recurrent import Recurrent
    from export.training.fitting import to_onnx

    return to_onnx(Recurrent(len(plant.tags)), (WINDOW, len(plant.tags)), ["next"])


def _graph(plant: Plant) -> Graph:
    """The paper's graph. Spare instruments stand in for its simulator internals."""
    graph = load_graph(BUILT_IN / "LOCA.toml")
    internals = [node for node in sensors_of(graph) if node not in plant.tags]
    names = dict(zip(internals, (tag for tag in plant.tags if tag not in graph), strict=False))
    return {names.get(n, n): tuple(names.get(p, p) for p in graph[n]) for n in graph}
