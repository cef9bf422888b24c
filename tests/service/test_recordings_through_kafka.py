"""The main job: `replay` to `serve`, read back with kcat."""

import asyncio
import csv
import json
import subprocess
import sys

import pytest

from monitor.kafka.connection import Connection
from tests.needs import program
from tools.traffic import drained
from tools.workers import Worker

RUNS = {"loca": "LOCA/53", "slbic": "SLBIC/33", "sgatr": "SGATR/63", "md": "MD/53"}
BLANKED = ("P", "LVPZ")


def output(*command):
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=300).stdout
    return [json.loads(line) for line in lines.splitlines()]


def corewatch(*arguments):
    return output(sys.executable, "-m", "corewatch", *map(str, arguments))


@pytest.fixture(scope="module")
def folder(nppad, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for unit, run in RUNS.items():
        source = nppad / "Operation_csv_data" / f"{run}.csv"
        (folder / f"{unit}.csv").write_bytes(source.read_bytes())
    rows = list(csv.DictReader((folder / "loca.csv").read_text().splitlines()))
    with (folder / "blanked.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            writer.writerow(row | dict.fromkeys(BLANKED if float(row["TIME"]) >= 200 else ()))
    return folder


@pytest.fixture(scope="module")
def topics(broker, folder):
    kcat, connection = program("kcat"), Connection(broker, "recordings")

    async def serve():
        with Worker(connection, checkpoint_s=0) as worker:
            await worker.ready()
            target = ["--broker", broker, "--topic-prefix", connection.topic_prefix]
            corewatch("replay", folder, "--speed", "max", *target)
            await drained(connection)
            assert await worker.stop() == 0

    asyncio.run(serve())
    return {
        name: output(kcat, "-C", "-b", broker, "-t", connection.topic(name), "-e", "-q")
        for name in ("assessments", "alerts", "rejected")
    }


def of(unit, records):
    return [each for each in records if each["unit"] == unit]


@pytest.mark.parametrize(
    ("unit", "scenario", "size"),
    [("loca", "LOCA", 53), ("slbic", "SLBIC", 33), ("sgatr", "SGATR", 63), ("blanked", "LOCA", 53)],
)
def test_an_accident_gives_its_alert_and_its_size(topics, unit, scenario, size):
    alerts = [each for each in of(unit, topics["alerts"]) if each["kind"] == "scenario"]
    named = [(each["subject"], each["state"]) for each in alerts if each["subject"] != "unknown"]
    assert named == [(scenario, "raised")]
    assessments = of(unit, topics["assessments"])
    for assessment in (next(each for each in assessments if each["time"] == 600), assessments[-1]):
        assert assessment["scenario"]["label"] == scenario
        assert assessment["severity"]["mean"] == pytest.approx(size, abs=5)


def test_a_harmless_run_gives_no_alert(topics):
    assert of("md", topics["assessments"]) and not of("md", topics["alerts"])


def test_blanked_instruments_show_as_missing(topics):
    for each in of("blanked", topics["assessments"]):
        missing = {tag for tag, state in each["sensors"].items() if state == "missing"}
        assert missing == set(BLANKED if each["time"] >= 200 else ())


def without_run(records):
    """Each replay is a new run, and ids derive from it. So number the ids in order of use."""
    numbers = {}

    def renamed(value, name=None):
        if isinstance(value, dict):
            return {key: renamed(each, key) for key, each in value.items() if key != "run"}
        if isinstance(value, list):
            return [renamed(each, name) for each in value]
        is_id = name in ("id", "cause", "standing") and value
        return numbers.setdefault(value, len(numbers)) if is_id else value

    return renamed(sorted(records, key=lambda each: each["unit"]))


def test_assess_gives_the_same(topics, folder):
    offline = corewatch("assess", folder, "--format", "jsonl")
    assert {each["unit"] for each in offline} == {*RUNS, "blanked"}
    assert without_run(topics["assessments"]) == without_run(offline)
    alerts = [alert for each in offline for alert in each["alerts"]]
    assert without_run(topics["alerts"]) == without_run(alerts)
    assert topics["rejected"] == []
