"""The site's file. Each bad example makes one named mistake, on a known line."""

import msgspec
import pytest
from msgspec.structs import replace

from monitor.errors import InputError
from monitor.plant import Condition
from monitor.site import load_site

GOOD = """\
format = 1
absent = [
  "SCMB",
]
limits = [
  { name = "hot", when = "TRB > 90" },
  { name = "low", when = "(P < 130 or LVPZ < 9) held for 30 seconds", priority = "high" },
]

[priorities]
TT = "medium"
LR = "low"

[delays]
limit_on_s = 0

[aliases]
TAVG = [{ tag = "TE-412" }]
P = [{ tag = "PT-455", unit = "psig" }]

[[safety_functions]]
name = "first"
red = "CNH2 > 2"

[[safety_functions]]
name = "second"
yellow = "PRB >= 1.1"

[[barriers]]
name = "pipes"
lost = "fault LOCA or leak_flow > 70"
"""

MISTAKES = [
    ("format = 1", "format = 2", 1, "expected site format 1, got 2"),
    ('"SCMB"', '"SCMC"', 3, "'SCMC', which is no instrument"),
    ("TRB > 90", "TRB > hot", 6, "expected a comparison"),
    ("TRB > 90", "leak_flow > 90", 6, "'leak_flow', which is no instrument"),
    ('name = "hot"', 'name = "reactor_trip"', 6, "used twice"),
    ("LVPZ < 9)", "LVPZ < 9", 7, "a closing bracket"),
    ("30 seconds", "30 minutes", 7, "'held for 30 seconds'"),
    ("30 seconds", "-30 seconds", 7, "expected a duration"),
    ('priority = "high"', 'priority = "urgent"', 7, "urgent"),
    ('LR = "low"', 'LR = "lowest"', 12, "lowest"),
    ('LR = "low"', 'RL = "low"', 12, "expected a scenario or an event"),
    ("limit_on_s = 0", "limit_on = 0", 15, "unknown field `limit_on`"),
    ("limit_on_s = 0", "limit_on_s = -1", 15, ">= 0"),
    ('"PT-455"', '"te-412"', 19, "used twice"),
    ('unit = "psig"', 'units = "psig"', 19, "unknown field `units`"),
    ("CNH2 > 2", "H2 > 2", 23, "'H2', which is no instrument"),
    ('name = "second"', 'name = "first"', 26, "used twice"),
    ("yellow =", "amber =", 27, "unknown field `amber`"),
    ('"PRB >= 1.1"', '"PRB >= 1.1', 27, ""),
    ("PRB >= 1.1", "(" * 20 + "P > 1" + ")" * 20, 27, "at most 16 brackets"),
    ("fault LOCA", "fault LOCAL", 31, "'fault LOCAL'"),
]


@pytest.fixture
def load(tmp_path, plant):
    def load(text, plant=plant):
        (tmp_path / "site.toml").write_text(text, encoding="utf-8", newline="")
        return load_site(tmp_path / "site.toml", plant)

    return load


@pytest.mark.parametrize(("right", "wrong", "line", "cause"), MISTAKES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_mistake_is_named_with_its_line(load, saved, right, wrong, line, cause):
    with pytest.raises(InputError, match=rf"site\.toml.* line {line}\b") as caught:
        load(saved(GOOD.replace(right, wrong, 1)))
    assert cause in str(caught.value)


def test_what_the_file_gives_replaces_its_default_and_the_rest_stays(load, plant):
    site, usual = load(GOOD), load_site(None, plant)
    assert [each.name for each in site.plant.safety_functions] == ["first", "second"]
    assert site.plant.stages == usual.plant.stages != ()
    priorities = {each.name: each.priority for each in site.plant.scenarios}
    assert (priorities["LR"], priorities["LOCA"]) == ("low", "high")
    assert site.delays == replace(usual.delays, limit_on_s=0)
    assert site.plant.instruments[0].aliases[0].tag == "PT-455"
    assert load("format = 1\nlimits = []").plant.limits == ()


@pytest.mark.parametrize("text", ["format = 1", GOOD])
def test_the_printed_settings_give_the_same_site(load, text):
    site = load(text)
    assert load(msgspec.toml.encode(site.settings).decode()) == site


def test_a_profiles_rules_come_before_the_built_in_ones(load, plant):
    plant = replace(plant, limits=(Condition("own", "P < 100"),))
    assert [each.name for each in load_site(None, plant).plant.limits] == ["own"]
    assert [each.name for each in load(GOOD, plant).plant.limits] == ["hot", "low"]


def test_the_built_in_rules_go_only_where_their_instruments_and_units_are(plant):
    def site_with(instruments):
        bare = replace(plant, limits=(), stages=(), safety_functions=(), instruments=instruments)
        return load_site(None, bare)

    other = site_with(tuple(replace(each, unit="other") for each in plant.instruments))
    assert other.plant.safety_functions == other.barriers == ()
    near = site_with(tuple(each for each in plant.instruments if each.tag != "TCB"))
    assert len(near.plant.safety_functions) == 5
    assert len(near.barriers) == 3
