"""`corewatch demo`: everything in one process, with no broker, network or data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from corewatch.board_options import PORT, Token
from corewatch.options import BundleFolder, Host, Port, Seed, SiteFile
from corewatch.recording_options import Hints, Profile, with_hints
from monitor.errors import InputError


@with_hints
def command(
    hints: Hints,
    paths: Annotated[
        list[Path] | None, Argument(help="Recordings, or folders of them. Default: drills.")
    ] = None,
    speed: Annotated[
        float | None,
        Option(help="Times real time, 0.01 to 1000. Default: a snapshot a second, or real time."),
    ] = None,
    bundle: BundleFolder = None,
    site: SiteFile = None,
    host: Host = "127.0.0.1",
    port: Port = PORT,
    token: Token = None,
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

    models = load_bundle(bundle)
    usual = min(max(models.plant.period_s, 1), FASTEST)
    exercise = Exercise(models, usual if speed is None else speed, seed)
    files = recordings.find(paths or [])
    if len(files) > MAX_UNITS:
        raise InputError(f"expected at most {MAX_UNITS} recordings, got {len(files)}")
    in_force = load_site(site, recordings.with_aliases(models.plant, plant))
    for unit, path in files.items():
        exercise.play(unit, recordings.read(path, in_force.plant, hints))
    if not files:
        exercise.start_built_in()
    demo, what = Demo(exercise, in_force), "recordings" if files else "synthetic drills"

    def play(address: str) -> server.Work:
        return demo.play(f"Corewatch is playing {what}. Ctrl-C stops it.\nThe board: {address}")

    server.run(server.serve(demo.application, host, port, token, play))
