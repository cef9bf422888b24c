"""`corewatch learn`: a bundle from normal operation alone."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from corewatch.recording_options import Hints, with_hints


@with_hints
def command(
    hints: Hints,
    recordings: Annotated[list[Path], Argument(help="Recordings, or folders of them.")],
    out: Annotated[Path, Option(help="The folder to write the bundle to.")],
    plant: Annotated[Path | None, Option(help="A profile. By default one is drafted.")] = None,
    false_alarms: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            min=1e-9,
            max=0.1,
            help="The share of normal snapshots that may be flagged. Default: 0.0003.",
        ),
    ] = None,
) -> None:
    """Learn a plant's normal operation from recordings, to detect departures from it."""
    from export.data.draft import draft, parsed
    from export.data.survey import survey
    from export.learning import learn
    from export.progress import tracked
    from monitor.bundle import check_destination, save_bundle
    from monitor.models.detection import FALSE_ALARM_RATE
    from monitor.plant import load_plant
    from producers.files.recordings import find

    files, rate = find(recordings), false_alarms or FALSE_ALARM_RATE
    check_destination(out)
    if plant:
        profile, text = load_plant(plant), plant.read_bytes()
    else:
        found = survey(tracked(list(files.values()), "Drafting the profile"), hints)
        drafted = draft(found, "My plant", normal_only=True)
        profile, text = parsed(drafted), drafted.encode()
    bundle = learn(files, profile, text, rate, hints)
    save_bundle(bundle, out)
    record = bundle.training["detection"]
    print(
        f"Learnt {len(profile.tags)} instruments from {record['snapshots']:,} snapshots, "
        f"one every {profile.period_s:g} s.\n"
        f"False-alarm rate: at most {100 * rate:.3g}% of snapshots, on held-back data. "
        "A state that the recordings lack will be a departure.\n"
        f"Wrote {out}. Use it with --bundle {out}"
    )
