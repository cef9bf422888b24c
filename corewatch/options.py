"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

BundleFolder = Annotated[
    Path | None, typer.Option("--bundle", help="A bundle to use in place of the built-in models.")
]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random choice.")]
