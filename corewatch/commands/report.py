"""`corewatch report`: a self-contained debrief of one recording."""

from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from corewatch.options import BundleFolder, SiteFile
from corewatch.outputs import PAGE, check_output, write_output
from corewatch.recording_options import Hints, Profile, with_hints


@with_hints
def command(
    hints: Hints,
    recording: Annotated[Path, Argument(help="The recording to debrief.")],
    out: Annotated[Path, Option(help="The HTML file to write.")],
    bundle: BundleFolder = None,
    site: SiteFile = None,
    plant: Profile = None,
) -> None:
    """Write one HTML page on what happened in a recording, and what the monitor said."""
    from monitor.bundle import load_bundle
    from monitor.reports.debrief.course import Course
    from monitor.reports.debrief.report import report
    from monitor.site import load_site
    from producers import offline
    from producers.files import recordings

    check_output(out, PAGE)
    models = load_bundle(bundle)
    in_force = load_site(site, recordings.with_aliases(models.plant, plant))
    whole = recordings.read(recording, in_force.plant, hints)
    said = chain.from_iterable(offline.assess(models, [[whole]], in_force))
    page = report(models, Course(in_force.plant, whole.times, whole.values, said))
    write_output(out, page)
    print(f"Wrote {out}")
