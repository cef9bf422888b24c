"""The plots that more than one study draws."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from monitor.reports.page import BLUE, PAPER, SERIES

SEQUENTIAL = [[0, PAPER], [1, BLUE]]
DIVERGING = [[0, BLUE], [0.5, PAPER], [1, SERIES[1]]]


def figure(title: str, x: str, y: str, traces: Iterable[Any], height: int = 420) -> go.Figure:
    layout = {"title": title, "xaxis_title": x, "yaxis_title": y, "height": height}
    return go.Figure(list(traces)).update_layout(**layout)


def heat_map(
    title: str, cells: np.ndarray, columns: Sequence[str], rows: Sequence[str], **style: Any
) -> go.Figure:
    trace = go.Heatmap(z=cells, x=list(columns), y=list(rows), **style)
    drawn = figure(title, "", "", [trace], height=max(380, 170 + 15 * len(rows)))
    drawn.update_xaxes(type="category", dtick=1, showgrid=False)
    return drawn.update_yaxes(type="category", dtick=1, showgrid=False, autorange="reversed")


def bars(title: str, unit: str, names: Sequence[str], series: Mapping[str, Any]) -> go.Figure:
    traces = [go.Bar(x=x, y=list(names), name=name, orientation="h") for name, x in series.items()]
    drawn = figure(title, unit, "", traces, height=130 + (12 + 8 * len(series)) * len(names))
    return drawn.update_yaxes(type="category", dtick=1, autorange="reversed")


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
