"""A figure means something only if its contender does the work. Nothing here is timed."""

import asyncio
import json
import math
from importlib.util import find_spec

import msgspec
import numpy as np
import pytest

from benchmarks import bridge, live, throughput
from benchmarks.fleet import Library
from benchmarks.rig import Rig
from monitor.engine import Engine
from tests.needs import need
from tools import traffic

pytestmark = pytest.mark.long

ROUNDS = 16
NAMES = [name for name in throughput.CONTENDERS if not name.startswith("Corewatch,")]


@pytest.fixture(scope="module")
def rig(bundle, nppad, broker, tmp_path_factory):
    library = Library(nppad, bundle.plant, accidents=6)
    return Rig(bundle, library, tmp_path_factory.mktemp("bench"), broker)


@pytest.fixture(scope="module")
def fleet(rig):
    return rig.library.fleet(4, ROUNDS, share=0.75)


@pytest.fixture(scope="module")
def snapshots(fleet):
    return [each for tick in range(ROUNDS) for each in fleet.snapshots(tick)]


@pytest.fixture(scope="module")
def written(rig, fleet):
    """The values on each contender's topics. They run together, since they mostly wait."""
    need(find_spec("quixstreams"), "install the bench extra")
    assert rig.papers  # fitting would otherwise hold up the others' connections

    async def run(name):
        connection = rig.connection()
        await throughput.race(rig, connection, throughput.CONTENDERS[name], fleet)
        return {
            topic: sorted([each.value async for each in traffic.records_of(connection, topic)])
            for topic in ("assessments", "alerts")
        }

    async def run_all():
        return dict(zip(NAMES, await asyncio.gather(*map(run, NAMES)), strict=True))

    return asyncio.run(run_all())


def encoded(messages):
    return sorted(map(msgspec.json.encode, messages))


def answers(written, name):
    return [json.loads(each) for each in written[name]["assessments"]]


@pytest.mark.parametrize("name", NAMES)
def test_every_snapshot_is_answered_once(written, snapshots, name):
    answered = sorted((each["unit"], each["time"]) for each in answers(written, name))
    assert answered == sorted((each.unit, each.time) for each in snapshots)


@pytest.mark.parametrize("name", ["Corewatch", throughput.PEER, "Peer, batched, no saved state"])
def test_the_whole_engine_runs(written, bundle, snapshots, name):
    expected = Engine(bundle).assess(snapshots)
    alerts = [alert for each in expected for alert in each.alerts]
    assert alerts
    assert written[name] == {"assessments": encoded(expected), "alerts": encoded(alerts)}


@pytest.mark.parametrize(
    ("name", "outputs"),
    [
        (throughput.PLAIN, ["forecast", "scenario", "severity"]),
        ("Peer, ONNX models only", ["forecast", "scenario", "sensors"]),
    ],
)
def test_each_model_follows_the_readings(written, name, outputs):
    for output in outputs:
        assert len({str(each[output]) for each in answers(written, name)}) > 1


def test_the_ceiling_changes_nothing(written, snapshots):
    assert written["Ceiling"]["assessments"] == encoded(snapshots)


def test_the_plain_models_have_the_papers_sizes(rig):
    assert len(rig.papers.network.graph) == 18 + 1
    assert len(rig.papers.gru) / 4 == pytest.approx(1_020_000, rel=0.02)  # weights


def test_a_live_run_times_every_snapshot(rig):
    fleet = rig.library.fleet(3, live.BACKLOG.stop + 2 + live.BURSTS, share=1)
    figures = asyncio.run(live.watch(rig, fleet, periods=2, period_s=0.1))
    assert figures["Snapshots timed"] == 3 * 2
    assert math.isfinite(figures["All at once, last one out, worst, ms"])


def test_a_trip_is_during_a_span_if_it_overlaps_or_nearly():
    trips = np.array([[0, 0.9], [0, 0.99], [1.2, 1.3], [2.04, 2.5], [2.1, 4], [4, 6], [6, 7]])
    assert live.during(trips, [(5, 5), (1, 2)]).tolist() == trips[[1, 2, 3, 5]].tolist()
    assert not len(live.during(trips, []))


def test_the_bridge_is_timed_while_it_publishes(rig):
    assert asyncio.run(bridge.bridged_s(rig, 30)) > 0
