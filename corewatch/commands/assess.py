"""`corewatch assess`: recordings in, assessments out, with no broker."""

import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corewatch.options import BundleFolder, OwnModels, SiteFile
from corewatch.recording_options import Hints, Profile, with_hints
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.messages import Assessment
    from monitor.plant import Plant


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
) -> None:
    """Assess recordings offline."""
    from corewatch.own_models import bundle_with, named
    from monitor.site import load_site
    from producers import offline
    from producers.files import recordings

    files = recordings.find(paths)
    models = bundle_with(bundle, named(model))
    in_force = load_site(site, recordings.with_aliases(models.plant, plant))
    profile = in_force.plant
    refused = []

    def usable() -> Iterator[recordings.Opened]:
        for unit, path in files.items():
            try:
                yield recordings.open_file(path, profile, unit, hints)
            except InputError as error:  # one bad file must not cost the others
                refused.append(path)
                print(f"corewatch: {error}", file=sys.stderr)

    WRITERS[format](offline.assess(models, usable(), in_force), profile)
    sys.stdout.flush()
    if refused and len(files) > 1:
        raise InputError(f"{len(refused)} of {len(files)} recordings could not be assessed")
    raise typer.Exit(2 if refused else 0)


def _table(batches: Iterable[list["Assessment"]], plant: "Plant") -> None:
    from corewatch.timeline import timeline

    for _, assessments in groupby(chain.from_iterable(batches), lambda each: each.unit):
        print(*timeline(assessments, plant), sep="\n", end="\n\n")


def _jsonl(batches: Iterable[list["Assessment"]], plant: "Plant") -> None:
    import msgspec

    sys.stdout.buffer.writelines(map(msgspec.json.Encoder().encode_lines, batches))


def _csv(batches: Iterable[list["Assessment"]], plant: "Plant") -> None:
    from corewatch.frames import to_csv, to_frames

    for number, frame in enumerate(to_frames(batches, plant)):
        sys.stdout.buffer.write(to_csv(frame, header=number == 0).encode())


WRITERS = {Format.TABLE: _table, Format.JSONL: _jsonl, Format.CSV: _csv}
