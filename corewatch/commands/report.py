"""`corewatch report`: a self-contained debrief of one recording."""

import gc
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from corewatch.options import BundleFolder
from corewatch.recording_options import Hold, Profile
from monitor.errors import InputError


def command(
    recording: Annotated[Path, Argument(help="The recording to debrief.")],
    out: Annotated[Path, Option(help="The HTML file to write.")],
    bundle: BundleFolder = None,
    plant: Profile = None,
    hold: Hold = None,
) -> None:
    """Write one HTML page on what happened in a recording, and what the monitor said."""
    if out.suffix.lower() not in (".html", ".htm"):  # so a slip cannot overwrite a recording
        raise InputError(f"--out: expected a name that ends in .html, got {str(out)!r}")
    from monitor.board.debrief.course import Course
    from monitor.board.debrief.report import report
    from monitor.bundle import load_bundle
    from producers import offline, recordings

    gc.set_threshold(1_000_000)  # assessments are many small lists, and hold no cycles
    models = load_bundle(bundle)
    whole = recordings.read(recording, recordings.with_aliases(models.plant, plant), hold)
    said = chain.from_iterable(offline.assess(models, [[whole]]))
    page = report(models, Course(models.plant, whole.times, whole.values, said))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8", errors="backslashreplace")
    print(f"Wrote {out}")
