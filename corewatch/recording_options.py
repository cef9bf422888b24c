"""The options of the commands that read recordings."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from corewatch.options import grouped
from producers.files.hints import MAX_HOLD_S, Hints

Profile = Annotated[
    Path | None,
    typer.Option("--plant", help="A copy of the bundle's profile, with aliases for these files."),
]


def _option(metavar: str, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **limits)


def _hints(
    time_column: Annotated[str | None, _option("NAME", "The column of the time.")] = None,
    tag_column: Annotated[str | None, _option("NAME", "The tags, in a long table.")] = None,
    value_column: Annotated[str | None, _option("NAME", "The readings, in a long table.")] = None,
    quality_column: Annotated[str | None, _option("NAME", "Each row's quality, or none.")] = None,
    header_row: Annotated[int | None, _option("N", "The row of headings, from 1.", min=1)] = None,
    names: Annotated[str, _option("A,B,...", "Headings for a file that has none.")] = "",
    good: Annotated[str, _option("A,B,...", "The quality codes of a good reading.")] = "",
    decimal: Annotated[Literal[".", ","] | None, _option(".|,", "The decimal mark.")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, _option("dmy|mdy", "How to read 01/02/2024.")
    ] = None,
    zone: Annotated[str | None, _option("NAME", "The dates' zone, such as Europe/Paris.")] = None,
    hold_s: Annotated[
        float | None,
        _option(
            "SECONDS",
            "How long a reading stands, for a historian that logs only changes.",
            "--hold",
            min=0,
            max=MAX_HOLD_S,
        ),
    ] = None,
) -> Hints:
    given: dict[str, Any] = locals() | {"names": _listed(names), "good": _listed(good)}
    return Hints(**given)


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")] if text else []


with_hints = grouped("hints", _hints)
