"""The ledger does no I/O, so these tests carry its records to and from the topics themselves."""

import json
import math
import random
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.messages import Assessment
from monitor.service.ledger import Ledger
from monitor.service.metrics import WorkerMetrics
from monitor.service.records import PROGRESS_KEY, Progress
from monitor.service.room import Room
from monitor.service.settings import Settings
from tools.traffic import interleave, keyed, transient


class Desk:
    """One partition's topics, and its owner of the moment."""

    def __init__(self, engine, **options):
        self.engine, self.settings = engine, Settings(**options)
        self.log, self.stored, self.assessments, self.alerts, self.rejected = [], {}, [], [], []
        self.topic = "first"
        self.restart()

    def restart(self):
        self.metrics = WorkerMetrics(self.engine.plant, "any")
        self.room = Room(self.engine, self.settings, self.metrics)
        self.ledger = Ledger(0, self.room)
        self.ledger.restore(dict(self.stored), self.topic, len(self.log))

    def publish(self, pairs):
        for key, value in pairs:
            self.log.append(
                SimpleNamespace(offset=len(self.log), timestamp=0, key=key, value=value)
            )

    def apply(self, count=10**6, now=0):
        ledger, start = self.ledger, self.ledger.journal.position
        if records := self.log[start : start + count]:
            self.room.apply([(ledger, records)], now)
            ledger.journal.position = start + len(records)
            self.assessments += [each for _, each in ledger.outbox]
            ledger.outbox = []

    def commit(self, before=math.inf, limit=1000):
        topics = self.ledger.journal.commit(before, limit)
        self.alerts += [json.loads(value) for _, value in topics["alerts"]]
        self.rejected += [json.loads(value) for _, value in topics["rejected"]]
        self.stored = {k: v for k, v in (self.stored | dict(topics["checkpoints"])).items() if v}

    def feed(self, snapshots, now=0):
        self.publish(map(keyed, snapshots))
        self.apply(now=now)
        self.commit()

    def sweep(self, until, since=0):
        self.ledger.current_at = until
        self.ledger.sweep(since)
        self.commit()
        return [(each["state"], each["time"]) for each in self.alerts if each["kind"] == "feed"]

    def assessed(self):
        return [(each["unit"], each["time"]) for each in map(json.loads, self.assessments)]

    def value(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"corewatch_{name}", labels)


@pytest.fixture(scope="module")
def engine(bundle):
    return Engine(bundle)


@pytest.fixture(scope="module")
def accident(bundle):
    return transient(bundle, "a", 30, random.Random(1), "LOCA")


def ended(snapshots):
    return [*snapshots[:-1], replace(snapshots[-1], last=True)]


STEPS = st.one_of(
    st.tuples(st.just("apply"), st.integers(1, 25)),
    st.tuples(st.just("commit"), st.just(math.inf), st.integers(0, 2)),
    st.tuples(st.just("restart")),
)


@pytest.fixture(scope="module")
def story(bundle, engine, accident):
    """Unit a is stricken, b ends and starts again under the same run, and c ends early."""
    b = ended([replace(each, unit="b") for each in accident[:15]])
    c = ended(transient(bundle, "c", 6, random.Random(2), "normal"))
    snapshots = interleave([ended(accident), b + b, c])
    results = [each for each in engine.fresh().assess(snapshots) if isinstance(each, Assessment)]
    assert any(each.alerts for each in results)
    return lambda: (snapshots, results)  # or hypothesis would print it all


@settings(max_examples=25)
@given(steps=st.lists(STEPS, min_size=5, max_size=25))
def test_crashes_change_nothing(engine, story, steps):
    snapshots, expected = story()
    desk = Desk(engine)
    for snapshot in snapshots:
        desk.publish([keyed(snapshot), (b"a", b"{")])
    for name, *arguments in [*steps, ("apply",), ("commit",)]:
        getattr(desk, name)(*arguments)

    encode = msgspec.json.encode
    assert set(desk.assessments) == set(map(encode, expected))
    assert desk.alerts == [json.loads(encode(alert)) for each in expected for alert in each.alerts]
    assert [each["offset"] for each in desk.rejected] == list(range(1, len(desk.log), 2))
    assert desk.ledger.journal.clean and desk.value("units") == 0


def test_a_change_is_saved_when_it_is_old_or_raises_an_alert(engine, accident):
    desk = Desk(engine)
    desk.feed(accident[:1])
    desk.publish([keyed(accident[1])])
    desk.apply(now=100)
    assert not desk.ledger.journal.due(before=99) and desk.ledger.journal.due(before=100)
    desk.publish(map(keyed, accident[2:]))
    desk.apply(now=101)
    assert desk.ledger.journal.due(before=0)


