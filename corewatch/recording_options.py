"""The options of the commands that read recordings."""

from pathlib import Path
from typing import Annotated

import typer

Profile = Annotated[
    Path | None,
    typer.Option("--plant", help="A copy of the bundle's profile, with aliases for these files."),
]
Hold = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=86_400,
        metavar="SECONDS",
        help="How long a reading stands, for a historian that logs only changes. "
        "By default it stands until the next is overdue.",
    ),
]
