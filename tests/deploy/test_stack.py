"""The compose file's commands, with real Kafka, Prometheus and Alertmanager, on loopback."""

import re
import subprocess

import pytest

from tests.board.running import call, printed_address, wait_for
from tests.deploy.stack import DEPLOY, Stack, queries
from tests.needs import program

pytestmark = pytest.mark.long

CHOICES = {"unit": "drill-LOCA-70", "tag": "P", "horizon": "60", "instrument": "TRB"}


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), broker) as stack:
        stack.alertmanager()
        stack.prometheus()
        stack.service("worker")
        stack.board = stack.service("board")
        wait_for(lambda: stack.healthy("worker") and stack.healthy("board"), "the health checks")
        stack.service("replay", "--fault=drop:CNH2@0")  # so that the fault panels have data
        wait_for(lambda: loca_alerts(stack), "a LOCA alert at the webhook")
        yield stack


def loca_alerts(stack):
    return [each for each in stack.delivered if each["labels"].get("subject") == "LOCA"]


def test_alertmanager_delivers_the_loss_of_coolant(stack):
    alert = loca_alerts(stack)[0]
    assert (alert["status"], alert["labels"]["priority"]) == ("firing", "high")
    assert alert["annotations"]["summary"] == "drill-LOCA-70: scenario LOCA"


def test_the_board_shows_the_replay(stack):
    address = printed_address(stack.board, stack.folder / "board.log")
    units = call(address + "api/v1/fleet")[1]["units"]
    assert {each["unit"] for each in units} == {"drill-LOCA-70", "drill-SGATR-70", "drill-normal"}


def test_promtool_passes_the_metrics(stack):
    text = call(stack.url("8000", "metrics"))[1]
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


@pytest.mark.parametrize("name", ["service"])
def test_a_real_run_fills_every_panel(stack, name):
    for expr in queries(name, CHOICES).values():
        wait_for(lambda expr=expr: stack.query(f"last_over_time(({expr})[5m:1s])"), expr)


def test_the_rules_read_only_metrics_that_exist(stack):
    names = set(re.findall(r"corewatch_\w+", (DEPLOY / "prometheus" / "rules.yml").read_text()))
    assert len(names) > 5 and [name for name in names if not stack.query(name)] == []
