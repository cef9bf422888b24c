"""The tree study's plots."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from export.studies.plots import SEQUENTIAL, figure, heat_map, with_unit
from export.studies.tree.paths import Bounds, Node
from export.studies.tree.samples import LabelledRows
from export.studies.tree.selection import MIN_PRECISION, TEST, TRAIN, Candidate
from monitor.reports.page import BAND, BLUE, GRID, MUTED, SERIES

COLOURS = (*SERIES, *qualitative.Dark2)
MAX_TRACES = 16
MAX_POINTS = 400  # of one trace

Axis = tuple[np.ndarray, Bounds, str]  # each row's value, the path's bounds, and a title


def sweep(scores: dict[Candidate, np.ndarray]) -> go.Figure:
    traces = []
    for trees, colour in zip(sorted({0, max(c.trees for c in scores)}), SERIES, strict=False):
        alike = [each for each in scores if each.trees == trees]
        for side, name, dash in ((TRAIN, "training", "dot"), (TEST, "test", "solid")):
            traces.append(
                go.Scatter(
                    x=[each.leaf for each in alike],
                    y=[scores[each][side, 0] for each in alike],
                    name=f"{f'forest of {trees}' if trees else 'tree'}, {name}",
                    line={"color": colour, "dash": dash},
                )
            )
    drawn = figure("Precision against leaf size", "fewest rows in a leaf", "precision", traces)
    return drawn.add_hline(MIN_PRECISION, line={"color": MUTED, "width": 1, "dash": "dash"})


def confusion(title: str, counts: np.ndarray, classes: Sequence[str]) -> go.Figure:
    """Shaded by the share of the true class, so that a rare class shows."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    style = {"text": counts.tolist(), "texttemplate": "%{text}", "showscale": False, "zmin": 0}
    drawn = heat_map(title, shares, classes, classes, colorscale=SEQUENTIAL, zmax=1, **style)
    return drawn.update_layout(
        xaxis_title="predicted", yaxis_title="true", height=220 + 24 * len(classes)
    )


def tree(root: Node, caption: Callable[[Node], Sequence[str]]) -> go.Figure:
    """From left to right, so that sixteen ends have room for their text."""
    ends = list(root.ends())
    drawn = figure("The top of the tree", "", "", [], height=110 + 52 * len(ends))
    rows = iter(range(len(ends)))

    def place(node: Node) -> float:
        below = [place(child) for child in node.children]
        x, y = node.depth, float(np.mean(below)) if below else next(rows)
        for other in below:
            path = {"x": [x + 0.92, x + 0.92, x + 1], "y": [y, other, other]}
            drawn.add_scatter(**path, mode="lines", line={"color": MUTED, "width": 1})
        line = {"color": GRID if below else BLUE, "width": 2}
        drawn.add_scatter(x=[x, x + 0.92], y=[y, y], mode="lines", line=line)
        for text, anchor in zip(caption(node), ("bottom", "top"), strict=True):
            drawn.add_annotation(x=x, y=y, text=text, yanchor=anchor)
        return y

    place(root)
    drawn.update_annotations(xanchor="left", showarrow=False, font_size=12)
    drawn.update_layout(showlegend=False, hovermode=False, margin_l=16)
    drawn.update_xaxes(visible=False, range=[-0.02, max(end.depth for end in ends) + 1.05])
    return drawn.update_yaxes(visible=False, range=[len(ends) - 0.4, -0.6])


def shaded(title: str, path: Node, samples: LabelledRows, rows: np.ndarray) -> go.Figure:
    """The trajectories, the path's bounds on two axes, and a dot on each row that takes it."""
    (x, across, x_title), (y, down, y_title) = _axes(path, samples)
    classes = np.unique(samples.labels).tolist()
    traces, named = [], set()
    for trace in _trajectories(samples, rows):
        label = samples.labels[trace[0]]
        on_path = path.holds(samples.values[trace])
        timed = samples.times is not None and len(np.unique(x[trace])) == len(trace)
        traces.append(
            go.Scatter(
                x=x[trace],
                y=y[trace],
                mode="lines+markers" if timed else "markers",
                marker={"size": np.where(on_path, 6, 0 if timed else 3), "line_width": 0},
                line={"color": COLOURS[classes.index(label) % len(COLOURS)], "width": 1},
                name=label,
                legendgroup=label,
                showlegend=label not in named,
            )
        )
        named.add(label)
    (x0, x1), (y0, y1) = (
        np.clip(bounds[:2], np.nanmin(values[rows]), np.nanmax(values[rows]))
        for bounds, values in ((across, x), (down, y))
    )
    drawn = figure(title, x_title, y_title, traces, height=400)
    box = {"fillcolor": BAND, "line": {"color": BLUE, "width": 1, "dash": "dot"}, "layer": "below"}
    return drawn.add_shape(type="rect", x0=x0, x1=x1, y0=y0, y1=y1, **box)


def _axes(path: Node, samples: LabelledRows) -> tuple[Axis, Axis]:
    """Time against the feature that the path asked last; without time, its last two features."""

    def axis(at: int) -> Axis:
        title = with_unit(samples.features[at], samples.units[at])
        return samples.values[:, at], path.bounds.get(at, Bounds()), title

    order = list(dict.fromkeys([*reversed(path.bounds), *range(len(samples.features))]))
    if samples.times is None:
        row_numbers = np.arange(len(samples.labels)), Bounds(), "row"
        return axis(order[1]) if order[1:] else row_numbers, axis(order[0])
    clocks = [at for at in order if np.array_equal(axis(at)[0], samples.times, equal_nan=True)]
    across = axis(clocks[0]) if clocks else (samples.times, Bounds(), "time since the onset (s)")
    return across, axis(next((at for at in order if at not in clocks), order[0]))


def _trajectories(samples: LabelledRows, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of a few runs of each class, in the order of time."""
    classes = np.unique(samples.labels[rows])
    for label in classes:
        own = rows[samples.labels[rows] == label]
        groups = np.zeros(len(own)) if samples.groups is None else samples.groups[own]
        for group in _spread(np.unique(groups), max(2, MAX_TRACES // len(classes))):
            trace = own[groups == group]
            order = slice(None) if samples.times is None else np.argsort(samples.times[trace])
            yield _spread(trace[order], MAX_POINTS)


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
