import subprocess

import numpy as np
import pytest
from rich.console import Console

from corewatch import terminal
from corewatch.demo import Demo
from monitor.board.guard import Tokens
from monitor.board.summary import overview
from producers.files.recordings import Recording
from producers.simulation.drills import drill
from producers.simulation.exercise import DRILL_ROWS, Exercise
from tests.board.running import call, corewatch, served, threaded, wait_for


@pytest.fixture
def demo(bundle):
    return Demo(Exercise(bundle, speed=bundle.plant.period_s))


def play(demo, seconds):
    return [alert for _ in range(seconds) for alert in demo.step(1)]


def test_the_built_in_drills_alert_within_ten_snapshots_and_one_unit_is_healthy(demo):
    demo.exercise.start_built_in()
    assert ("drill-1", "LOCA") in [(each.unit, each.subject) for each in play(demo, 10)]
    assert "drill-4" not in {each.unit for each in play(demo, 30)}
    units = overview(demo.fleet, demo.board.clock()).units
    assert [each.synthetic for each in units] == [True] * 4
    assert (units[-1].unit, units[-1].label) == ("drill-4", "normal")


def test_a_pause_raises_no_alarm_but_a_cut_feed_does(demo):
    demo.exercise.drill("u", "normal", None)
    play(demo, 1)
    demo.exercise.paused = True
    assert play(demo, 9) == []
    demo.exercise.paused = False
    demo.exercise.connect("u", False)
    assert [(each.kind, each.state) for each in play(demo, 20)] == [("feed", "raised")]
    demo.exercise.connect("u", True)
    assert [each.state for each in play(demo, 2) if each.kind == "feed"] == ["cleared"]


@pytest.mark.long
def test_the_untouched_demo_doubts_no_instrument(demo):
    demo.exercise.start_built_in()
    assert [each.message for each in play(demo, DRILL_ROWS) if each.kind == "sensor"] == []


def test_a_stale_unit_stays_stale_when_the_speed_is_lowered(demo):
    demo.exercise.drill("u", "normal", None)
    play(demo, 2)
    now = demo.board.clock() + 60
    demo.board.clock = lambda: now
    demo.pace(None, 0.1)
    assert overview(demo.fleet, now).units[0].feed == "stale"


def test_a_recording_that_ends_during_a_cut_feed_ends(demo, bundle):
    demo.exercise.play("file", Recording("", 10 * np.arange(6.0), drill(bundle, "normal")[:6]))
    play(demo, 2)
    demo.exercise.connect("file", False)
    play(demo, 8)
    assert overview(demo.fleet, demo.board.clock()).units[0].feed == "ended"


def test_an_instrument_fails_from_now_until_it_is_repaired(demo):
    exercise = demo.exercise
    exercise.drill("u", "normal", None)
    before = exercise.advance(1)[-1].values
    exercise.fail("u", "P", "stick")
    exercise.fail("u", "LVPZ", "drop")
    first, second = (each.values for each in exercise.advance(2))
    assert before["LVPZ"] and first["LVPZ"] is None and first["P"] == second["P"]
    exercise.fail("u", "LVPZ", None)
    (third,) = (each.values for each in exercise.advance(1))
    assert third["LVPZ"] and third["P"] == first["P"]


def test_a_drill_starts_again_and_a_recording_ends(demo, bundle):
    exercise = demo.exercise
    exercise.drill("drill", "normal", None)
    exercise.play("file", Recording("", 500 + 10 * np.arange(3.0), drill(bundle, "normal")[:3]))
    played = exercise.advance(2 * DRILL_ROWS) + exercise.advance(1)
    assert [(each.time, each.last) for each in played if each.unit == "file"][-1] == (520, True)
    assert len({each.run for each in played if each.unit == "drill" and not each.last}) == 2


def test_the_instructors_mistakes_are_named(demo):
    demo.exercise.drill("u", "normal", None)
    with threaded(demo.application(Tokens())) as address:
        for path, body, words in [
            ("", {"speed": 0}, "0.01 to 1000"),
            ("/drill", {"unit": "u", "scenario": "flood"}, "'flood'"),
            ("/drill", {"unit": "u", "scenario": "LOCA", "size": 1e6}, "size"),
            ("/fault", {"unit": "u", "tag": "Q", "fault": "drop"}, "'Q'"),
            ("/feed", {"unit": "v", "connected": False}, "'v'"),
        ]:
            status, answer = call(f"{address}api/v1/exercise{path}", body)
            assert status == 400 and words in answer["error"]


def test_a_name_is_neither_markup_nor_a_control_code_in_the_terminal(demo):
    demo.exercise.drill("[/b]\x1b[2J", "LOCA", 60)
    alerts, console = play(demo, 10), Console(width=120)
    with console.capture() as shown:
        console.print(terminal.view("", overview(demo.fleet, demo.board.clock()), alerts))
    assert r"[/b]\x1b[2J" in shown.get() and "\x1b[2J" not in shown.get()
    assert "Loss of coolant" in shown.get()


def test_a_recording_plays_to_the_page_the_metrics_and_the_terminal(nppad, tmp_path):
    (recording,) = nppad.glob("**/Operation_csv_data/LOCA/53.csv")
    log = tmp_path / "log"
    with served(log, "demo", recording, "--speed", 200) as (_, address):
        wait_for(lambda: "53  high alert  LOCA" in log.read_text(), "the alert's line")
        (unit,) = call(address + "api/v1/fleet")[1]["units"]
        assert (unit["label"], "synthetic" in unit) == ("LOCA", False)
        assert 'alert_changes_total{kind="scenario",state="raised"}' in call(address + "metrics")[1]
        port = address.split(":")[2].strip("/")
        second = subprocess.run(corewatch("demo", "--port", port), capture_output=True, text=True)
        assert second.returncode == 2 and "cannot listen" in second.stderr
