"""`corewatch demo`: everything in one process, with no broker, network or data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from corewatch.board_options import with_address
from corewatch.drill_options import Every, Exercises, Field
from corewatch.options import BundleFolder, Seed, SiteFile
from corewatch.recording_options import Hints, Profile, with_hints
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.board.server import Address


@with_address
@with_hints
def command(
    hints: Hints,
    address: "Address",
    paths: Annotated[
        list[Path] | None, Argument(help="Recordings, or folders of them. Default: drills.")
    ] = None,
    speed: Annotated[
        float | None,
        Option(help="Times real time, 0.01 to 1000. Default: a snapshot a second; exercises 1."),
    ] = None,
    exercise: Exercises = None,
    field: Field = False,
    every: Every = 0,
    bundle: BundleFolder = None,
    site: SiteFile = None,
    seed: Seed = 0,
    plant: Profile = None,
) -> None:
    """Play drills or recordings through the monitor, in the terminal and on a live page."""
    from corewatch.demo import Demo
    from monitor.board import server
    from monitor.bundle import load_bundle
    from monitor.site import load_site
    from producers.files import recordings
    from producers.simulation.exercise import FASTEST, MAX_UNITS, Exercise
    from producers.simulation.script import FeedStyle, load_script

    models = load_bundle(bundle)
    files, scripts = recordings.find(paths or []), [load_script(each) for each in exercise or ()]
    if not models.has("drills") and (scripts or not files):
        raise InputError("this bundle has no drills: give the demo some recordings to play")
    if len({*files, *(each.unit for each in scripts)}) < len(files) + len(scripts):
        raise InputError("expected each exercise and recording to have a `unit` name of its own")
    usual = 1 if scripts else min(max(models.plant.period_s, 1), FASTEST)
    playing = Exercise(models, usual if speed is None else speed, seed, FeedStyle(field, every))
    if len(files) > MAX_UNITS:
        raise InputError(f"expected at most {MAX_UNITS} recordings, got {len(files)}")
    in_force = load_site(site, recordings.with_aliases(models.plant, plant))
    for unit, path in files.items():
        playing.play(unit, recordings.read(path, in_force.plant, hints))
    for script in scripts:
        playing.follow(script)
    if not files and not scripts:
        playing.start_built_in()
    demo, what = Demo(playing, in_force), "recordings" if files else "synthetic drills"

    def play(links: str) -> server.Work:
        return demo.play(f"Corewatch is playing {what}. Ctrl-C stops it.\n{links}")

    address = address._replace(trainees=address.trainees or bool(scripts))
    server.run(server.serve(demo.application, address, play))
