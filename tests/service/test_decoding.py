import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.kafka.decoding import MAX_DEPTH, MAX_TAGS, Decoder, Reason, Unusable
from monitor.messages import Snapshot
from tests.service.spoilers import SPOILERS

GOOD = {"unit": "u", "time": 10, "values": {"P": 155.0, "TAVG": 300}}
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def decode(plant, fields, key=b"u"):
    return Decoder(plant)(key, json.dumps(fields).encode())


def test_unknown_fields_and_tags_are_ignored(plant):
    fields = GOOD | {"site": {"hall": 2}, "values": {"P": 155.0, "LVPZ": None, "MINE": "x"}}
    assert decode(plant, fields) == Snapshot("u", 10.0, {"P": 155.0, "LVPZ": None})


def test_a_snapshot_may_have_lost_every_reading(plant):
    assert decode(plant, GOOD | {"values": {}, "last": True}) == Snapshot("u", 10, {}, last=True)


@pytest.mark.parametrize(
    "text", ['"155"', '"Bad"', "NaN", "-Infinity", "1e999", "true", "[1]", "{}", "9" * 5000]
)
def test_a_bad_value_costs_one_reading(plant, text):
    lost = []
    value = f'{{"unit": "u", "time": 10, "values": {{"P": {text}, "TAVG": 300}}}}'.encode()
    snapshot = Decoder(plant, lost.append)(b"u", value)
    assert snapshot == Snapshot("u", 10.0, {"P": None, "TAVG": 300.0})
    assert lost == [1]


@pytest.mark.parametrize(("reason", "spoil"), SPOILERS)
def test_each_fault_has_its_reason(plant, reason, spoil):
    for seed in range(20):
        with pytest.raises(Unusable, match=r"^expected .*, got .") as raised:
            Decoder(plant)(*spoil(GOOD, random.Random(seed)))
        assert raised.value.reason == reason
        assert len(str(raised.value).encode()) < 500


def test_the_limits_themselves_are_allowed(plant):
    nested = json.loads("[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1))
    assert decode(plant, GOOD | {"extra": nested}).unit == "u"
    many = {f"T{n}": n for n in range(MAX_TAGS - 1)} | {"P": 1}
    assert decode(plant, GOOD | {"values": many}).values == {"P": 1}
    name = "é[" * 128
    assert decode(plant, GOOD | {"unit": name}, name.encode()).unit == name


@given(st.sampled_from(["unit", "time", "values", "run", "last", "P"]), JSON)
def test_any_field_gives_a_sound_snapshot_or_a_reason(plant, name, value):
    fields = GOOD | ({"values": {"P": value}} if name == "P" else {name: value})
    try:
        snapshot = decode(plant, fields)
    except Unusable as fault:
        assert name != "P" and fault.reason in list(Reason) and str(fault).encode()
    else:
        numbers = [snapshot.time, *(v for v in snapshot.values.values() if v is not None)]
        assert all(type(each) is float and math.isfinite(each) for each in numbers)
