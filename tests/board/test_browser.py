"""The page in headless Chromium."""

import re
import signal

import pytest
from aiohttp import web
from msgspec.structs import replace
from playwright.sync_api import expect

from monitor.board.api import Board
from monitor.board.fleet import Fleet
from monitor.messages import Forecast, Severity
from monitor.plant import Instrument, Outlook, Plant, ScenarioKind
from monitor.service.http import health_routes
from tests.board.records import alarmed, alert, assessment, snapshot
from tests.board.running import served, threaded

HTML = '<img src=x onerror="document.title=1"><b>&amp;'


def press(page, name):
    page.get_by_role("button", name=re.compile(f"^{name}")).first.click()


@pytest.mark.long
def test_an_instructor_runs_an_exercise(page, tmp_path):
    with served(tmp_path / "log", "demo") as (demo, address):
        page.goto(address)
        healthy = page.locator(".row", has_text="drill-4")
        expect(healthy).to_contain_text("synthetic drill")
        healthy.click()
        page.get_by_label("Scenario", exact=True).select_option("LOCA")
        page.get_by_label("Size").fill("70")
        press(page, "Start drill")
        alarm = page.locator(".alarm", has_text="Loss of coolant")
        expect(alarm).to_contain_text("Unacknowledged")
        expect(page.locator(".flag")).to_have_text("high")
        expect(page.locator(".trend .js-plotly-plot")).to_have_count(10)

        alarm.get_by_role("button", name="Acknowledge").click()
        page.get_by_label("Your name").fill("Desk 1")
        page.keyboard.press("Enter")
        expect(alarm).to_contain_text("Acknowledged by Desk 1")
        alarm.get_by_role("button", name="Shelve").click()
        page.get_by_label("Reason").fill("exercise")
        page.keyboard.press("Enter")
        expect(page.locator(".log")).to_contain_text(re.compile("shelved LOCA until .*: exercise"))

        press(page, "Explain this moment")
        expect(page.locator(".attribution").first).to_contain_text("LOCA")
        page.get_by_label("Instrument", exact=True).select_option("LVPZ")
        press(page, "Fail")
        expect(page.locator(".trend", has_text="LVPZ")).to_contain_text("missing")

        page.get_by_label("Speed").select_option("20")
        press(page, "Cut feed")
        expect(page.locator(".age")).to_contain_text("STALE")
        expect(page.locator(".alarm", has_text="No usable snapshot")).to_be_visible()
        press(page, "Pause")
        expect(page.get_by_role("alert")).to_contain_text("DATA IS STALE")
        assert page.errors == []

        demo.send_signal(signal.SIGTERM)
        assert demo.wait(60) == 0
        expect(page.get_by_role("alert")).to_contain_text("CONNECTION LOST")
        leave(page)


def leave(page):
    """Chromium itself logs each request that finds no server, or is refused."""
    page.goto("about:blank")
    page.errors[:] = [each for each in page.errors if "Failed to load resource" not in each]


def test_a_plant_with_no_safety_functions_and_names_in_html(page, bundle):
    tags = [HTML, *(f"A_VERY_LONG_TAG_OF_ANOTHER_SIMULATOR_{n}" for n in range(73))]
    instruments = tuple(Instrument(tag, HTML, HTML, 0, 9, 0.1) for tag in tags)
    plant = Plant(1, HTML, 1, Outlook((HTML,), (5,)), instruments, (ScenarioKind(HTML, HTML),))
    fleet, raised = Fleet(plant, 30), replace(alert(HTML, HTML), message=HTML)
    forecast = Forecast([5], {HTML: [2]}, {HTML: [1]}, {HTML: [3]}, True)
    said = assessment(HTML, 0, HTML, [raised], forecast=forecast, severity=Severity(5, 4, 6))
    for record in (snapshot(HTML, **{HTML: 2.0}), raised, said):
        fleet.take(record, 0)
    with threaded(Board(bundle, fleet, clock=lambda: 0).application(None)) as address:
        page.goto(address)
        expect(page.locator(".row .name")).to_have_text(HTML)
        expect(page.locator(".heads")).to_have_text("UnitWhatHow bad")
        page.locator(".row").click()
        expect(page.locator(".trend .js-plotly-plot")).to_have_count(1)
        expect(page.locator(".instrument")).to_have_count(74)
        press(page, "Acknowledge")
        page.get_by_label("Your name").fill(HTML)
        page.keyboard.press("Enter")
        expect(page.locator(".log")).to_contain_text(f"{HTML} acknowledged {HTML}")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.querySelector('main').scrollWidth") <= 1440
        page.goto("about:blank")


def test_an_event_is_not_ruled_out_without_its_instrument(page, bundle):
    fleet = Fleet(bundle.plant, 30)
    for unit, level, sensors in (("seen", 8.0, {}), ("lost", None, {"LVCR": "missing"})):
        fleet.take(snapshot(unit, RHRD=-7.0, LVCR=level), 0)
        alarmed(fleet, unit, sensors=sensors)
    with threaded(Board(bundle, fleet, clock=lambda: 0).application(None)) as address:
        page.goto(address)
        words = ["Core uncovery: not known", "No core uncovery expected in 60 min"]
        expect(page.locator(".time .none")).to_have_text(words)
        page.goto("about:blank")


@pytest.mark.long
def test_a_thousand_units_behind_a_token(page, bundle):
    fleet, token = Fleet(bundle.plant, 30), "as+base64/writes+it=="
    for number in range(999):
        fleet.take(assessment(f"unit-{number}"), 0)
    alarmed(fleet, "zebra")
    with threaded(Board(bundle, fleet, clock=lambda: 0).application(token)) as address:
        page.goto(address)
        expect(page.get_by_text("This board needs its token")).to_be_visible()
        page.goto(f"{address}#token={token}")
        expect(page.locator(".row .name")).to_have_text("zebra")
        expect(page.locator(".tile")).to_have_count(999)
        assert token not in page.url
        page.get_by_label("Find a unit").fill("unit-998")
        expect(page.locator(".row .name")).to_have_text("unit-998")
        leave(page)


def test_another_site_cannot_act_from_the_browser(page, bundle):
    fleet = Fleet(bundle.plant, 30)
    order = {"action": "acknowledge", "unit": "u", "alarms": [alarmed(fleet).id], "who": "A"}
    send = """async ([url, order]) => {
      const post = {method: "POST", body: JSON.stringify(order)};
      const typed = {...post, headers: {"Content-Type": "application/json"}};
      await Promise.allSettled([fetch(url, {...post, mode: "no-cors"}), fetch(url, typed)]);
    }"""
    other = web.Application()
    other.add_routes(health_routes(lambda: None))
    with threaded(Board(bundle, fleet).application(None)) as address, threaded(other) as elsewhere:
        for origin, actions in ((elsewhere + "-/healthy", 0), (address, 1)):
            page.goto(origin)
            page.evaluate(send, [address + "api/v1/actions", order])
            assert len(fleet.actions.recent(None, 9)) == actions
        page.goto("about:blank")
        page.errors.clear()  # the refusals
