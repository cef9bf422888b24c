"""Profiles, rules and bundles. Each bad example makes one named mistake."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.alarms.rules import FALSE, TRUE, UNSURE, Rule
from monitor.bundle import check_destination, load_bundle
from monitor.errors import InputError
from monitor.plant import BUILT_IN, load_plant

MISTAKES = [
    ("format = 1", "format = 2", "expected profile format 1, got 2"),
    ("period_s = 10", "period_s = 0", "period_s"),
    ("period_s = 10", "period_s = 7", "multiples of the period"),
    ("period_s = 10", "periods = 10", "unknown field `periods`"),
    ('tag = "THB"', 'tag = "tha"', "'tha' is used twice"),
    ("low = 1, high = 175", "low = 175, high = 1", "P: expected low < high"),
    ('name = "TT"', 'name = "unknown"', "reserved"),
    ('when = "RHRD < -6" }', 'when = "RODS < -6" }', "'RODS', which is no instrument"),
    ('"LVCR < 3.66", p', '"LVCR is low", p', "expected a comparison"),
    ('"LVCR < 3.66", p', '"LVCR < 3.66 for 30 s", p', "cannot be held"),
    ('tags = ["P", ', 'tags = ["Q", ', "'Q'"),
]


@pytest.mark.parametrize(("right", "wrong", "cause"), MISTAKES)
def test_a_bad_profile_names_its_mistake(tmp_path, right, wrong, cause):
    path = tmp_path / "plant.toml"
    path.write_text(BUILT_IN.read_text(encoding="utf-8").replace(right, wrong, 1), encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        load_plant(path)


@given(st.lists(st.none() | st.booleans(), min_size=3, max_size=3))
def test_a_rule_is_sure_only_when_the_lost_readings_cannot_matter(known):
    rule = Rule("a > 0.5 and b > 0.5 or c > 0.5", "abc")
    low, high = ([fill if each is None else each for each in known] for fill in (False, True))
    outcomes = {(a and b) or c for a, b, c in (low, high)}
    expected = UNSURE if len(outcomes) == 2 else TRUE if True in outcomes else FALSE
    assert rule(np.array([known], float)) == [expected]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(BUILT_IN.parent, tmp_path / "bundle")


def test_the_built_in_bundle_is_small_and_never_saw_a_test_run(bundle):
    assert sum(map(len, bundle.files.values())) < 15e6
    names = [name for part in bundle.runs.values() for name in part]
    assert len(names) > 700
    assert not [name for name in names if name.endswith("3.csv")]


def test_a_changed_file_is_refused(copy):
    (copy / "tagger.onnx").write_bytes(b"other")
    with pytest.raises(InputError, match=r"tagger\.onnx .* checksum"):
        load_bundle(copy)


def test_a_later_format_is_refused(copy):
    (copy / "manifest.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="expected bundle format 1 or 2, got 3"):
        load_bundle(copy)


def test_training_never_writes_over_a_users_profile(copy):
    check_destination(copy)
    (copy / "manifest.json").unlink()
    with pytest.raises(InputError, match=r"holds plant\.toml"):
        check_destination(copy)
