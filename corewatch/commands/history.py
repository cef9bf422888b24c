"""`corewatch history`: past and present episodes, read from the topics."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from corewatch.history_options import with_choice
from corewatch.kafka_options import with_connection
from corewatch.options import BundleFolder, SiteFile
from corewatch.outputs import check_output, write_output
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.history.listing import Listed
    from monitor.history.retelling import Choice
    from monitor.kafka.connection import Connection
    from monitor.site import Site

STATES = {"open": "not cleared", "cleared": "cleared", "ended": "until its run ended"}


@with_connection
@with_choice
def command(
    connection: "Connection",
    choice: "Choice",
    style: Annotated[Literal["table", "jsonl"], Option("--format", help="How to list.")] = "table",
    save: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Save the episode, or the unit's run, as a recording."),
    ] = None,
    bundle: BundleFolder = None,
    site: SiteFile = None,
) -> None:
    """List past and present episodes from Kafka, or save one as a recording."""
    import asyncio

    import msgspec

    from corewatch.timeline import printable
    from monitor.bundle import load_bundle
    from monitor.history.reading import read_episodes
    from monitor.site import load_site

    in_force = load_site(site, load_bundle(bundle).plant)
    if save:
        return _save(connection, in_force, choice, save)
    episodes = asyncio.run(read_episodes(connection, in_force.plant, choice))
    for each in reversed(episodes):
        if style == "jsonl":
            print(msgspec.json.encode(each).decode())
        else:
            print(*map(printable, _lines(each)), sep="\n", end="\n\n")
    if not episodes:
        print("No alarm was raised there and then.", file=sys.stderr)


def _save(connection: "Connection", site: "Site", choice: "Choice", out: Path) -> None:
    import asyncio

    from monitor.history.reading import read_course
    from monitor.history.recording import as_csv
    from monitor.messages import SYNTHETIC, is_synthetic

    if out.exists():  # it may be another recording
        raise InputError(f"--save: {out} exists; choose another name")
    check_output(out, (".csv",), "--save")
    course = asyncio.run(read_course(connection, site, choice))
    write_output(out, as_csv(course))
    print(f"Wrote {len(course.times):,} snapshots to {out}.", *course.remarks)
    if is_synthetic(course.final.unit, course.final.run) and not out.name.startswith(SYNTHETIC):
        print(f"This is a drill. A name that starts with {SYNTHETIC} keeps that mark.")


def _lines(episode: "Listed") -> Iterator[str]:
    from datetime import datetime

    from monitor.reports.wording import deed
    from monitor.wording import duration, figure

    def clock(at: float) -> str:
        return f"{datetime.fromtimestamp(at).astimezone():%Y-%m-%d %H:%M:%S %Z}"

    def after(time: float) -> str:
        return f"+{duration(time - episode.time)}"

    run = "" if episode.run is None else f", run {episode.run}"
    yield f"{clock(episode.began_at)}  {episode.unit}{run}  episode {episode.id}"
    peaks = [f"{name} peaked at {figure(e.mean)} {e.unit}" for name, e in episode.peaks.items()]
    lasted = f"{duration(episode.duration_s)}, {STATES[episode.state]}"
    marks = ["synthetic drill"] * episode.synthetic
    yield f"  {episode.priority}: {'; '.join([episode.diagnosis, *peaks, lasted, *marks])}"
    for alarm in episode.alarms:
        cleared = "" if alarm.cleared is None else f", cleared {after(alarm.cleared)}"
        yield f"  {after(alarm.time):>9}  {alarm.priority:<7} {alarm.title}{cleared}"
    if episode.more_alarms:
        yield f"  and {episode.more_alarms} more alarms, all cleared"
    for action in episode.actions:
        yield f"  {clock(action.at)}  {deed(action)}"
