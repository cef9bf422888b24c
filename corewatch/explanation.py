"""An explanation for a person: in the terminal, and as a page of plots."""

from collections.abc import Iterable, Iterator

from corewatch.timeline import printable
from monitor.engine.explain import Attribution, Explanation
from monitor.errors import InputError
from monitor.messages import Snapshot
from monitor.plant import Plant
from monitor.wording import percent
from producers.files.recordings import Recording, snapshots

LEADING = 8
BAR = 20  # characters


def history(chunks: Iterable[Recording], plant: Plant, at_s: float) -> Iterator[Snapshot]:
    """The snapshots up to a moment, which must lie within the recording."""
    last = None
    for snapshot in snapshots(chunks, plant):
        if not snapshot.time <= at_s:
            if last is None:
                raise InputError(
                    f"--at {at_s:.12g}: the recording starts at {snapshot.time:.12g} s"
                )
            return
        yield (last := snapshot)
    if last and at_s >= last.time + plant.period_s:
        raise InputError(f"--at {at_s:.12g}: the recording ends at {last.time:.12g} s")


def show(explanation: Explanation, plant: Plant) -> None:
    print(f"At {explanation.time:.12g} s")
    for part in explanation.parts:
        rows = _rows(part, plant)
        largest = max(abs(share) for _, share in rows) or 1
        width = max(len(name) for name, _ in rows)
        print(f"\n{printable(_title(part))}")
        for name, share in rows:
            bar = ("+" if share > 0 else "-") * round(BAR * abs(share) / largest)
            print(f"  {printable(name):{width}}  {share:+10.3g}  {bar}")


def page(explanation: Explanation, plant: Plant, recording: str) -> str:
    from plotly.graph_objects import Figure, Waterfall

    from monitor.reports.page import BLUE, MUTED, SERIES, document

    figures = []
    for part in explanation.parts:
        names, shares = zip(*_rows(part, plant), strict=True)
        steps = Waterfall(
            y=names,
            x=shares,
            base=part.baseline,
            orientation="h",
            text=[f"{share:+.3g}" for share in shares],
            increasing={"marker": {"color": BLUE}},
            decreasing={"marker": {"color": SERIES[1]}},
            connector={"line": {"color": MUTED, "width": 1}},
        )
        axes = {"xaxis": {"title": part.unit}, "yaxis": {"autorange": "reversed"}}
        figures.append(Figure(steps, {"title": _title(part), **axes}))
    lead = "Each bar is an instrument's Shapley contribution, from the answer with no readings."
    return document(f"{recording} at {explanation.time:.12g} s", [lead, *figures])


def _title(part: Attribution) -> str:
    value, baseline = f"{part.value:.4g} {part.unit}".strip(), f"{part.baseline:.3g}"
    if part.output == "scenario":
        value, baseline = f"probability {percent(part.value)}", percent(part.baseline)
    return f"{part.output.capitalize()}: {part.subject}, {value} ({baseline} with no readings)"


def _rows(part: Attribution, plant: Plant) -> list[tuple[str, float]]:
    names = {
        each.tag: each.tag if each.description == each.tag else f"{each.description} ({each.tag})"
        for each in plant.instruments
    }
    rows = [(names[tag], share) for tag, share in part.contributions.items()]
    rest = [share for _, share in rows[LEADING:]]
    return rows[:LEADING] + [(f"the other {len(rest)}", sum(rest))] * bool(rest)
