"""The schedule and the faults on their own, and the command against a real broker."""

import asyncio
import signal
import subprocess
from itertools import islice

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import InputError
from monitor.messages import Snapshot
from producers import replay
from producers.files.recordings import Recording
from producers.simulation.injection import Degradation, Failure, parse_drill, parse_failure
from producers.simulation.stage import Stage
from tests.corewatch.program import PROGRAM, corewatch
from tests.producers.small import PLANT, same
from tools import clients
from tools.traffic import records_of

INTACT = Degradation(PLANT)


def ramp(rows, first=0):
    return Recording("", first + 10.0 * np.arange(rows), np.arange(rows)[:, None] + [100.0] * 4)


def cues(tracks, passes=1):
    found = islice(replay.schedule(tracks, INTACT, passes), 6)
    return [(due, each.unit, each.run, each.time, each.last) for due, each in found]


def test_units_start_together_whatever_their_clocks():
    tracks = [replay.track("a", "r", [ramp(2, 500)]), replay.track("b", "r", [ramp(3)])]
    assert cues(tracks) == [
        (0, "a", "r", 500, False),
        (0, "b", "r", 0, False),
        (10, "a", "r", 510, True),
        (10, "b", "r", 10, False),
        (20, "b", "r", 20, True),
    ]


def test_each_pass_is_a_new_run_from_the_start_time():
    track = replay.track("a", "r", [ramp(2), ramp(2, 20)], start=15)
    assert cues([track], 2) == [
        (0, "a", "r", 20, False),
        (10, "a", "r", 30, False),
        (20, "a", "r-2", 20, False),
        (30, "a", "r-2", 30, True),
    ]
    assert cues([track], None)[-1] == (50, "a", "r-3", 30, False)
    with pytest.raises(InputError, match="a runs from 0 to 10 s, got 11"):
        replay.track("a", "r", [ramp(2)], start=11)


@pytest.mark.parametrize("unit", ["a" * 257, "a\tb"], ids=["long", "tab"])
def test_a_name_that_a_worker_would_reject_is_refused(unit):
    with pytest.raises(InputError, match="expected a unit's name"):
        replay.track(unit, "r", [ramp(2)])


def degraded(degradation, cuts=(), seed=0):
    whole = ramp(40)
    chunks = [whole[rows] for rows in np.split(np.arange(40), sorted(cuts))]
    return np.vstack([each.values for each in degradation.apply(chunks, (0, 390), [seed])])


@pytest.mark.parametrize(
    ("fault", "readings"),
    [("drop", [np.nan] * 2), ("stick", [120, 120]), ("Drift", [120, 139 + 19 * 3 / 180])],
)
def test_a_fault_strikes_one_instrument_from_its_time(fault, readings):
    values = degraded(Degradation(PLANT, failures=[parse_failure(f"{fault}:tavg@200", PLANT)]))
    same(values[[19, 20, 39], 1], [119, *readings])
    same(values[:, [0, 2, 3]], ramp(40).values[:, :3])


@given(st.lists(st.integers(0, 40), max_size=5), st.integers(0, 99))
def test_faults_depend_on_the_seed_and_not_on_the_chunks(cuts, seed):
    failures = [Failure(fault, None, None) for fault in ("stick", "drift", "step", "spike")]
    degradation = Degradation(PLANT, True, 0.1, failures)
    same(degraded(degradation, cuts, seed), degraded(degradation, seed=seed))
    assert (degraded(degradation, seed=seed + 1)[0] != degraded(degradation, seed=seed)[0]).all()


def test_a_drill_gets_no_second_noise():
    tracks = [replay.track("a", run, [ramp(1)]) for run in ("r", "synthetic-r")]
    played = replay.schedule(tracks, Degradation(PLANT, noise=True))
    assert [each.values["P"] == 100 for _, each in played] == [False, True]


def test_a_size_is_refused_where_the_scenario_has_none(bundle):
    with pytest.raises(InputError, match="TT has no size"):
        parse_drill("tt:40", Stage(bundle), 0, 100)


@pytest.mark.parametrize("text", ["melt:P", "drop:X", "drop:P@soon", ""])
def test_a_bad_fault_is_refused(text):
    with pytest.raises(InputError, match="--fault: expected"):
        parse_failure(text, PLANT)


def published(connection):
    async def fetch():
        return [each async for each in records_of(connection, "snapshots")]

    units = {}
    for record in asyncio.run(fetch()):
        snapshot = msgspec.json.decode(record.value, type=Snapshot)
        assert record.key == snapshot.unit.encode()
        units.setdefault(snapshot.unit, []).append(snapshot)
    return units


def reach(connection):
    return ["--broker", connection.broker, "--topic-prefix", connection.topic_prefix]


def test_files_and_drills_reach_the_broker(connection, tmp_path):
    (tmp_path / "a.csv").write_text("time,P,LVPZ\n0,150,60\n10,149,\n20,148,58\n")
    options = ["--speed", "max", "--drill", "loca:40", "--duration", "100", "--fault", "drop:P@20"]
    done = corewatch("replay", tmp_path, *options, *reach(connection))
    assert "13 snapshots of 2 units" in done.stderr
    units = published(connection)
    assert [(s.time, s.values["P"], s.values["LVPZ"], s.last) for s in units["a"]] == [
        (0, 150, 60, False),
        (10, 149, None, False),
        (20, None, 58, True),
    ]
    assert [each.run.startswith("synthetic-") for each in units["drill-LOCA-40"]] == [True] * 10
    assert not units["a"][0].run.startswith("synthetic-")


def test_an_interrupted_loop_ends_its_runs(connection):
    async def first_record():
        await connection.create_topics()
        async with clients.consumer(connection) as consumer:
            consumer.subscribe([connection.topic("snapshots")])
            await asyncio.wait_for(consumer.getone(), 120)

    options = ["replay", "--loop", "--drill", "normal", "--drill", "normal", "--unit", "u"]
    with subprocess.Popen([*PROGRAM, *options, *reach(connection)]) as process:
        try:
            asyncio.run(first_record())
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    units = published(connection)
    assert "u-drill-normal" in units
    assert all([each.last for each in run][-2:] == [False, True] for run in units.values())


def test_nothing_is_sent_early(connection):
    moments = []

    async def play():
        clock = asyncio.get_running_loop().time
        cues = replay.schedule([replay.track("a", "r", [ramp(11)])], INTACT)
        moments.append(clock())
        return await replay.publish(
            connection, cues, 100, asyncio.Event(), lambda _: moments.append(clock())
        )

    assert asyncio.run(play()) == 11
    assert (np.array(moments[1:]) - moments[0] >= 0.1 * np.arange(11)).all()


def test_a_bad_file_stops_the_replay_before_anything_is_sent(connection, tmp_path):
    (tmp_path / "a.csv").write_text("time,P\n0,150\n")
    (tmp_path / "b.csv").write_text("time,P\n0,150\nsoon,150\n")
    assert "b.csv: row 3" in corewatch("replay", tmp_path, *reach(connection), status=2).stderr
    asyncio.run(connection.create_topics())
    assert not published(connection)
