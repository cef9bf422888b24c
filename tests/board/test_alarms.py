"""An alarm's life, as timelines."""

import pytest
from msgspec.structs import replace

from monitor.board import actions
from monitor.board.orders import Order, records
from monitor.board.summary import look, overview
from tests.board.records import alarmed, alert, assessment, fleet_of


@pytest.fixture
def fleet(plant):
    return fleet_of(plant, 1e9)


def do(fleet, verb, raised, now=0, seconds=None, who="A"):
    order = Order(verb, who, "u", alarms=[raised.id], seconds=seconds)
    [action] = records(order, look(fleet, fleet.units["u"], now), now, trainee=False)
    fleet.actions.add(action)
    return action


def states(fleet, now=0):
    return [each.state for each in look(fleet, fleet.units["u"], now).alarms]


def test_acknowledged_then_cleared(fleet):
    raised = alarmed(fleet)
    assert states(fleet) == ["unacknowledged"]
    do(fleet, "acknowledge", raised, now=5)
    do(fleet, "acknowledge", raised, now=6, who="B")
    (entry,) = look(fleet, fleet.units["u"], 7).alarms
    assert (entry.state, entry.acknowledged.who, entry.acknowledged.at) == ("acknowledged", "A", 5)
    assert overview(fleet, 7).units[0].status == "high"
    fleet.take(replace(raised, state="cleared"), 8)
    assert states(fleet) == ["over"]


def test_cleared_then_acknowledged(fleet):
    raised = alarmed(fleet)
    fleet.take(replace(raised, state="cleared"), 1)
    assert states(fleet) == ["returned"]
    do(fleet, "acknowledge", raised)
    assert states(fleet) == ["over"]


def test_the_same_alarm_in_a_second_replay_needs_its_own_acknowledgement(fleet):
    do(fleet, "acknowledge", alarmed(fleet))
    alarmed(fleet, at=60)
    assert states(fleet, 60) == ["unacknowledged"]


def test_a_shelf_expires_or_is_lifted(fleet):
    raised = alarmed(fleet)
    do(fleet, "shelve", raised, now=10, seconds=60)
    assert (states(fleet, 69), states(fleet, 70)) == (["shelved"], ["unacknowledged"])
    do(fleet, "unshelve", raised, now=20)
    assert states(fleet, 21) == ["unacknowledged"]


def test_a_shelved_accident_does_not_read_as_normal(fleet):
    do(fleet, "shelve", alarmed(fleet), seconds=60)
    (unit,) = overview(fleet, 1).units
    assert (unit.status, unit.shelved, unit.unacknowledged) == ("watch", 1, 0)
    assert unit.headline.startswith("Loss of coolant")


@pytest.mark.parametrize(
    ("priority", "run", "state"),
    [("medium", "r", "shelved"), ("high", "r", "unacknowledged"), ("low", "s", "unacknowledged")],
)
def test_a_shelf_covers_a_repeat_but_nothing_worse_and_no_other_run(fleet, priority, run, state):
    do(fleet, "shelve", alarmed(fleet, priority="medium"), seconds=60)
    again = alert(priority=priority, time=30, run=run)
    fleet.take(again, 1)
    fleet.take(assessment(time=30, alerts=[again], run=run), 1)
    assert states(fleet, 2)[0] == state


def test_the_log_takes_each_record_once_and_is_bounded(fleet, monkeypatch):
    monkeypatch.setattr(actions, "MAX_ACTIONS", 3)
    raised = alarmed(fleet)
    shelving = do(fleet, "shelve", raised, seconds=60)
    do(fleet, "unshelve", raised)
    fleet.actions.add(shelving)
    assert states(fleet) == ["unacknowledged"]
    for now in (1, 2):
        do(fleet, "acknowledge", raised, now)
    assert [each.at for each in fleet.actions] == [1, 0, 0]  # a second acknowledgement is no news
