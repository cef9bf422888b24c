"""Recordings straight through the engine, with no broker and no clock."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from monitor.batching import batched
from monitor.engine import Engine
from monitor.engine.forecasts import Form
from monitor.messages import Assessment
from producers.files.recordings import Recording, snapshots

BATCH = 8192  # some 20 runs, which share the cost of each tick


def assess(
    engine: Engine, runs: Iterable[Iterable[Recording]], forecasts: Form = "lists"
) -> Iterator[list[Assessment]]:
    """The runs' assessments in pieces, one run after another. A run is one unit's chunks."""
    feed = chain.from_iterable(snapshots(run, engine.plant) for run in runs)
    with rare_collections():
        for batch in batched(feed, BATCH):
            for piece in engine.pieces(batch, forecasts):
                yield [each for each in piece if isinstance(each, Assessment)]


@contextmanager
def rare_collections() -> Iterator[None]:
    """Forecasts are so many lists that looking for cycles, of which they have none, is costly."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
