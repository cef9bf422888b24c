"""Scripts on their own: what they make of the plant, and what they refuse."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.errors import InputError
from producers.files.recordings import Recording
from producers.simulation.exercise import Exercise
from producers.simulation.injection import performed, with_injects
from producers.simulation.script import IDEAL, FaultStep, FeedStyle, PowerStep, Script
from producers.simulation.stage import Stage

SCRIPT = """
format = 1
unit = "sim"
duration_s = 600
power = 80
faults = [{ at_s = 200, scenario = "SGATR", size = 30 }]
power_changes = [{ at_s = 0, to = 70, per_minute = 5 }]
failures = [{ at_s = 100, tag = "P", kind = "drop", for_s = 50 }]
cuts = [{ at_s = 180, for_s = 60 }, { at_s = 500 }]
"""


@pytest.fixture(scope="module")
def stage(bundle):
    return Stage(bundle)


def read(stage, tag, **script):
    return stage.perform(Script(1, **script), 0).values[:, stage.plant.tags.index(tag)]


def from_file(bundle, tmp_path, text, feed=IDEAL):
    (path := tmp_path / "exercise.toml").write_text(text)
    return performed(bundle, [], [path], (0, 0), feed, 0)[0]


def test_a_script_plays_as_written_and_tells_each_step_once(bundle, tmp_path):
    recording, injects = from_file(bundle, tmp_path, SCRIPT)
    assert recording.times.tolist() == [*range(0, 180, 10), *range(240, 500, 10), 590]
    cues = [(0, each) for run in "ab" for each in recording.snapshots(bundle.plant, run)]
    sent = [each for _, each in with_injects(cues, {"sim": injects})]
    assert [s.time for s in sent if s.run == "a" and s.values["P"] is None] == [
        *range(100, 150, 10)
    ]
    assert [round(sent[row].values["TBLD"]) for row in (0, 6, 17)] == pytest.approx(
        [80, 75, 70], 0.02
    )
    told = [(s.time, each.time, each.kind) for s in sent for each in s.injects or ()]
    once = [(0, 0, "power"), (100, 100, "failure"), (240, 180, "cut"), (240, 200, "fault")]
    assert told == 2 * [*once, (590, 500, "cut")]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("SGATR", "flood", "'flood'"),
        ("size = 30", "size = 3000", "1 to 100 % of a tube"),
        (", size = 30", "", "got none"),
        ("SGATR", "TT", "TT has no size"),
        ("power = 80", "power = 5", "a power of"),
        ('"P"', '"Q"', "'Q'"),
        ("at_s = 200", "at = 200", r"unknown field `at` - at `\$.faults\[0\]`"),
        ("at_s = 200", "at_s = 700", "under duration_s"),
        ("format = 1", "format = 2", "format"),
    ],
)
def test_a_mistake_in_a_script_is_named(bundle, tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        from_file(bundle, tmp_path, SCRIPT.replace(old, new))


def test_a_later_fault_adds_to_the_first(stage):
    first, second = FaultStep(100, "LOCA", 3), FaultStep(400, "SGATR", 20)
    alone, both = (read(stage, "LVPZ", faults=f) for f in ([first], [first, second]))
    assert (alone[:41] == both[:41]).all() and both[70] < alone[70] - 3
    assert read(stage, "RM3", faults=[first, second])[70] > 100 * read(stage, "RM3")[70]


def test_a_reactor_trips_once_and_to_one_state_from_any_power(stage):
    first, second = FaultStep(100, "LOCA", 60), FaultStep(400, "SGATR", 90)
    full = read(stage, "PWR", faults=[first])[100:]
    assert read(stage, "PWR", faults=[first], power=50)[100:] == pytest.approx(full, abs=0.1)
    assert read(stage, "PWR", faults=[first, second])[100:] == pytest.approx(full, abs=2)


def test_a_growing_leak_starts_gently_and_ends_as_the_whole_one(stage):
    def fall(grow_s):
        levels = read(stage, "LVPZ", faults=[FaultStep(0, "SGATR", 20, grow_s)])
        return read(stage, "LVPZ") - levels

    whole, growing = fall(0), fall(1200)
    assert growing[20] < whole[20] / 4
    assert growing[150] == pytest.approx(whole[90], abs=0.1)  # as much has been lost by then


@settings(max_examples=25)
@given(
    st.floats(30, 100),
    st.lists(st.builds(PowerStep, st.floats(0, 900), st.floats(30, 100)), max_size=3),
    st.lists(
        st.builds(
            FaultStep,
            st.floats(0, 900),
            st.sampled_from(["LOCA", "SLBIC", "SGBTR", "FLB", "LR", "RI"]),
            st.floats(1, 80),
            st.sampled_from([0, 5, 400]),
        ),
        max_size=3,
    ),
)
def test_any_script_stays_within_the_instruments_ranges(stage, power, changes, faults):
    script = Script(1, power=power, power_changes=changes, faults=faults)
    values, (low, high) = stage.perform(script, 0).values, stage.plant.bounds
    assert ((low <= values) & (values <= high)).all()


@pytest.mark.parametrize("feed", [IDEAL, FeedStyle(True, 30)], ids=["ideal", "field"])
def test_the_instructor_changes_a_unit_without_restarting_it(bundle, feed):
    steered, untouched = (Exercise(bundle, 1, feed=feed) for _ in range(2))
    for exercise in (steered, untouched):
        exercise.drill("u", "normal", None)
        exercise.advance(100)
    steered.change_power("u", 80, 5)
    ramp, held = (each.advance(300) for each in (steered, untouched))
    steered.add_fault("u", "LLB", 50)
    leak = steered.advance(120)
    assert {each.run for each in ramp + leak} == {held[0].run}
    assert ramp[1].time - ramp[0].time == (feed.every_s or 10)
    assert held[-1].values["TBLD"] - ramp[-1].values["TBLD"] == pytest.approx(20, abs=1.5)
    assert [each.values["CNH2"] for each in ramp] == [each.values["CNH2"] for each in held]
    assert leak[-1].values["RM4"] > 10 * ramp[-1].values["RM4"]
    assert [each.kind for s in ramp + leak for each in s.injects or ()] == ["power", "fault"]


def test_a_recording_that_ends_during_a_cut_feed_ends(bundle):
    exercise = Exercise(bundle, 1)
    exercise.play("u", Recording("", 10 * np.arange(9.0), np.ones((9, len(bundle.plant.tags)))))
    exercise.advance(15)
    exercise.connect("u", False)
    assert [(each.time, each.last) for each in exercise.advance(999)] == [(80, True)]
    with pytest.raises(InputError, match="has ended"):
        exercise.connect("u", True)
