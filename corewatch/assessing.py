"""Assesses files onto standard output. Many are shared among processes, to the same result."""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from corewatch.own_models import bundle_with, named
from corewatch.processes import outputs
from corewatch.timeline import timeline
from monitor.batching import batched
from monitor.engine import Engine
from monitor.engine.forecasts import Form
from monitor.errors import InputError
from monitor.messages import Assessment
from monitor.plant import Plant
from monitor.site import load_site
from producers import offline
from producers.files import recordings
from producers.files.hints import Hints

SHARE = 32  # files that a process takes at a time. Fewer do not repay its start
MOST_JOBS = 8  # by default, since each takes half a gigabyte

Files = dict[str, Path]  # by unit


class Task(NamedTuple):
    format: str
    bundle: Path | None
    models: list[str] | None
    site: Path | None
    profile: Path | None
    hints: Hints

    def engine(self) -> Engine:
        bundle = bundle_with(self.bundle, named(self.models))
        plant = recordings.with_aliases(bundle.plant, self.profile)
        return Engine(bundle, load_site(self.site, plant))


def assess(task: Task, files: Files, jobs: int | None) -> int:
    """Returns how many files were refused."""
    engine, shares = task.engine(), list(map(dict, batched(files.items(), SHARE)))
    jobs = min(jobs or min(os.cpu_count() or 1, MOST_JOBS), len(files) // SHARE)
    if jobs < 2:
        return _write(task, engine, files)
    refused, headed = 0, False
    with closing(outputs(partial(_writer, task), shares, jobs)) as parts:
        for part, more in parts:
            if task.format == "csv" and headed:
                part.readline()
            shutil.copyfileobj(part, sys.stdout.buffer)
            refused, headed = refused + more, headed or part.tell() > 0
    return refused


def _writer(task: Task) -> Callable[[Files], int]:
    logging.disable()  # what there is to say of the models and the site has been said
    engine = task.engine()
    logging.disable(logging.NOTSET)
    return partial(_write, task, engine)


def _write(task: Task, engine: Engine, files: Files) -> int:
    refused = []

    def usable() -> Iterator[recordings.Opened]:
        for unit, path in files.items():
            try:
                yield recordings.open_file(path, engine.plant, unit, task.hints)
            except InputError as error:  # one bad file must not cost the others
                refused.append(path)
                sys.stderr.write(f"corewatch: {error}\n")  # in one piece, among other processes'

    write, forecasts = WRITERS[task.format]
    write(offline.assess(engine.fresh(), usable(), forecasts), engine.plant)
    return len(refused)


def _table(pieces: Iterable[list[Assessment]], plant: Plant) -> None:
    for _, assessments in groupby(chain.from_iterable(pieces), lambda each: each.unit):
        print(*timeline(assessments, plant), sep="\n", end="\n\n")


def _jsonl(pieces: Iterable[list[Assessment]], plant: Plant) -> None:
    sys.stdout.buffer.writelines(map(msgspec.json.Encoder().encode_lines, pieces))


def _csv(pieces: Iterable[list[Assessment]], plant: Plant) -> None:
    from corewatch.frames import to_csv, to_frames

    for number, frame in enumerate(to_frames(pieces, plant)):
        sys.stdout.buffer.write(to_csv(frame, header=number == 0).encode())


WRITERS: dict[str, tuple[Callable[..., None], Form]] = {
    "table": (_table, "none"),
    "jsonl": (_jsonl, "json"),
    "csv": (_csv, "lists"),
}