def test_silence_is_raised_once_and_cleared_across_restarts(engine, accident):
    desk = Desk(engine, silence_s=30)
    desk.feed(accident[:2], now=1000)
    assert desk.sweep(until=1029) == []
    assert desk.sweep(since=1020, until=1049) == []  # nobody was listening before 1020
    assert desk.sweep(until=1030) == [("raised", 10)]
    desk.restart()
    desk.feed(accident[1:2], now=1040)  # a frozen feed is no sign of life
    assert desk.sweep(until=1100) == [("raised", 10), ("cleared", 10), ("raised", 10)]
    assert (desk.alerts[-1]["subject"], "sent before" in desk.alerts[-1]["message"]) == (
        "set-aside",
        True,
    )
    desk.feed(accident[2:3], now=1101)
    assert desk.sweep(until=1102)[3:] == [("cleared", 20)]


def test_silence_after_the_last_snapshot_is_no_fault(engine, accident):
    desk = Desk(engine)
    desk.feed(ended(accident))
    assert desk.sweep(until=10**6) == []


def test_a_long_dead_unit_leaves_no_alert_and_no_checkpoint(engine, accident):
    desk = Desk(engine, silence_s=30)
    desk.feed(accident)
    desk.sweep(until=30)
    desk.sweep(until=86_429)
    assert b"unit/a" in desk.stored
    desk.sweep(until=86_430)
    states = {each["id"]: each["state"] for each in desk.alerts}
    assert len(states) > 1 and set(states.values()) == {"cleared"}
    assert "no sign of recovery" in desk.alerts[-1]["message"]
    assert list(desk.stored) == [PROGRESS_KEY]
    assert (desk.value("units"), desk.value("forgotten_units_total")) == (0, 1)


def test_a_full_worker_rejects_new_units_only(engine, accident):
    desk = Desk(engine, max_units=1)
    other = [replace(each, unit="b") for each in accident]
    desk.feed([accident[0], other[0], *ended(accident[1:2])])
    desk.feed(other[1:2], now=5)
    assert desk.assessed() == [("a", 0), ("a", 10), ("b", 10)]
    assert [(each["reason"], each["offset"]) for each in desk.rejected] == [("too-many-units", 1)]


def test_names_that_never_end_give_way_to_a_live_unit(engine, accident):
    desk = Desk(engine, max_units=50)
    desk.feed([replace(accident[0], unit=str(number)) for number in range(80)])
    for number, snapshot in enumerate(accident):
        desk.feed([snapshot], now=10 + 10 * number)
    assert "LOCA" in [each["subject"] for each in desk.alerts if each["unit"] == "a"]


def test_a_steady_slow_feed_is_live_and_its_silence_is_still_noticed(engine, accident):
    desk = Desk(engine)
    for snapshot in accident[::6]:
        assert desk.sweep(until=snapshot.time) == []
        desk.feed([snapshot], now=snapshot.time)
    assert desk.sweep(until=1000) == [("raised", 240)]


def test_milliseconds_are_rejected_with_the_cause(engine, accident):
    desk = Desk(engine)
    desk.feed([replace(accident[0], time=1.8e12)])
    assert "seconds" in desk.rejected[0]["message"]


def test_an_ending_is_remembered_across_a_restart(engine, accident):
    desk = Desk(engine)
    desk.feed(ended(accident))
    desk.restart()
    desk.feed(accident[5:])
    assert len(desk.assessments) == len(accident)


@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: data[:-9] + bytes(9)])
def test_a_damaged_checkpoint_costs_only_its_unit_its_history(engine, accident, damage):
    desk = Desk(engine)
    desk.feed([accident[0], replace(accident[0], unit="b")])
    desk.stored[b"unit/a"] = damage(desk.stored[b"unit/a"])
    desk.restart()
    assert (desk.value("units"), desk.value("unusable_checkpoints_total")) == (1, 1)
    desk.feed(accident[1:2])
    assert desk.assessed()[-1] == ("a", 10)


def test_a_newer_format_is_refused(engine):
    desk = Desk(engine)
    desk.stored[PROGRESS_KEY] = msgspec.msgpack.encode(Progress(format=99))
    with pytest.raises(InputError, match=r"expected checkpoint format .*, got 99"):
        desk.restart()


def test_a_new_snapshot_topic_is_read_from_its_start(engine, accident):
    desk = Desk(engine)
    desk.feed(accident[:20])
    desk.log.clear()
    desk.restart()
    desk.commit(limit=0)
    desk.restart()
    desk.feed(accident[20:])
    assert desk.assessments == list(map(msgspec.json.encode, engine.fresh().assess(accident)))
