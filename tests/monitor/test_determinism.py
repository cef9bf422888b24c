"""The same snapshots give the same assessments, however they are delivered."""

from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.engine import Engine
from monitor.errors import InputError
from monitor.messages import Assessment
from monitor.site import SiteFile, site_of
from producers.simulation.drills import drill, sizes
from producers.simulation.faults import with_fault
from tests.monitor.feeds import blanked, changes, labels, snapshots

ROWS = 70


@pytest.fixture(scope="module")
def feeds(bundle):
    """Units with a fault, a lie, losses, a gap, a repeat, a second run and an unknown transient."""
    plant = bundle.plant

    def values(scenario, size=None):
        return drill(bundle, scenario, size, onset_s=150, duration_s=ROWS * 10)

    lying = with_fault(plant, values("SGATR", 8), "step", plant.tags.index("TAVG"), 20)
    strange = values("LLB", 50) + values("LR", 50) - values("normal")
    gappy = snapshots(plant, blanked(plant, values("LOCA", 60), ["P", "LVPZ"], 19), "b")
    return [
        snapshots(plant, lying, "a"),
        gappy[:22] + gappy[21:25] + gappy[37:],
        snapshots(plant, values("TT")[:40], "c", "first")
        + snapshots(plant, values("normal")[:30], "c", "next"),
        snapshots(plant, strange, "d"),
    ]


@pytest.fixture(scope="module")
def expected(engine, feeds):
    return [engine.fresh().assess(feed) for feed in feeds]


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), cuts=st.integers(0, 300))
def test_any_batching_and_interleaving(engine, feeds, expected, seed, cuts):
    rng, engine = np.random.default_rng(seed), engine.fresh()
    order = rng.permutation([index for index, feed in enumerate(feeds) for _ in feed])
    queues = [iter(feed) for feed in feeds]
    stream = [next(queues[index]) for index in order]
    edges = [0, *sorted(rng.integers(len(stream), size=cuts)), len(stream)]
    results = [each for a, b in pairwise(edges) for each in engine.assess(stream[a:b])]
    for index, alone in enumerate(expected):
        assert [each for each, unit in zip(results, order, strict=True) if unit == index] == alone


@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_transients_that_are_followed_together_do_not_touch_each_other(bundle, engine, seed):
    rng, plant, feeds = np.random.default_rng(seed), bundle.plant, []
    for number, (scenario, span) in enumerate(sizes(bundle).items()):
        size = span and rng.uniform(*span)
        values = drill(bundle, scenario, size, onset_s=rng.choice([150, 200]), duration_s=700)
        values[rng.random(values.shape) < rng.choice([0, 0.1])] = np.nan
        feeds.append(snapshots(plant, values[rng.choice([0, 0, 25]) :], str(number)))
    alone = [each for feed in feeds for each in engine.fresh().assess(feed)]
    assert engine.fresh().assess([each for feed in feeds for each in feed]) == alone


@pytest.mark.parametrize("gap_at", range(16, 21))
def test_a_gap_in_an_opening_does_not_reach_back_into_its_batch(bundle, engine, gap_at):
    llb, lr, healthy = (
        drill(bundle, *each, onset_s=150, duration_s=400)
        for each in [("LLB", 50), ("LR", 50), ("normal",)]
    )
    feed = snapshots(bundle.plant, llb + lr - healthy)
    feed, stepped = feed[:gap_at] + feed[gap_at + 12 :], engine.fresh()
    assert [stepped.assess([each])[0] for each in feed] == engine.fresh().assess(feed)


def test_one_snapshot_at_a_time(engine, feeds, expected):
    engine = engine.fresh()
    assert [[engine.assess([each])[0] for each in feed] for feed in feeds] == expected


@settings(max_examples=40)
@given(unit=st.integers(0, 3), stops=st.lists(st.integers(1, 55), min_size=1, max_size=3))
def test_a_restored_engine_continues_identically(engine, feeds, expected, unit, stops):
    feed, results, saved = feeds[unit], [], None
    for start, stop in pairwise([0, *sorted(stops), len(feed)]):
        restarted = engine.fresh()
        if saved:
            restarted.restore(feed[0].unit, saved)
        results += restarted.assess(feed[start:stop])
        saved = restarted.save(feed[0].unit)
    assert results == expected[unit]


@pytest.mark.parametrize("change", ["models", "profile"])
def test_another_bundle_keeps_the_window_and_the_standing_alerts(bundle, engine, change):
    feed = snapshots(bundle.plant, drill(bundle, "LLB", 40, duration_s=900))
    old = engine.fresh()
    old.assess(feed[:50])
    plant = bundle.plant
    if change == "profile":
        plant = msgspec.structs.replace(plant, load=None)
    new = Engine(replace(bundle, plant=plant, files=bundle.files | {"drills.npz": b"another"}))
    new.restore("unit", old.save("unit"))

    assert new.standing("unit") == old.standing("unit") != []
    after, uninterrupted = new.assess(feed[50:]), old.assess(feed[50:])
    assert after[0].forecast.median["P"] == pytest.approx(
        uninterrupted[0].forecast.median["P"], abs=0.2
    )
    assert set(labels(after)) == {"LLB"}
    assert after[-1].severity.mean == pytest.approx(40, abs=1.5)
    assert changes(after, "scenario") == []


def test_an_alarm_that_the_new_site_lacks_is_cleared(bundle, engine):
    feed = snapshots(bundle.plant, drill(bundle, "LOCA", 60, duration_s=500))
    old = engine.fresh()
    assert ("raised", "pressuriser_empty") in changes(old.assess(feed[:45]), "prognosis")
    new = Engine(bundle, site_of(SiteFile(1, limits=()), bundle.plant))
    new.restore("unit", old.save("unit"))
    assert ("cleared", "pressuriser_empty") in changes(new.assess(feed[45:46]), "prognosis")


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_checkpoint_is_refused(engine, feeds, place, cut):
    engine = engine.fresh()
    assert isinstance(engine.assess(feeds[0][:1])[0], Assessment)
    data = bytearray(engine.save("a"))
    at = int(place * len(data))
    data[at] ^= 0x55
    with pytest.raises(InputError):
        engine.restore("a", bytes(data[:at] if cut else data))
