"""`corewatch board` beside real workers, on a real broker."""

import asyncio
import json
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from tests.board.running import call, corewatch, served, wait_for
from tests.corewatch.program import corewatch as run
from tools import clients
from tools.broker import Broker
from tools.workers import Worker, balanced, until

pytestmark = pytest.mark.long

UNITS = 12


def options(connection):
    return "--broker", connection.broker, "--topic-prefix", connection.topic_prefix


async def replay_through_two_workers(connection):
    with Worker(connection) as first, Worker(connection) as second:
        await balanced([first, second], 6)
        drills = ["--drill=LOCA:60", *["--drill=normal"] * (UNITS - 1), "--duration=600"]
        command = corewatch("replay", *options(connection), *drills, "--speed=max", "--unit=<b>")
        subprocess.run(command, check=True)

        async def done():
            counts = [await w.total("corewatch_latency_seconds_count") for w in (first, second)]
            return sum(counts) == 60 * UNITS and counts

        assert min(await until(done, "every assessment")) > 0
        assert [await worker.stop() for worker in (first, second)] == [0, 0]
    async with clients.producer(connection) as producer:
        for topic in ("snapshots", "assessments", "alerts", "actions"):
            await producer.send_and_wait(connection.topic(topic), b"\xff{", b"junk")


def loca(address):
    fleet = call(address + "api/v1/fleet")[1]
    ended = [each for each in fleet["units"] if each["feed"] == "ended"]
    if fleet["trouble"] or len(ended) < UNITS or fleet["unreadable"] < 3:
        return None
    unit = call(f"{address}api/v1/unit?name={fleet['units'][0]['unit']}")[1]
    return unit if len(unit["times"]) == 60 and unit["alarms"] else None


def history_and_debrief(connection, unit, folder):
    lines = run("history", *options(connection), "--format", "jsonl").stdout.splitlines()
    [episode] = map(json.loads, lines)
    assert (episode["unit"], episode["scenarios"], episode["synthetic"]) == (unit, ["LOCA"], True)
    assert episode["peaks"]["LOCA"]["mean"] == pytest.approx(60, abs=5)
    assert [each["who"] for each in episode["actions"]] == ["Desk 1"] * 2
    run("report", *options(connection), "--unit", unit, "--out", folder / "debrief.html")
    assert "Why LOCA" in (folder / "debrief.html").read_text("utf-8")
    run("history", *options(connection), "--unit", unit, "--save", folder / "run.csv")
    assert "Loss of coolant" in run("assess", folder / "run.csv").stdout


def test_the_units_of_two_workers_and_actions_that_survive_a_restart(connection, tmp_path, request):
    arguments = ("board", *options(connection))
    with served(tmp_path / "first", *arguments) as (_, address):
        asyncio.run(replay_through_two_workers(connection))
        unit = wait_for(lambda: loca(address), "all units")
        assert (unit["summary"]["label"], unit["summary"]["synthetic"]) == ("LOCA", True)
        (alarm,) = [each["id"] for each in unit["alarms"] if each["subject"] == "LOCA"]
        order = {"unit": unit["summary"]["unit"], "alarms": [alarm], "who": "Desk 1"}
        for more in ({"action": "acknowledge"}, {"action": "shelve", "seconds": 3600}):
            assert call(address + "api/v1/actions", order | more)[0] == 200
        before = loca(address)

    with served(tmp_path / "second", *arguments) as (board, address):
        after = wait_for(lambda: loca(address), "the topics to be read again")
        assert (after["alarms"], after["actions"]) == (before["alarms"], before["actions"])
        assert [each["action"] for each in after["actions"]] == ["shelve", "acknowledge"]
        assert call(address + "-/ready") == (200, "ready\n")
        history_and_debrief(connection, order["unit"], tmp_path)
        page = request.getfixturevalue("page")
        page.goto(address)
        expect(page.locator(".row, .tile")).to_have_count(UNITS)
        expect(page.locator(".row .name").first).to_have_text("<b>-drill-LOCA-60")
        page.goto("about:blank")
        board.send_signal(signal.SIGTERM)
        assert board.wait(60) == 0


def test_a_lost_broker_is_shown_until_it_is_back(kafka, tmp_path):
    def trouble():
        return call(address + "api/v1/fleet")[1]["trouble"]

    with (
        Broker(tmp_path / "kafka") as broker,
        served(tmp_path / "log", "board", "--broker", broker.address) as (_, address),
    ):
        wait_for(lambda: not trouble(), "the board to be ready")
        broker.stop()
        assert broker.address in wait_for(trouble, "the board to notice")
        assert call(address + "-/ready")[0] == 503
        broker.start()
        wait_for(lambda: not trouble(), "the board to recover")
