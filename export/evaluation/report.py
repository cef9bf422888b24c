"""An evaluation for a person: the same tables in the terminal and on a page, which adds plots."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from msgspec.structs import asdict, astuple
from plotly.graph_objects import Figure, Heatmap, Scatter
from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as TerminalTable
from rich.text import Text

from export.evaluation.diagnosis import Bin, Rate, Scores
from export.evaluation.scoring import Evaluation
from monitor.reports.page import BLUE, MUTED, PAPER, Heading, Section, Table, document

RATES = "Means over runs, with 95% intervals"
LEAD = (
    "Runs that the bundle did not train on. Tags count "
    "from the sixth snapshot after the onset, and sizes are taken at the thirtieth."
)


def rows(evaluations: Mapping[str, Evaluation]) -> pl.DataFrame:
    """One for each bundle, condition and run."""
    return pl.DataFrame(
        [
            {"bundle": name, "condition": condition} | asdict(run)
            for name, evaluation in evaluations.items()
            for condition, runs in evaluation.runs.items()
            for run in runs
        ],
        infer_schema_length=None,
    )


def show(evaluations: Mapping[str, Evaluation]) -> None:
    """Of several bundles, the tables that compare them."""
    console = Console(width=max(Console().width, 120))  # narrower, figures would be cut short
    console.print(LEAD)
    for title, table in (
        _tables(*evaluations.values()) if len(evaluations) == 1 else _beside(evaluations)
    ):
        shown = TerminalTable(
            *(Column(Text(name)) for name in table.columns), box=box.SIMPLE_HEAD, pad_edge=False
        )
        for row in table.rows:
            shown.add_row(*(Text(_cell(value)) for value in row))
        console.print(Text(f"\n{title}", "bold"), shown)


def page(evaluation: Evaluation) -> str:
    lost = list(evaluation.lost)
    curves = {"scenario": evaluation.calibration} | {
        p.event: p.calibration for p in evaluation.prognosis
    }
    sections: list[Section] = [
        LEAD,
        _confusion(evaluation.confusion),
        _against_losses(
            "Share tagged wrong", lost, [1 - s.accuracy for s in evaluation.lost.values()]
        ),
        _against_losses(
            "Size error, points", lost, [s.size_error for s in evaluation.lost.values()]
        ),
        _reliability(curves),
    ]
    for title, table in _tables(evaluation):
        sections += [Heading(title), table]
    return document(f"Evaluation of bundle {evaluation.bundle}", sections)


def _beside(evaluations: Mapping[str, Evaluation]) -> Iterator[tuple[str, Table]]:
    conditions = dict.fromkeys(name for each in evaluations.values() for name in each.conditions)
    pairs = [
        (f"{condition}: {name}", each, condition)
        for condition in conditions
        for name, each in evaluations.items()
        if condition in each.conditions
    ]
    yield "By condition", _scores("Bundle", {n: each.conditions[c] for n, each, c in pairs})
    yield RATES, _rates("Bundle", {name: each.rates[c] for name, each, c in pairs})


def _rates(heading: str, rates: Mapping[str, dict[str, Rate]]) -> Table:
    def cell(rate: Rate | None) -> str:
        return "{:.2%} ({:.2%} to {:.2%})".format(*astuple(rate)) if rate else "-"

    names = "false_alarm_rate", "detection_rate", "accuracy"
    cells = [(title, *(cell(own.get(name)) for name in names)) for title, own in rates.items()]
    return Table([heading, "Flagged when normal", "Flagged when faulty", "Tags right"], cells)


def _tables(found: Evaluation) -> Iterator[tuple[str, Table]]:
    losses = {f"{share:.0%} lost": each for share, each in found.lost.items() if share}
    yield "By condition", _scores("Condition", found.conditions | losses)
    yield RATES, _rates("Condition", found.rates)
    yield "By scenario", _scores("Scenario", found.scenarios)
    cells = [
        (a, b, share) for a, row in found.confusion.items() for b, share in row.items() if a != b
    ]
    yield "Confusions", Table(["Scenario", "Tagged", "Share of snapshots"], cells)
    yield "Calibration of the scenario's probability", _bins(found.calibration)
    rows = [(each.horizon_s, each.error_over_persistence, each.coverage) for each in found.forecast]
    yield "Forecast", Table(["Horizon, s", "Error over persistence's", "90% band holds"], rows)
    for event in found.prognosis:
        times: list = [(t.after_onset_s, t.runs, t.median_error, t.coverage) for t in event.timings]
        times.append(("any", None, None, event.coverage))
        columns = ["After onset, s", "Runs", "Median error, of time left", "90% interval holds"]
        yield f"Time to {event.event}", Table(columns, times)
        yield f"Probability of {event.event} (Brier {_cell(event.brier)})", _bins(event.calibration)
    if found.left_out:
        turns: list = [(each.scenario, each.own, each.others) for each in found.left_out]
        turns.append(("mean", *np.nanmean([each[1:] for each in turns], axis=0).tolist()))
        yield "Left out of training", Table(["Scenario", "Tagged unknown", "The others"], turns)


def _scores(heading: str, scores: Mapping[str, Scores]) -> Table:
    columns = ["Runs", "Tags right", "Unknown", "Runs right", "Wrong alert", "Named in, s"]
    columns += ["Size error", "Interval holds", "Interval width"]
    fields = Scores.__struct_fields__
    return Table(
        [heading, *columns], [(n, *(getattr(s, f) for f in fields)) for n, s in scores.items()]
    )


def _bins(bins: list[Bin]) -> Table:
    return Table(
        ["Stated", "Came true", "Answers"], [(b.stated, b.observed, b.count) for b in bins]
    )


def _cell(value: object) -> str:
    return (
        "-"
        if value is None
        else f"{round(value, 4):.4g}"
        if isinstance(value, float)
        else str(value)
    )


def _confusion(shares: dict[str, dict[str, float]]) -> Figure:
    tags = list(dict.fromkeys([*shares, *(tag for row in shares.values() for tag in row)]))
    cells = [[row.get(tag) for tag in tags] for row in shares.values()]
    grid = Heatmap(z=cells, x=tags, y=list(shares), zmin=0, zmax=1, colorscale=[PAPER, BLUE])
    grid.update(
        text=[[f"{x:.2%}" if x else "" for x in row] for row in cells], texttemplate="%{text}"
    )
    axes = {"xaxis": {"title": "Tagged"}, "yaxis": {"title": "True", "autorange": "reversed"}}
    return Figure(grid, {"title": "Confusion matrix, as shares of snapshots", **axes})


def _against_losses(title: str, lost: list[float], values: list[float | None]) -> Figure:
    axes = {
        "xaxis": {"title": "Instruments lost", "tickformat": ".0%"},
        "yaxis": {"rangemode": "tozero"},
    }
    return Figure(Scatter(x=lost, y=values), {"title": title, **axes})


def _reliability(curves: dict[str, list[Bin]]) -> Figure:
    ideal = Scatter(
        x=[0, 1], y=[0, 1], name="ideal", mode="lines", line={"dash": "dot", "color": MUTED}
    )
    lines = [
        Scatter(x=[b.stated for b in bins], y=[b.observed for b in bins], name=name)
        for name, bins in curves.items()
    ]
    axes = {"xaxis": {"title": "Stated probability"}, "yaxis": {"title": "Came true"}}
    return Figure([*lines, ideal], {"title": "Calibration", **axes})
