"""The model work alone, in this process: the engine beside the papers' models."""

import time
from collections.abc import Callable, Iterable, Sized
from itertools import chain
from typing import Any

import numpy as np

from benchmarks.fleet import CALM_ROUNDS, MIXES, Fleet
from benchmarks.rig import Rig, Table
from monitor.batching import batched
from monitor.bundle import onnx_function
from monitor.engine import Engine
from monitor.messages import Snapshot
from monitor.models.windows import WINDOW, Scaling
from monitor.service.worker import BATCH
from producers import offline
from producers.files.recordings import Recording
from producers.simulation.faults import with_noise

ROUNDS = CALM_ROUNDS + 20
LEARNT = 60  # rounds in which a unit at a site learns its normal
PASSES = 3  # the quickest counts, since other work on the machine only ever adds


async def measure(rig: Rig) -> Table:
    with offline.rare_collections():  # as the commands do
        passes = [_plain(rig) | _engine(rig) | _forecasters(rig) for _ in range(PASSES)]
    costs = {name: min(each[name] for each in passes) for name in passes[0]}
    plain = costs["Plain build, all three"]
    return Table(
        "Model work on one core",
        ["Work", "µs a snapshot", "Snapshots a CPU-second", "Times the plain build"],
        [
            [name, f"{1e6 * s:,.0f}", f"{1 / s:,.0f}", f"{plain / s:.1f}"]
            for name, s in costs.items()
        ],
    )


def _plain(rig: Rig) -> dict[str, float]:
    fleet, papers = rig.library.fleet(rig.scaled(25), ROUNDS, 1), rig.papers
    singles = list(_singles(fleet))
    rows = [[(s.unit, np.array(list(s.values.values())))] for [s] in singles]
    papers.assess("warm-up", singles[0][0].values)
    return {
        "Plain build, GRU": cost_s(lambda each: papers.forecast(*each[0]), rows),
        "Plain build, tree": cost_s(lambda each: papers.scenario(each[0][1]), rows),
        "Plain build, pgmpy": cost_s(lambda each: papers.severity(each[0].values), singles),
        "Plain build, all three": cost_s(lambda s: papers.assess(s[0].unit, s[0].values), singles),
    }


def _engine(rig: Rig) -> dict[str, float]:
    engine, library, units = Engine(rig.bundle), rig.library, rig.scaled(1000)
    costs = {
        f"Engine, {units:,} units, {mix}": _fleet_s(engine, library.fleet(units, ROUNDS, share))
        for mix, share in MIXES.items()
    }
    large = library.fleet(10 * units, ROUNDS, MIXES["one in ten"])
    costs[f"Engine, {large.units:,} units, one in ten"] = _fleet_s(engine, large)
    at_sites = library.fleet(units // 2 + 1, LEARNT + ROUNDS, MIXES["one in ten"], lead=LEARNT)
    costs["Engine, on sites' feeds, one in ten"] = _fleet_s(engine, at_sites, LEARNT + CALM_ROUNDS)
    costs["Engine, whole recordings"] = _engine_s(engine.fresh(), _recordings(rig))
    late = library.fleet(rig.scaled(200), ROUNDS + 20, MIXES["all accidents"])
    joined = map(late.snapshots, range(ROUNDS, ROUNDS + 20))
    costs["Engine, all first seen in mid-accident"] = _engine_s(engine.fresh(), joined)
    singles = _singles(library.fleet(rig.scaled(30), ROUNDS, MIXES["one in ten"]))
    return costs | {"Engine, one snapshot a call": _engine_s(engine.fresh(), singles)}


def _forecasters(rig: Rig) -> dict[str, float]:
    """The paper's network and ours on the same batch of windows. Ours includes its features."""
    model, scaling = rig.bundle.model("forecaster"), Scaling.of(rig.bundle.arrays("normal"))
    shape = (rig.scaled(256), WINDOW, len(rig.bundle.plant.tags))
    windows = np.random.default_rng(0).standard_normal(shape, np.float32)
    works = {
        "The paper's GRU, in a batch": onnx_function(rig.papers.gru),
        "Our forecaster, in a batch": lambda w: model(scaling.features(w).planes),
    }
    for work in works.values():
        work(windows)
    return {name: cost_s(work, [windows] * 5) for name, work in works.items()}


def _fleet_s(models: Engine, fleet: Fleet, calm: int = CALM_ROUNDS) -> float:
    """In the batches that a worker makes."""
    engine = models.fresh()
    _engine_s(engine, _batches(fleet, range(calm)))
    return _engine_s(engine, _batches(fleet, range(calm, len(fleet.values))))


def _engine_s(engine: Engine, batches: Iterable[list[Snapshot]]) -> float:
    """Every assessment is made in full, and dropped piece by piece as a worker and `assess` do."""
    return cost_s(lambda batch: sum(map(len, engine.pieces(batch))), batches)


def _batches(fleet: Fleet, rounds: range) -> Iterable[list[Snapshot]]:
    for snapshots in map(fleet.snapshots, rounds):
        yield from batched(snapshots, BATCH)


def _singles(fleet: Fleet) -> Iterable[list[Snapshot]]:
    return ([each] for each in chain.from_iterable(map(fleet.snapshots, range(ROUNDS))))


def _recordings(rig: Rig) -> Iterable[list[Snapshot]]:
    """One after another, in the batches that `assess` makes."""
    plant, rng, feed = rig.bundle.plant, np.random.default_rng(0), []
    for number, run in enumerate(list(rig.library.accidents.values())[: rig.scaled(50)]):
        noisy = Recording(str(number), run.times, with_noise(plant, run.values, rng))
        feed += noisy.snapshots(plant)
    return batched(feed, offline.BATCH)


def cost_s(work: Callable[[Any], object], batches: Iterable[Sized]) -> float:
    """Processor time an item. Making the batches does not count."""
    spent, items = 0.0, 0
    for batch in batches:
        began = time.process_time()
        work(batch)
        spent, items = spent + time.process_time() - began, items + len(batch)
    return spent / items
