"""`corewatch report`: a self-contained debrief of a recording, or of a run on Kafka."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from corewatch.history_options import with_choice
from corewatch.kafka_options import with_connection
from corewatch.options import BundleFolder, SiteFile
from corewatch.outputs import PAGE, check_output, write_output
from corewatch.recording_options import Hints, Profile, with_hints
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.history.retelling import Choice
    from monitor.kafka.connection import Connection


@with_connection
@with_choice
@with_hints
def command(
    hints: Hints,
    choice: "Choice",
    connection: "Connection",
    out: Annotated[Path, Option(help="The HTML file to write.")],
    recording: Annotated[
        Path | None, Argument(help="The recording. Without one, give --unit or --episode.")
    ] = None,
    bundle: BundleFolder = None,
    site: SiteFile = None,
    plant: Profile = None,
) -> None:
    """Write one HTML page on what happened in a run, and what the monitor said."""
    import asyncio

    from monitor.bundle import load_bundle
    from monitor.engine import Engine
    from monitor.history.reading import read_course
    from monitor.reports.debrief.course import Course
    from monitor.reports.debrief.report import report
    from monitor.site import load_site
    from producers import offline
    from producers.files import recordings

    if bool(recording) == bool(choice.unit or choice.episode):
        raise InputError("expected either a recording, or a --unit or an --episode on Kafka")
    check_output(out, PAGE)
    models = load_bundle(bundle)
    in_force = load_site(site, recordings.with_aliases(models.plant, plant))
    if recording:
        whole = recordings.read(recording, in_force.plant, hints)
        said = chain.from_iterable(offline.assess(Engine(models, in_force), [[whole]]))
        course = Course(in_force.plant, whole.times, whole.values, said)
    else:
        course = asyncio.run(read_course(connection, in_force, choice))
    write_output(out, report(models, course))
    print(f"Wrote {out}")
