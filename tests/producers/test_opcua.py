"""The bridge, against real OPC UA servers and a real broker."""

import asyncio
import json
import os
import re
import signal
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.kafka.connection import Connection
from monitor.site import load_site
from producers.files.recordings import Recording
from producers.opcua import bridge as limits
from producers.opcua.access import Access, identity_in
from producers.opcua.bridge import Bridge
from producers.opcua.running import browse
from producers.opcua.sampling import Sampler
from producers.opcua.simulator import Simulator
from producers.simulation.drills import drill
from tests.board.running import call, corewatch, process, wait_for
from tests.corewatch.program import corewatch as run
from tests.needs import program
from tools import traffic
from tools.broker import Broker, free_port
from tools.workers import Worker, until


def sampled(changes, until_s=50):
    """Each change is (tag, value, stamp, arrival). The server answers every second."""
    sampler, found = Sampler(10), {}
    for now in range(until_s):
        for tag, value, stamp, arrival in changes:
            if arrival == now:
                sampler.change(tag, value, stamp, now)
        found |= dict(sampler.poll(now))
    return found


def test_a_snapshot_has_the_values_that_stood_at_its_time_on_the_sources_clock():
    ticking = [("P", n, 1000 + n, n + 3) for n in range(45)]
    found = sampled([("T", 7, -5e6, 0), ("T", 8, 1021, 24), *ticking])
    assert found == {1000 + n: {"P": n, "T": 7 + (n > 21)} for n in (10, 20, 30, 40)}


def test_one_device_with_a_wrong_clock_moves_nothing_and_is_still_read():
    stamps = {"P": 1000, "T": 1000, "odd": 9000}
    found = sampled([(tag, n, start + n, n) for tag, start in stamps.items() for n in range(45)])
    assert list(found) == [1010, 1020, 1030, 1040]
    assert found[1030] == {"P": 30, "T": 30, "odd": 30}


def test_values_that_never_change_are_not_published_as_fresh():
    assert sampled([("P", 155, 0, 0)]) == {}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "--server-cert"),
        ({"url": "opc.tcp://desk:word@127.0.0.1"}, "no login in the address"),
        ({"url": "127.0.0.1:4840"}, "such as opc.tcp"),
        ({"insecure": True, "username": "desk"}, "would give the password"),
    ],
)
def test_it_is_secure_unless_told_otherwise(tmp_path, settings, cause):
    given = {"url": "opc.tcp://127.0.0.1:4840", "server_cert": None, "identity": tmp_path}
    with pytest.raises(InputError, match=cause) as refusal:
        Access(**given | settings)
    assert "word@" not in str(refusal.value)


def recording_of(values):
    return Recording("", 10.0 * np.arange(len(values)), values)


def test_browse_begins_under_a_node_that_is_named_as_it_names_them(bundle, tmp_path):
    simulator = Simulator(bundle.plant, recording_of(drill(bundle, "normal")), 1, tmp_path / "s")

    async def play():
        async with simulator.serving() as url:
            access = Access(url, simulator.certificate, tmp_path / "c")
            assert {path[0]: n for path, n in await browse(access, None)} == simulator.nodes
            assert await browse(access, simulator.nodes["P"]) == []
            with pytest.raises(InputError, match="no namespace"):
                await browse(access, "nsu=urn:elsewhere;s=P")

    asyncio.run(play())


