"""`corewatch plant init`: draft the profile of another plant."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from corewatch.outputs import check_output, write_output
from monitor.errors import InputError

command = Typer(help="Describe another plant.", no_args_is_help=True, rich_markup_mode=None)


@command.command()
def init(
    recordings: Annotated[list[Path], Argument(help="Recordings, or folders of them.")],
    out: Annotated[Path, Option(help="The profile to write.")] = Path("plant.toml"),
    name: Annotated[str, Option(help="The plant's name.")] = "My plant",
    period: Annotated[
        float | None,
        Option(min=0.001, max=3600, help="Seconds between snapshots. By default, the recordings'."),
    ] = None,
    forecast: Annotated[
        list[str] | None, Option(metavar="TAG", help="An instrument to forecast; give several.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the profile if it exists.")] = False,
) -> None:
    """Draft a profile from recordings. Give all that you have: they set the ranges."""
    from export.data.draft import draft
    from export.data.survey import survey
    from export.progress import tracked
    from monitor.plant import load_plant
    from producers.files.recordings import find

    check_output(out, (".toml",))
    if out.exists() and not force:
        raise InputError(f"{out} exists; choose another --out, or replace it with --force")
    files = list(find(recordings).values())
    found = survey(tracked(files, "Reading recordings"))
    write_output(out, draft(found, name, period, forecast or ()))
    plant = load_plant(out)
    print(
        f"{out}: {len(plant.tags)} instruments every {plant.period_s:g} s, of which "
        f"{len(plant.forecast.tags)} are forecast. Its comments say what to fill in."
    )
