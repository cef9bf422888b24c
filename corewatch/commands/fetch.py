"""`corewatch fetch`: download NPPAD."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    out: Annotated[Path, Option(help="The folder to fill. What is there already is kept.")],
    folders: Annotated[
        list[str] | None, Argument(help="Only these events, such as LOCA SLBIC.")
    ] = None,
    url: Annotated[str | None, Option(help="A mirror of the data set's repository.")] = None,
) -> None:
    """Download the NPPAD data set, with checksums."""
    from rich.console import Console
    from rich.progress import track

    from export.data import fetch

    registry, console = fetch.published(folders or ()), Console(stderr=True)
    files = fetch.fetch(registry, out, url or fetch.URL)
    quiet = not console.is_terminal
    fresh = sum(track(files, "Fetching", len(registry), console=console, disable=quiet))
    print(f"{len(registry):,} files are in {out} and match their checksums; {fresh:,} are new")