@pytest.mark.long
def test_another_certificate_is_refused_and_a_backlog_is_bounded(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BACKLOG", 5)
    simulator = Simulator(bundle.plant, recording_of(drill(bundle, "normal")), 50, tmp_path / "s")

    async def play():
        _, stranger = await identity_in(tmp_path / "other", "urn:other")
        async with simulator.serving() as url:
            with pytest.raises(InputError, match="certificate is not"):
                await browse(Access(url, stranger, tmp_path / "c"), None)
            site = replace(load_site(None, bundle.plant), opcua=simulator.nodes)
            access = Access(url, simulator.certificate, tmp_path / "c")
            bridge = Bridge(site, "u", access, Connection(f"127.0.0.1:{free_port()}"))
            listening = asyncio.create_task(bridge.listen())
            value = bridge._registry.get_sample_value
            await until(lambda: value("corewatch_bridge_dropped_total"), "a full backlog")
            assert value("corewatch_bridge_backlog") == 5
            listening.cancel()

    asyncio.run(play())


async def records(connection, topic):
    return [json.loads(each.value) async for each in traffic.records_of(connection, topic)]


def port_of(log):
    return wait_for(lambda: re.search(r'"port": (\d+)', log.read_text()), "the bridge")[1]


@pytest.mark.long
def test_a_loca_through_a_server_restart_and_a_broker_restart(kafka, bundle, tmp_path):
    values, speed, port = drill(bundle, "LOCA", 20, onset_s=500, duration_s=4800), 30, free_port()
    simulator = Simulator(bundle.plant, recording_of(values), speed, tmp_path / "server")
    site = tmp_path / "site.toml"
    site.write_text(
        "format = 1\n[opcua]\n" + "\n".join(f'{t} = "{n}"' for t, n in simulator.nodes.items())
    )

    async def play(broker):
        connection = Connection(broker.address)
        await identity_in(tmp_path / "server", "urn:corewatch:simulator:server")
        options = "--server-cert", simulator.certificate, "--identity", tmp_path / "client"
        options += "--site", site, "--broker", broker.address, "--port", 0
        command = corewatch("bridge", "opcua", f"opc.tcp://127.0.0.1:{port}", *options)

        async def reached(seconds):
            said = await records(connection, "assessments")
            return said and said[-1]["time"] >= simulator.origin + seconds

        with (
            Worker(connection, silence_s=3) as worker,
            process(tmp_path / "log", command) as bridge,
        ):
            await worker.ready()
            health = f"http://127.0.0.1:{port_of(tmp_path / 'log')}/"
            assert call(health + "-/ready")[0] == 503
            async with simulator.serving(port):
                await until(lambda: reached(700), "the accident")
            await asyncio.sleep(6)
            async with simulator.serving(port):
                await until(lambda: reached(1150), "the server's return")
                await asyncio.to_thread(broker.stop)
                await asyncio.to_thread(broker.start)
                await until(lambda: reached(2000), "the broker's return")
                assert "corewatch_bridge_dropped_total 0.0" in call(health + "metrics")[1]
                bridge.send_signal(signal.SIGTERM)
                assert await asyncio.to_thread(bridge.wait, 60) == 0
        return await records(connection, "assessments"), await records(connection, "alerts")

    with Broker(tmp_path / "kafka") as broker:
        said, alerts = asyncio.run(play(broker))
    rows = sorted({round(each["time"] - simulator.origin) // 10 for each in said})
    gaps = [(before, after) for before, after in pairwise(rows) if after > before + 1]
    assert len(gaps) == 1, gaps  # the server's outage, and no other
    offline = Engine(bundle).assess(recording_of(values).snapshots(bundle.plant))
    assert said[-1]["severity"]["mean"] == pytest.approx(offline[rows[-1]].severity.mean, abs=1)
    [ours] = [each for each in alerts if each["kind"] == "scenario"]
    [theirs] = [each for one in offline for each in one.alerts if each.kind == "scenario"]
    assert (ours["subject"], ours["time"] - simulator.origin) == (theirs.subject, theirs.time)
    before_the_gap = simulator.origin + 10 * rows[(np.diff(rows) > 1).argmax()]
    silence = next(each for each in alerts if each["kind"] == "feed")
    assert (silence["subject"], silence["time"]) == ("silent", before_the_gap)


@pytest.mark.long
def test_one_command_plays_a_drill_through_a_local_server(connection, tmp_path):
    reach = "--broker", connection.broker, "--topic-prefix", connection.topic_prefix
    command = corewatch("bridge", "opcua", "--drill", "LOCA:40", "--speed", 50, "--port", 0, *reach)

    async def published():
        await connection.create_topics()
        return await until(lambda: records(connection, "snapshots"), "a snapshot")

    with process(tmp_path / "log", command):
        first = asyncio.run(published())[0]
    assert (first["unit"], len(first["values"])) == ("synthetic-unit-1", 46)


@pytest.mark.long
def test_an_independent_server_with_its_own_units_statuses_and_login(
    connection, tmp_path, monkeypatch
):
    install = [program("npm"), "install", "--silent", "--prefix", tmp_path, "node-opcua@2.182.2"]
    subprocess.run(install, check=True)
    port, script = free_port(), Path(__file__).with_name("opcua_server.js")
    server = [program("node"), script, str(port), tmp_path / "pki"]
    monkeypatch.setenv("COREWATCH_OPCUA_PASSWORD", "not-a-secret")
    with process(tmp_path / "server", server, NODE_PATH=os.fspath(tmp_path / "node_modules")):
        ready = wait_for(
            lambda: re.search(r"ready (.+)", (tmp_path / "server").read_text()), "node"
        )
        access = f"opc.tcp://127.0.0.1:{port}", "--server-cert", ready[1], "--username", "desk"
        access += "--identity", tmp_path / "client"
        (site := tmp_path / "site.toml").write_text(
            run("bridge", "browse", *access).stdout, "utf-8"
        )
        assert '# "Unit 1/Wind" is' in site.read_text("utf-8")
        reach = "--broker", connection.broker, "--topic-prefix", connection.topic_prefix

        async def published():
            await connection.create_topics()
            return await until(lambda: records(connection, "snapshots"), "a snapshot")

        command = corewatch("bridge", "opcua", *access, "--site", site, "--port", 0, *reach)
        with process(tmp_path / "log", command):
            values = asyncio.run(published())[0]["values"]
    expected = {"P": 155, "TAVG": 310, "LVPZ": None, "PWR": None}
    assert values == pytest.approx(expected, abs=0.1)
    assert "not-a-secret" not in (tmp_path / "log").read_text()
