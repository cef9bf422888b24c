"""An explanation for a person: in the terminal, and as a page of plots."""

from collections.abc import Iterable, Iterator

from corewatch.timeline import printable
from monitor.engine.explain import LOG_ODDS, Attribution, Contrast, Explanation
from monitor.errors import InputError
from monitor.messages import Snapshot
from monitor.plant import Instrument, Plant
from monitor.wording import odds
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
    if contrast := explanation.contrast:
        print(f"\n{printable(_why(contrast))}")
        table = [[printable(cell) for cell in row] for row in _witnesses(contrast, plant)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for row in table:
            print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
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

    from monitor.reports.page import BLUE, MUTED, SERIES, Heading, Section, Table, document

    figures: list[Section] = []
    if contrast := explanation.contrast:
        columns, *rows = _witnesses(contrast, plant)
        figures += [Heading(_why(contrast)), Table(columns, rows)]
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


def _why(contrast: Contrast) -> str:
    return f"Why {contrast.label}, and not {contrast.rival}: odds of {odds(contrast.log_odds)}"


def _witnesses(contrast: Contrast, plant: Plant) -> Iterator[list[str]]:
    yield [
        "Instrument",
        "Read",
        f"{contrast.label} expects",
        f"{contrast.rival} expects",
        "Its odds so far",
    ]
    for each in contrast.instruments[:LEADING]:
        instrument = plant.instruments[plant.tags.index(each.tag)]
        values = each.reading, each.expected, each.rival_expected
        said = ("lost" if x is None else f"{x:.4g} {instrument.unit}".rstrip() for x in values)
        yield [_name(instrument), *said, odds(each.log_odds)]


def _name(each: Instrument) -> str:
    return each.tag if each.description == each.tag else f"{each.description} ({each.tag})"


def _title(part: Attribution) -> str:
    value, baseline = f"{part.value:.4g} {part.unit}".strip(), f"{part.baseline:.3g}"
    if part.unit == LOG_ODDS:
        value, baseline = (
            f"odds of {odds(part.value)} against the average other",
            odds(part.baseline),
        )
    return f"{part.output.capitalize()}: {part.subject}, {value} ({baseline} with no readings)"


def _rows(part: Attribution, plant: Plant) -> list[tuple[str, float]]:
    names = {each.tag: _name(each) for each in plant.instruments}
    rows = [(names[tag], share) for tag, share in part.contributions.items()]
    rest = [share for _, share in rows[LEADING:]]
    return rows[:LEADING] + [(f"the other {len(rest)}", sum(rest))] * bool(rest)
