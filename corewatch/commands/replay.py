"""`corewatch replay`: recordings and drills, published to Kafka as a plant would."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from corewatch.drill_options import Every, Exercises, Field
from corewatch.kafka_options import with_connection
from corewatch.options import BundleFolder, Seed, SiteFile
from corewatch.recording_options import Hints, Profile, with_hints
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.kafka.connection import Connection
    from producers.replay import Cue


@with_connection
@with_hints
def command(
    hints: Hints,
    connection: "Connection",
    paths: Annotated[list[Path] | None, Argument(help="Recordings, or folders of them.")] = None,
    speed: Annotated[str, Option(metavar="X|max", help="Times real time.")] = "1",
    unit: Annotated[
        str | None, Option(help="The unit's name. With several, it goes before each name.")
    ] = None,
    start: Annotated[
        float | None, Option(metavar="SECONDS", help="Begin at this time in the recording.")
    ] = None,
    repeat: Annotated[int, Option(min=1, help="Play this many times, each as a new run.")] = 1,
    loop: Annotated[bool, Option("--loop", help="Repeat until interrupted.")] = False,
    drill: Annotated[
        list[str] | None, Option(metavar="SCENARIO[:SIZE]", help="Add a synthetic unit.")
    ] = None,
    onset: Annotated[float, Option(min=0, help="When the drills' faults start, in seconds.")] = 300,
    duration: Annotated[float, Option(min=1, help="How long drills last, in seconds.")] = 1800,
    exercise: Exercises = None,
    field: Field = False,
    every: Every = 0,
    noise: Annotated[bool, Option("--noise", help="Add the profile's noise and bias.")] = False,
    loss: Annotated[float, Option(min=0, max=1, help="The share of readings to lose.")] = 0,
    fault: Annotated[
        list[str] | None,
        Option(
            metavar="KIND[:TAG][@SECONDS]",
            help="Fail an instrument: drop, stick, zero, step, drift or spike. "
            "The seed picks what is left out.",
        ),
    ] = None,
    seed: Seed = 0,
    bundle: BundleFolder = None,
    site: SiteFile = None,
    plant: Profile = None,
) -> None:
    """Publish recordings or drills to Kafka, each as a unit."""
    import secrets

    from monitor.bundle import load_bundle
    from monitor.messages import SYNTHETIC
    from monitor.plant import load_plant
    from monitor.site import load_site
    from producers import replay
    from producers.files import recordings
    from producers.simulation import injection
    from producers.simulation.script import FeedStyle

    if not (paths or drill or exercise):
        raise InputError("expected a recording to replay, a --drill or an --exercise")
    pace, models = replay.parse_speed(speed), load_bundle(bundle)
    # Without models to agree with, any plant's profile will do.
    alone = plant and not (bundle or drill or exercise)
    profile = load_plant(plant) if plant and alone else recordings.with_aliases(models.plant, plant)
    profile = load_site(site, profile).plant
    failures = [injection.parse_failure(text, profile) for text in fault or ()]
    files, run = recordings.find(paths or (), shared=True), secrets.token_hex(4)
    feed = FeedStyle(field, every)
    drills = injection.performed(models, drill or (), exercise or (), (onset, duration), feed, seed)
    names = _names([*files, *(each.unit for each, _ in drills)], unit)
    sources: list[tuple[str, Iterable[recordings.Recording]]] = [
        *((run, recordings.open_file(path, profile, hints=hints)) for path in files.values()),
        *((SYNTHETIC + run, [each]) for each, _ in drills),
    ]
    tracks = [replay.track(name, *each, start) for name, each in zip(names, sources, strict=True)]
    degradation = injection.Degradation(profile, noise, loss, failures)
    cues = replay.schedule(tracks, degradation, None if loop else repeat, seed)
    truths = zip(names[len(files) :], drills, strict=True)
    cues = injection.with_injects(cues, {name: injects for name, (_, injects) in truths})
    longest_s = max(each.span[1] - each.span[0] for each in tracks) + profile.period_s
    sent = _play(connection, cues, pace, None if loop else repeat * longest_s - profile.period_s)
    units = names[0] if len(names) == 1 else f"{len(names)} units"
    print(f"{sent:,} snapshots of {units} are on {connection.topic('snapshots')}", file=sys.stderr)


def _names(names: list[str], unit: str | None) -> list[str]:
    """The same drill twice is two units."""
    if unit is not None:
        if not unit.strip():
            raise InputError(f"--unit: expected a name, got {unit!r}")
        names = [unit] if len(names) == 1 else [f"{unit}-{name}" for name in names]
    distinct: dict[str, None] = {}
    for name in names:
        distinct[f"{name}#{len(distinct) + 1}" if name in distinct else name] = None
    return list(distinct)


def _play(
    connection: "Connection", cues: Iterator["Cue"], speed: float, total_s: float | None
) -> int:
    import asyncio
    import logging

    from rich.console import Console
    from rich.progress import Progress

    from monitor.service.signals import on_stop
    from producers.replay import publish

    async def play(bar: Progress) -> int:
        stop, task = asyncio.Event(), bar.add_task("Replaying", total=total_s)
        on_stop(stop.set)
        return await publish(connection, cues, speed, stop, lambda s: bar.update(task, completed=s))

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs each retry
    console = Console(stderr=True)
    with Progress(console=console, disable=not console.is_terminal) as bar:
        return asyncio.run(play(bar))
