"""The lifecycle as timelines, and the safety functions, which no model has a hand in."""

import numpy as np
import pytest

from monitor.alarms.rules import TRUE
from producers.simulation.drills import drill
from tests.monitor.feeds import assess, changes, raised


@pytest.fixture(scope="module")
def loca(bundle, engine):
    return assess(engine, drill(bundle, "LOCA", 80, duration_s=2000))


def test_one_alarm_is_first_out_and_consequences_name_their_cause(loca):
    raises = [alert for each in loca for alert in each.alerts if alert.state == "raised"]
    assert [alert.first_out for alert in raises] == [True] + [False] * (len(raises) - 1)
    cause = raised(loca, "scenario", "LOCA")
    assert raised(loca, "safety-function", "core cooling").cause == cause.id
    assert raised(loca, "prognosis", "core_uncovery").cause == cause.id


def test_standing_is_what_was_raised_and_not_cleared(loca):
    standing = []
    for assessment in loca:
        for alert in assessment.alerts:
            (standing.append if alert.state == "raised" else standing.remove)(alert.id)
        assert assessment.standing == standing


def test_a_prognosis_is_cleared_as_soon_as_its_event_is_seen(bundle, engine, plant):
    values = drill(bundle, "LOCA", 15, duration_s=1500)
    event = next(each for each in plant.events if each.name == "reactor_trip")
    tripped = (plant.rule(event.when)(values) == TRUE).argmax()
    alerts = [a for each in assess(engine, values) for a in each.alerts if a.subject == event.name]
    assert [alert.state for alert in alerts] == ["raised", "cleared"]
    assert alerts[1].time == tripped * plant.period_s
    assert alerts[1].message == f"Has happened: {alerts[0].message}"


def test_the_stage_moves_on(loca):
    stages = list(dict.fromkeys(each.stage for each in loca))
    assert [stage for stage in stages if stage != "tripped"] == [
        "at power",
        "injecting",
        "core uncovered",
    ]


@pytest.mark.parametrize(
    ("hydrogen", "expected"),
    [
        ([5] * 2 + [0] * 20, []),  # shorter than the delay
        ([5] * 3 + [0] * 11, ["raised"]),
        ([5] * 3 + [0] * 12, ["raised", "cleared"]),
        ([5] * 3 + [3.9, 4.1] * 20, ["raised"]),  # chatter at the threshold
        ([5] * 3 + [3.9] * 30, ["raised"]),  # within the deadband
        ([5] * 3 + [np.nan] * 30, ["raised"]),  # the instrument is lost
    ],
)
def test_delay_and_deadband(engine, plant, hydrogen, expected):
    values = np.tile([each.normal for each in plant.instruments], (len(hydrogen), 1))
    values[:, plant.tags.index("CNH2")] = hydrogen
    assert changes(assess(engine, values), "safety-function") == [
        (s, "containment") for s in expected
    ]


@pytest.mark.parametrize(
    ("readings", "status"),
    [
        ({}, "green"),
        ({"SCMA": 1}, "yellow"),
        ({"LVCR": 4.5}, "orange"),
        ({"LVCR": 2}, "red"),
        ({"LVCR": np.nan}, "unknown"),
        ({"SCMA": np.nan}, "unknown"),
        ({"SCMA": 1, "LVCR": np.nan}, "unknown"),
        ({"SCMA": np.nan, "LVCR": 2}, "red"),
    ],
)
def test_core_cooling(engine, plant, readings, status):
    values = np.array([[readings.get(each.tag, each.normal) for each in plant.instruments]])
    assert assess(engine, values)[0].safety["core cooling"] == status
