"""The options of the commands that play drills."""

from pathlib import Path
from typing import Annotated

from typer import Option

Exercises = Annotated[
    list[Path] | None,
    Option("--exercise", metavar="FILE", help="Add a unit that follows a script."),
]
Field = Annotated[
    bool,
    Option(
        "--field", help="Deliver drills as a site would: its offsets, noise, lags and historian."
    ),
]
Every = Annotated[
    float, Option(min=0, max=3600, metavar="SECONDS", help="Send a drill's readings only so often.")
]
