"""Aliases and units, and recordings that are not this plant's."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import InputError
from producers.files.recordings import read, with_aliases
from producers.files.units import conversion
from tests.producers.small import NAN, PLANT, PROFILE, read_text, same

PSIG_2235 = (2235 * 6894.757293168 + 101_325) / 1e5


@pytest.mark.parametrize(
    "header",
    [
        "time,pt-455,TE-412,FT-1,SCM (°F)",
        "time,P (psig),TAVG [deg F],flow (kg/s),SCM (F)",
        "time,P,TAVG,W,SCM\ns,PSIG,[degF],kg/s,°F",
        "TIME,P (PSI(G)),TAVG (℉),W (KG/SEC),SCM (DEG F)",
        '"time\n(s)","P\n(psig)","TAVG\n(°F)","W\n(Kg/s)",SCM (F)',
        "time,P,TAVG,W,SCM\n\ns,psig,°F,kg/s,°F",
        "time,P,TAVG,W,SCM\nClock,Pressure,Mean,1A flow,Margin\ns,psig,°F,kg/s,°F\n,AI,AI,AI,AI",
    ],
)
def test_aliases_and_stated_units_are_converted(tmp_path, header):
    values = read_text(tmp_path, f"{header}\n0,2235,590,1000,36").values
    same(values, [[PSIG_2235, 310, 3600, 20]])


@pytest.mark.parametrize(
    ("source", "target", "scale"),
    [
        ("MPA", "bar", 10),
        ("Kpa abs", "bar", 0.01),
        ("T/H", "t/h", 1),
        ("LBM/HR", "kg/h", 0.45359237),
        ("M3/H", "l/s", 1 / 3.6),
        ("kg/cm2", "bar", 0.980665),
        ("mw", "kW", 1000),
        ("mW", "kW", 1e-6),
        ("Tons/Hour", "t/h", 1),
        ("MT/hr", "t/h", 1),
        ("mT/h", "t/h", 1),
        ("short tons/h", "t/h", 0.90718474),
        ("Mlbm/hr", "t/h", 453.59237),
        ("KGF/CM²", "bar", 0.980665),
        ("MW (th)", "MW", 1),
        ("kWt", "MW", 1e-3),
        ("PCM", "%", 1e-3),
        ("%dk/k", "%", 1),
    ],
)
def test_units_as_a_plant_spells_them(source, target, scale):
    assert conversion(source, target) == pytest.approx((scale, 0))


def test_a_unit_of_another_kind_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'P \(kg/s\)': cannot convert 'kg/s' to 'bar'"):
        read_text(tmp_path, "time,P (kg/s)\n0,1")


@pytest.mark.parametrize("unit", ["9**9**9", "m**9**9**9", "(", "1000 bar", "furlongz"])
def test_what_is_no_unit_is_not_evaluated(unit):
    with pytest.raises(InputError, match="no known unit"):
        conversion(unit, "bar")


def test_pint_is_not_loaded_for_a_file_in_the_profiles_units(tmp_path):
    (tmp_path / "a.csv").write_text("time,P (bar)\n0,150\n")
    code = "import sys, pathlib, monitor.plant as m, producers.files.recordings as r\n"
    code += "r.read(pathlib.Path(sys.argv[1]), m.load_plant()); assert 'pint' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.csv"], check=True)


def test_what_is_absent_or_doubtful_is_named(tmp_path, caplog):
    recording = read_text(tmp_path, "time,P,TAVG (hot),W\n0,2250,300,Shutdown\n")
    same(recording.values, [[2250, 300, NAN, NAN]])
    assert [message.split(": ", 1)[1] for message in caplog.messages] == [
        "not found, and so missing: SCM",
        "out of range throughout, so failed or in another unit: P",
        "texts such as 'Shutdown' count as lost readings",
        "unknown units are taken to be the profile's: 'hot'",
    ]


def steady(folder, plant, change):
    columns = {each.tag: change(each) * np.ones(3) for each in plant.instruments}
    pl.DataFrame({"time": [0, 10, 20], **columns}).write_csv(folder / "a.csv")
    return read(folder / "a.csv", plant)


@pytest.mark.parametrize(
    ("unit", "scale", "offset"),
    [
        ("bar", 14.5038, -14.7),
        ("bar", 0.1, 0),
        ("°C", 1.8, 32),
        ("°C", 1, 273.15),
        ("t/h", 1 / 3.6, 0),
        ("%", 0.01, 0),
        ("m", 3.28084, 0),
    ],
)
def test_other_units_are_refused_even_inside_the_ranges(tmp_path, plant, unit, scale, offset):
    with pytest.raises(InputError, match="in other units"):
        steady(tmp_path, plant, lambda i: i.normal * scale + offset if i.unit == unit else i.normal)


@pytest.mark.parametrize("dead", [NAN, 0, -9999, 1e308])
def test_dead_instruments_are_not_other_units(tmp_path, plant, dead):
    recording = steady(tmp_path, plant, lambda i: dead if i.unit == "°C" else i.normal)
    same(recording.values[:, plant.tags.index("TAVG")], [dead] * 3)


@given(st.integers(0, 2**32), st.floats(0.05, 1), st.floats(0.25, 1))
def test_a_site_with_offsets_at_part_power_and_with_fewer_instruments_is_read(
    tmp_path_factory, plant, seed, power, share
):
    rng = np.random.default_rng(seed)
    loaded = ("QMWT", "PWR", "PWNT", "TBLD", "QMGA", "QMGB", "WFWA", "WFWB", "WSTA", "WSTB")

    def reading(each):
        if rng.random() > share:
            return NAN
        if each.relative:
            return each.normal * 10 ** rng.uniform(-1, 1)
        return each.normal * (power if each.tag in loaded else 1) + each.noise * rng.normal(0, 8)

    assert len(steady(tmp_path_factory.getbasetemp(), plant, reading).times) == 3


@pytest.mark.parametrize("header", ["A,B,C,D,E,F", "P,TAVG,C,D,E,F,G"])
def test_another_plant_is_refused(tmp_path, plant, header):
    (tmp_path / "a.csv").write_text(f"time,{header}\n0,150,300,1,1,1,1\n")
    with pytest.raises(InputError, match="from another plant"):
        read(tmp_path / "a.csv", plant)


def test_the_second_plant_is_not_taken_for_the_built_in_one(wsc, plant):
    with pytest.raises(InputError, match="from another plant"):
        read(wsc / "10%_processed.csv", plant)


def test_a_profile_may_add_aliases_but_not_change_the_plant(tmp_path):
    (tmp_path / "p.toml").write_text(PROFILE.replace("PT-455", "PT-1"), "utf-8")
    assert with_aliases(PLANT, tmp_path / "p.toml").instruments[0].aliases[0].tag == "PT-1"
    (tmp_path / "p.toml").write_text(PROFILE.replace('"bar"', '"MPa"'), "utf-8")
    with pytest.raises(InputError, match="needs its own --bundle"):
        with_aliases(PLANT, tmp_path / "p.toml")


def test_other_changes_to_a_profile_are_not_used_and_the_user_is_told(tmp_path, caplog):
    (tmp_path / "p.toml").write_text(PROFILE, "utf-8")
    assert (with_aliases(PLANT, tmp_path / "p.toml"), caplog.text) == (PLANT, "")
    (tmp_path / "p.toml").write_text(PROFILE.replace("[10]", "[20, 30]"), "utf-8")
    assert with_aliases(PLANT, tmp_path / "p.toml") == PLANT
    assert "only its aliases are used" in caplog.text
