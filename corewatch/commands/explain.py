"""`corewatch explain`: why the monitor said what it said."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from corewatch.options import BundleFolder, SiteFile
from corewatch.outputs import PAGE, check_output, write_output
from corewatch.recording_options import Hints, Profile, with_hints


@with_hints
def command(
    hints: Hints,
    recording: Annotated[Path, typer.Argument(help="A recording of one unit.")],
    at: Annotated[float, typer.Option(help="The moment, in seconds on the recording's clock.")],
    tag: Annotated[str | None, typer.Option(help="The forecast instrument to explain.")] = None,
    horizon: Annotated[float | None, typer.Option(help="Its horizon, in seconds.")] = None,
    out: Annotated[Path | None, typer.Option(help="Also write the plots to this page.")] = None,
    format_: Annotated[
        Literal["table", "json"], typer.Option("--format", help="Bars to read, or every figure.")
    ] = "table",
    bundle_folder: BundleFolder = None,
    site: SiteFile = None,
    plant: Profile = None,
) -> None:
    """Show what each instrument contributed to the answers at one moment."""
    import msgspec

    from corewatch.explanation import history, page, show
    from monitor.bundle import load_bundle
    from monitor.engine.explain import explain
    from monitor.site import load_site
    from producers.files.recordings import open_file, with_aliases
    from producers.files.tables import key

    check_output(out, PAGE)
    bundle = load_bundle(bundle_folder)
    tag = tag and {key(each): each for each in bundle.plant.tags}.get(key(tag), tag)
    in_force = load_site(site, with_aliases(bundle.plant, plant))
    chunks = open_file(recording, in_force.plant, hints=hints)
    explanation = explain(bundle, history(chunks, bundle.plant, at), tag, horizon)
    if format_ == "json":
        print(msgspec.json.encode(explanation).decode())
    else:
        show(explanation, bundle.plant)
    if out:
        write_output(out, page(explanation, bundle.plant, recording.name))
