"""The network study's plots."""

from collections import defaultdict

import numpy as np
import plotly.graph_objects as go

from export.studies.network.graph import SEVERITY, Graph
from export.studies.plots import figure
from monitor.reports.page import BLUE, INK, MUTED, PAPER, SERIES

MAX_POINTS = 4000


def graph(parents: Graph) -> go.Figure:
    """Each node one column to the right of its furthest parent, and near its parents' height."""
    depths: dict[str, int] = {}
    columns = defaultdict(list)
    for node in parents:
        depths[node] = max((depths[each] + 1 for each in parents[node]), default=0)
        columns[depths[node]].append(node)
    heights: dict[str, float] = {}
    for depth, nodes in sorted(columns.items()):
        nodes.sort(key=lambda node: np.mean([heights[each] for each in parents[node]] or [0]))
        stagger = 0.2 * (depth % 3 - 1)  # so that an edge does not run through the nodes between
        heights |= {node: (at + 0.5 + stagger) / len(nodes) for at, node in enumerate(nodes)}
    drawn = figure("", "", "", [], height=max(380, 44 * max(map(len, columns.values()))))
    arrow = {"symbol": "arrow", "angleref": "previous", "size": [0, 12], "standoff": 24}
    for node in parents:
        for parent in parents[node]:
            x, y = [depths[parent], depths[node]], [heights[parent], heights[node]]
            drawn.add_scatter(x=x, y=y, marker=arrow, line={"color": MUTED, "width": 1})
        fill, ink = (BLUE, PAPER) if node == SEVERITY else (PAPER, INK)
        box = {"bgcolor": fill, "font_color": ink, "bordercolor": BLUE, "borderpad": 3}
        drawn.add_annotation(x=depths[node], y=heights[node], text=node, showarrow=False, **box)
    drawn.update_layout(showlegend=False, hovermode=False, margin_t=16, margin_b=16)
    return drawn.update_xaxes(visible=False).update_yaxes(visible=False, range=[0, 1])


def against_actual(actual: np.ndarray, predicted: np.ndarray, unseen: np.ndarray) -> go.Figure:
    shown = np.arange(len(actual)) % -(-len(actual) // MAX_POINTS) == 0
    kinds = {"from seen states": unseen < 0.5, "from unseen states": unseen >= 0.5}
    traces = [
        go.Scatter(
            x=actual[rows & shown],
            y=predicted[rows & shown],
            name=name,
            mode="markers",
            marker={"size": 5, "opacity": 0.4, "color": colour, "symbol": symbol},
        )
        for (name, rows), colour, symbol in zip(
            kinds.items(), SERIES, ("circle", "x"), strict=False
        )
    ]
    ends = [actual.min(), actual.max()]
    line = {"color": MUTED, "dash": "dash", "width": 1}
    exact = go.Scatter(x=ends, y=ends, name="exact", mode="lines", line=line)
    return figure("Test rows", "actual size", "predicted size", [*traces, exact], height=480)
