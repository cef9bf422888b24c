"""`corewatch assess`: recordings in, assessments out, with no broker."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from corewatch.options import BundleFolder, OwnModels, SiteFile
from corewatch.recording_options import Hints, Profile, with_hints
from monitor.errors import InputError


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


@with_hints
def command(
    hints: Hints,
    paths: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    format: Annotated[
        Format, typer.Option(help="A timeline to read, or every assessment.")
    ] = Format.TABLE,
    bundle: BundleFolder = None,
    model: OwnModels = None,
    site: SiteFile = None,
    plant: Profile = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=60, help="Processes for many files. [default: the cores, up to 8]"),
    ] = None,
) -> None:
    """Assess recordings offline."""
    from corewatch.assessing import Task, assess
    from producers.files import recordings

    files = recordings.find(paths)
    refused = assess(Task(format, bundle, model, site, plant, hints), files, jobs)
    sys.stdout.flush()
    if refused and len(files) > 1:
        raise InputError(f"{refused} of {len(files)} recordings could not be assessed")
    raise typer.Exit(2 if refused else 0)
