"""The page in headless Chromium."""

import re
import signal
from contextlib import contextmanager

import pytest
from aiohttp import web
from msgspec.structs import replace
from playwright.sync_api import expect

import corewatch
from monitor.board.guard import Tokens
from monitor.messages import Forecast, Severity
from monitor.plant import Instrument, Outlook, Plant, ScenarioKind
from monitor.service.http import health_routes
from tests.board.records import alarmed, alert, assessment, board_of, fleet_of, said, snapshot
from tests.board.running import call, served, threaded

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
        expect(page.locator(".trend .js-plotly-plot")).to_have_count(12)

        alarm.get_by_role("button", name="Acknowledge").click()
        page.get_by_label("Your name").fill("Desk 1")
        page.keyboard.press("Enter")
        expect(alarm).to_contain_text("Acknowledged by Desk 1")
        page.wait_for_timeout(800)
        alarm.get_by_role("button", name="Shelve").click()
        page.get_by_label("Reason").fill("exercise")
        page.keyboard.press("Enter")
        expect(page.locator(".log")).to_contain_text(
            re.compile(r"shelved Loss .* \(high\) for 15 min: exercise")
        )

        press(page, "Explain this moment")
        expect(page.locator(".attribution").first).to_contain_text("LOCA")
        page.get_by_label("Instrument", exact=True).select_option("LVPZ")
        press(page, "Fail")
        expect(page.locator(".trend", has_text="LVPZ")).to_contain_text("the others imply")
        expect(page.locator("footer")).to_contain_text("LVPZ goes dead: repair")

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
    plant = Plant(
        1, HTML, 1, Outlook((HTML,), (5,)), instruments, scenarios=(ScenarioKind(HTML, HTML),)
    )
    fleet, raised = fleet_of(plant), replace(alert(HTML, HTML), message=HTML)
    forecast = Forecast([5], {HTML: [2]}, {HTML: [1]}, {HTML: [3]}, True)
    result = assessment(HTML, 0, HTML, [raised], forecast=forecast, severity=Severity(5, 4, 6))
    for record in (snapshot(HTML, **{HTML: 2.0}), raised, result):
        fleet.take(record, 0)
    with threaded(board_of(bundle, fleet).application(Tokens())) as address:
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
    fleet = fleet_of(bundle.plant)
    for unit, sensors in (("seen", {}), ("lost", {"LVCR": "missing"})):
        alarmed(fleet, unit, sensors=sensors, happened=["reactor_trip"])
    with threaded(board_of(bundle, fleet).application(Tokens())) as address:
        page.goto(address)
        words = ["Core uncovery: not known", "No core uncovery expected in 60 min"]
        expect(page.locator(".time .none")).to_have_text(words)
        page.goto("about:blank")


@pytest.mark.long
def test_a_thousand_units_behind_a_token(page, bundle):
    fleet, token = fleet_of(bundle.plant), "as+base64/writes+it=="
    for number in range(999):
        said(fleet, assessment(f"unit-{number}"))
    alarmed(fleet, "zebra")
    with threaded(board_of(bundle, fleet).application(Tokens(token))) as address:
        page.goto(address)
        expect(page.get_by_text("This board needs its token")).to_be_visible()
        expect(page.locator("#app")).not_to_contain_text("No connection")
        page.goto(f"{address}#token={token}")
        expect(page.locator(".row .name")).to_have_text("zebra")
        expect(page.locator(".tile")).to_have_count(999)
        assert token not in page.url
        page.get_by_label("Find a unit").fill("98")
        expect(page.locator(".row .name").first).to_have_text("unit-98")
        leave(page)


def test_another_site_cannot_act_from_the_browser(page, bundle):
    fleet = fleet_of(bundle.plant)
    order = {"action": "acknowledge", "unit": "u", "alarms": [alarmed(fleet).id], "who": "A"}
    send = """async ([url, order]) => {
      const post = {method: "POST", body: JSON.stringify(order)};
      const typed = {...post, headers: {"Content-Type": "application/json"}};
      await Promise.allSettled([fetch(url, {...post, mode: "no-cors"}), fetch(url, typed)]);
    }"""
    other = web.Application()
    other.add_routes(health_routes(lambda: None))
    with (
        threaded(board_of(bundle, fleet).application(Tokens())) as address,
        threaded(other) as elsewhere,
    ):
        for origin, actions in ((elsewhere + "-/healthy", 0), (address, 1)):
            page.goto(origin)
            page.evaluate(send, [address + "api/v1/actions", order])
            assert len(list(fleet.actions)) == actions
        page.goto("about:blank")
        page.errors.clear()  # the refusals


@contextmanager
def opened(page, board, fragment=""):
    page.add_init_script("if (location.port) localStorage.who = 'Desk 1'")
    with threaded(board.application(Tokens())) as address:
        page.goto(address + fragment)
        yield
        leave(page)


