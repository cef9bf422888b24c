"""The debrief's charts. They share one time axis, so they can be read against each other."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from plotly.graph_objects import Bar, Figure, Scatter

from monitor.reports.debrief.course import Course, Spell
from monitor.reports.page import BAND, BLUE, GRID, INK, MUTED, ORANGE, PAPER, RED, YELLOW
from monitor.reports.thresholds import Threshold

POINTS = 3000
SPELLS = 2000
LEFT = 110  # pixels, the same for all so that the time axes line up
LIMIT = {"color": "#8a5a1e", "dash": "dash", "width": 1}
COLOURS = {
    "green": GRID,
    "normal": GRID,
    "intact": GRID,
    "challenged": YELLOW,
    "lost": RED,
    "yellow": YELLOW,
    "orange": ORANGE,
    "red": RED,
    "unknown": "#c9a6dc",
}


def chart(course: Course, title: str, unit: str, traces: Iterable[Scatter | Bar]) -> Figure:
    span = _x(course, course.times[[0, -1]] + [0, course.step_s])
    ticks = {"type": "date"} if course.origin else {"ticksuffix": " s", "exponentformat": "none"}
    layout = {
        "title": {"text": title},
        "height": 220,
        "showlegend": False,
        "margin": {"l": LEFT, "t": 16, "b": 40},
        "xaxis": {"range": list(span), **ticks},
        "yaxis": {"title": {"text": unit}},
    }
    return Figure(list(traces), layout)


def _x(course: Course, times: np.ndarray) -> np.ndarray:
    """Seconds, or the plant's own time of day wherever the page is read."""
    if not course.origin:
        return times
    origin = np.datetime64(course.origin.replace(tzinfo=None), "ms")
    return (origin + (1000 * times).astype("m8[ms]")).astype(str)


def line(course: Course, column: int) -> Scatter:
    rows = _thinned(course, np.column_stack([course.times, course.values[:, column]]))
    style = {"color": INK, "width": 1.4}
    return Scatter(x=_x(course, rows[:, 0]), y=rows[:, 1], name="reading", mode="lines", line=style)


def band(course: Course, rows: np.ndarray, name: str) -> list[Scatter]:
    """Each unbroken stretch is a shape of its own: plotly's fill would bridge the gaps."""
    rows = _thinned(course, rows)
    parts = np.split(rows, np.flatnonzero(np.isnan(rows[:, 1])) + 1)
    gap = [[rows[0, 0], np.nan]]
    whole = [part[~np.isnan(part[:, 1])] for part in parts]
    outline = np.vstack([e for part in whole for e in (part[:, [0, 2]], part[::-1, [0, 3]], gap)])
    shade = {"fill": "toself", "fillcolor": BAND, "mode": "none", "hoverinfo": "skip"}
    return [
        Scatter(x=_x(course, outline[:, 0]), y=outline[:, 1], **shade),
        Scatter(x=_x(course, rows[:, 0]), y=rows[:, 1], name=name, mode="lines", line_color=BLUE),
    ]


def _thinned(course: Course, rows: np.ndarray) -> np.ndarray:
    """About POINTS rows, with each stretch's extremes, and NaN at a gap or a lost reading."""
    gaps = np.flatnonzero(np.diff(rows[:, 0]) > course.gap_s) + 1
    breaks = np.full((len(gaps), rows.shape[1]), np.nan)
    breaks[:, 0] = rows[gaps, 0]
    rows = np.insert(rows, gaps, breaks, axis=0)
    if len(rows) <= POINTS:
        return rows
    kept = {0, len(rows) - 1}
    for part in np.array_split(np.arange(len(rows)), POINTS // 3):
        order = part[np.argsort(rows[part, 1])]  # NaN sorts last
        known = order[~np.isnan(rows[order, 1])]
        kept.update([*known[:1], *known[-1:], order[-1]])
    return rows[sorted(kept)]


def with_limits(figure: Figure, limits: Sequence[Threshold], values: np.ndarray) -> Figure:
    """Far limits are left to the title, so that they do not flatten the trend."""
    if len(values := values[np.isfinite(values)]):
        reach = np.ptp(values) / 2
        for limit in limits:
            if values.min() - reach <= limit.value <= values.max() + reach:
                figure.add_hline(limit.value, line=LIMIT)
    return figure


def with_moment(course: Course, figure: Figure, time: float) -> Figure:
    (x,) = _x(course, np.array([time])).tolist()
    figure.add_vline(x, line={"color": MUTED, "dash": "dot", "width": 1})
    place = {"x": x, "y": 1, "yref": "paper", "xanchor": "left", "yanchor": "top"}
    return figure.add_annotation(text="occurred", showarrow=False, **place)


def strips(course: Course, lanes: Mapping[str, list[Spell]]) -> Figure:
    """A lane for each thing that has states. Every spell is named as well as coloured."""
    bars = [_lane(course, name, spells) for name, spells in lanes.items()]
    return chart(course, "States over time", "", bars).update_layout(
        barmode="overlay",
        bargap=0.15,
        height=70 + 34 * len(lanes),
        yaxis={"autorange": "reversed", "type": "category"},
        uniformtext={"mode": "hide", "minsize": 11},
    )


def _lane(course: Course, name: str, spells: list[Spell]) -> Bar:
    spells = sorted(spells, key=lambda each: each.start - each.end)[:SPELLS]
    per_second = 1000 if course.origin else 1
    return Bar(
        orientation="h",
        y=[textwrap.fill(name, 16)] * len(spells),
        base=_x(course, np.array([each.start for each in spells])),
        x=[per_second * (each.end - each.start + course.step_s) for each in spells],
        text=[each.state for each in spells],
        marker={"color": [COLOURS.get(each.state, "#aebfd1") for each in spells]},
        marker_line={"color": PAPER, "width": 1},
        textposition="inside",
        insidetextanchor="start",
        textangle=0,
        hovertemplate="%{text}, from %{base}<extra></extra>",
    )
