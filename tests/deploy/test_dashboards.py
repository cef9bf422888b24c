"""Every panel's query, put to a real Prometheus that scrapes known assessments."""

from contextlib import suppress

import pytest
from aiohttp import web
from msgspec.structs import replace

from monitor.messages import Snapshot
from monitor.plant import Quantity
from monitor.service.metrics import Metrics
from tests.board.running import threaded, wait_for
from tests.deploy.stack import Stack, queries
from tests.service.assessments import BARE, TROUBLED

pytestmark = pytest.mark.long

CHOICES = {"fault": "LOCA", "quantity": "leak_flow", "tag": "P", "horizon": "60", "instrument": "P"}
UNIT = queries("unit", CHOICES | {"unit": TROUBLED.unit})
FLEET = queries("fleet", {})


@pytest.fixture(scope="module")
def stack(plant, tmp_path_factory):
    leak = Quantity("leak_flow", "leak flow", "t/h", ("WLR",))
    metrics, app = Metrics(replace(plant, inferred=(leak,)), "id"), web.Application()
    results = [replace(BARE, unexplained=True), TROUBLED]
    metrics.observe([Snapshot(each.unit, each.time, {"P": 100}) for each in results], results)
    app.add_routes(metrics.routes())

    def scraped():
        with suppress(OSError, AssertionError):  # it is still starting
            return stack.query("corewatch_build_info")

    with threaded(app) as address, Stack(tmp_path_factory.mktemp("prometheus")) as stack:
        stack.ports["8000"] = address.strip("/").rpartition(":")[2]
        stack.prometheus()
        wait_for(scraped, "the first scrape")
        yield stack


def rows(stack, expr):
    """Each row's labels in order of their names, and its value."""
    found = ((each["metric"], float(each["value"][1])) for each in stack.query(expr))
    return sorted((*map(labels.get, sorted(labels)), value) for labels, value in found)


def test_no_panel_is_empty(stack):
    assert len(UNIT) > 30
    assert [panel for panel, expr in [*UNIT.items(), *FLEET.items()] if not stack.query(expr)] == []


def test_the_fleet_lists_each_fault_in_its_own_unit_and_the_barriers(stack):
    def table(title):
        return rows(stack, FLEET["table", title, "__auto"])

    assert table("What") == [
        ("LOCA", "troubled", 0.999),
        ("SGATR", "troubled", 0.8),
        ("and something unexplained", "troubled", 1),
        ("unknown", "bare", 1),
    ]
    assert table("How bad") == [
        ("cm²", "LOCA", "troubled", 94),
        ("points", "SGATR", "troubled", 20),
    ]
    assert table("Barriers not intact") == [("coolant system", "troubled", 3)]


@pytest.mark.parametrize(
    ("panel", "expected"),
    [
        (("table", "Faults", "__auto"), [("LOCA", 300), ("SGATR", 150)]),
        (("timeseries", "LOCA: size", "{{measure}}"), [("cm²", 94)]),
        (("timeseries", "LOCA: size", "low"), [(92,)]),
        (("timeseries", "leak_flow, inferred", "high"), [(340,)]),
        (("timeseries", "Departure from normal", "limit"), [(1,)]),
        (("stat", "Its own normal", "__auto"), [(1,)]),
        (("table", "Learnt offset", "__auto"), [("P", 0.4)]),
    ],
)
def test_a_units_panel(stack, panel, expected):
    assert rows(stack, UNIT[panel]) == expected


def test_a_bundle_with_no_scenarios_or_forecasts_shows_its_departure(stack):
    nothing = dict.fromkeys(("fault", "quantity", "tag", "horizon"), "")
    panels = queries("unit", CHOICES | nothing | {"unit": BARE.unit})
    shown = {panel: rows(stack, expr) for panel, expr in panels.items() if panel[0] != "variable"}
    assert shown["stat", "Scenario", "{{scenario}}"] == [("unknown", "bare", 1)]
    assert shown["timeseries", "Departure from normal", "score"] == [(7.5,)]
    assert shown["table", "Instruments that show the departure", "__auto"] == [
        ("pressuriser pressure", "bar", "P", -55.5)
    ]