def test_clicks_in_haste_acknowledge_one_unit_once_and_keep_the_focus(page, bundle):
    fleet = fleet_of(bundle.plant)
    for unit in "ab":
        alarmed(fleet, unit)
    with opened(page, board_of(bundle, fleet)):
        page.get_by_role("button", name="Acknowledge").first.click(click_count=3, delay=80)
        expect(page.locator(".count")).to_have_text("1")
        assert [each.unit for each in fleet.actions] == ["a"]
        assert page.evaluate("document.activeElement.tagName") not in ("BODY", "BUTTON")


def test_nothing_outlives_its_run(page, bundle):
    fleet = fleet_of(bundle.plant)
    alarmed(fleet)
    with opened(page, board_of(bundle, fleet), "#unit=u"):
        expect(page.locator(".run")).to_have_text("run r")
        press(page, "Acknowledge")
        press(page, "Explain")
        expect(page.locator(".explanation")).to_be_visible()
        expect(page.locator(".log")).to_contain_text(re.compile(r"1970.* Desk 1 acknowledged Loss"))
        page.wait_for_timeout(800)
        press(page, "Shelve")
        expect(page.locator("dialog")).to_be_visible()
        said(fleet, assessment(time=10, last=True))
        said(fleet, assessment(run="next"))
        expect(page.locator(".run")).to_have_text("run next")
        expect(page.locator(".explanation, .log li, dialog[open]")).to_have_count(0)
        assert len(list(fleet.actions)) == 1


@pytest.mark.parametrize("width", [390, 768])
def test_a_narrow_screen_clips_no_red_function(page, bundle, width):
    fleet = fleet_of(bundle.plant)
    for unit in "abcd":
        alarmed(fleet, unit, safety={"inventory": "red"})
    page.set_viewport_size({"width": width, "height": 700})
    with opened(page, board_of(bundle, fleet)):
        expect(page.locator(".function.red")).to_have_count(4)
        fits = "e => e.scrollHeight <= e.clientHeight + 1 && e.offsetWidth <= innerWidth"
        assert page.locator(".row").first.evaluate(fits)


def test_trends_come_back_after_a_failed_load_and_stay_as_chosen(page, bundle):
    fleet = fleet_of(bundle.plant)
    alarmed(fleet)
    page.route("**/plotly.js", lambda route: route.abort(), times=1)
    with opened(page, board_of(bundle, fleet), "#unit=u"):
        expect(page.locator(".trend .js-plotly-plot").first).to_be_visible()
        page.locator(".instrument", has_text="RM4").click()
        press(page, "Enlarge RM4")
        page.reload()
        expect(page.locator(".trend.large")).to_contain_text("RM4")
        assert page.locator(".large .chart").bounding_box()["height"] > 300


def test_the_notice_of_a_failed_action_goes_when_the_action_arrives(page, bundle):
    fleet, lost = fleet_of(bundle.plant), []
    alarmed(fleet)

    async def unanswered(actions):
        lost.extend(actions)
        raise ConnectionError("no answer")

    board = board_of(bundle, fleet)
    board.record = unanswered
    with opened(page, board):
        press(page, "Acknowledge")
        expect(page.locator(".notice")).to_contain_text("may not have been done")
        fleet.actions.add(*lost)
        expect(page.locator(".notice")).to_have_count(0)


SCRIPT = """
format = 1
unit = "sim"
duration_s = 40_000
faults = [{ at_s = 300, scenario = "LLB", size = 30 }]
"""


@pytest.mark.long
def test_a_trainee_diagnoses_and_the_debrief_lays_it_beside_the_truth(page, tmp_path):
    (script := tmp_path / "exercise.toml").write_text(SCRIPT)
    page.add_init_script(
        "if (location.port) Object.assign(localStorage, {'trainee who': 'Crew A', who: 'Desk 1'})"
    )
    with served(tmp_path / "log", "demo", "--exercise", script, "--speed", 100) as (_, address):
        base, token = address.split("#token=")
        page.goto(address)
        expect(page.locator(".alarm", has_text="Letdown line break")).to_be_visible()
        call(base + "api/v1/exercise", {"speed": 5}, authorization=f"Bearer {token}")
        page.goto(re.search(r"For trainees: (\S+)", (tmp_path / "log").read_text())[1])
        expect(page.locator(".row")).to_contain_text("No rule alarm")
        page.locator(".row").click()
        page.get_by_label("Diagnosis").select_option("LLB")
        press(page, "Log diagnosis")
        expect(page.locator(".log")).to_contain_text("Crew A diagnosed Letdown line break")

        page.goto(base + "#history=24")
        page.get_by_label("Note").fill("Handed over")
        page.keyboard.press("Enter")
        expect(page.locator("aside .log")).to_contain_text("Desk 1 noted: Handed over")
        expect(page.locator(".episode")).to_contain_text(re.compile("LLB peaked at 3"))
        with page.expect_download() as saved:
            press(page, "Save recording")
        assert (
            corewatch.assess(saved.value.path().rename(tmp_path / "a.csv"))["scenario"][-1] == "LLB"
        )
        with page.expect_popup() as tab:
            press(page, "Debrief")
        expect(tab.value.locator("main")).to_contain_text("Crew A")
        expect(tab.value.locator("figure .js-plotly-plot").first).to_be_visible()
        leave(page)
