"""The columns of `corewatch assess --format csv` and the Python API."""

import re
from pathlib import Path

import polars as pl
import pytest
from msgspec.structs import replace
from polars.testing import assert_frame_equal

from corewatch import frames
from monitor.messages import Fault
from monitor.plant import Outlook, Quantity, SafetyFunction
from tests.service.assessments import BARE, TROUBLED


@pytest.fixture
def table(plant):
    plant = replace(
        plant,
        forecast=Outlook(("P", "TAVG"), (60,)),
        inferred=(Quantity("leak_flow", "leak flow", "t/h", ("WLR",)),),
        safety_functions=(SafetyFunction("inventory"),),
        limits=(),
    )
    return lambda *assessments: pl.concat(frames.to_frames([list(assessments)], plant))


def filled(frame):
    return {k: v for k, v in frame.row(0, named=True).items() if v not in (None, "")}


def test_the_columns_of_the_first_release_keep_their_places(table):
    assert table(TROUBLED).columns[:27] == [
        *("unit", "time", "scenario", "probability", "onset"),
        *("severity", "severity_low", "severity_high", "stage", "sensors", "alerts"),
        "safety_inventory",
        *(
            f"{event}_{field}"
            for event in ("reactor_trip", "core_uncovery")
            for field in ("probability", "seconds", "low", "high")
        ),
        "forecast_trusted",
        *(f"{tag}_in_60s{end}" for tag in ("P", "TAVG") for end in ("", "_low", "_high")),
    ]


def test_every_finding_has_its_column(table):
    alert = TROUBLED.alerts[0]
    alerts = [alert, replace(alert, kind="safety-function", subject="inventory", disputed=True)]
    assert filled(table(replace(TROUBLED, alerts=alerts, date="2025-03-02T00:01:40"))) == {
        **{"unit": "troubled", "time": 400, "date": "2025-03-02T00:01:40", "stage": "tripped"},
        **{"scenario": "LOCA", "probability": 0.999, "onset": 100},
        **{"severity": 47, "severity_low": 46, "severity_high": 48},
        **{"size": 94, "size_low": 92, "size_high": 96, "size_unit": "cm²"},
        **{"faults": "LOCA; SGATR", "unexplained": True},
        **{"fault_LOCA_probability": 0.999, "fault_LOCA_onset": 100},
        **{"fault_LOCA_size": 94, "fault_LOCA_size_low": 92, "fault_LOCA_size_high": 96},
        **{"fault_SGATR_probability": 0.8, "fault_SGATR_onset": 250},
        **{"fault_SGATR_size": 20, "fault_SGATR_size_low": 15, "fault_SGATR_size_high": 25},
        "alerts": "raised scenario LOCA; raised safety-function inventory",
        "disputed": "raised safety-function inventory",
        **{"sensors": "LVPZ missing", "safety_inventory": "orange"},
        **{"barrier_cladding": "intact", "barrier_coolant system": "lost"},
        **{"core_uncovery_probability": 0.7, "core_uncovery_seconds": 2400},
        **{"core_uncovery_low": 1700, "core_uncovery_high": 3100},
        **{"forecast_trusted": True, "P_in_60s": 90, "P_in_60s_low": 85, "P_in_60s_high": 95},
        **{"inferred_leak_flow": 310, "inferred_leak_flow_low": 280},
        **{"inferred_leak_flow_high": 340, "calibration": 0.4},
        **{"departure": 7.5, "expected": "P 155.5"},
    }


def test_a_bundle_with_no_scenarios_or_forecasts_gives_its_departure(table):
    frame = table(BARE)
    assert "P_in_60s" not in frame
    assert filled(frame) == {
        **{"unit": "bare", "time": 400, "scenario": "unknown", "probability": 1, "onset": 100},
        **{"forecast_trusted": False, "unexplained": False},
        **{"departure": 7.5, "expected": "P 155.5"},
    }


def test_of_two_faults_with_one_name_the_first_is_given_even_with_no_size(table):
    twice = replace(TROUBLED, faults=[Fault("LOCA", 0.9, None, None), TROUBLED.faults[0]])
    faults = {k: v for k, v in filled(table(twice)).items() if k.startswith("fault_")}
    assert faults == {"fault_LOCA_probability": 0.9}


def test_frames_line_up_whatever_their_rows_hold(table, monkeypatch):
    empty = replace(TROUBLED.forecast, median={}, low={}, high={})
    sparse = replace(BARE, forecast=empty, barriers=TROUBLED.barriers, departure=None)
    whole = table(sparse, TROUBLED, sparse)
    monkeypatch.setattr(frames, "ROWS", 1)
    assert_frame_equal(table(sparse, TROUBLED, sparse), whole)


def test_the_docs_list_exactly_the_columns(table):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
    cells = re.findall(r"^\| (.+?) \|", page.split("## Columns")[1].split("\n## ")[0], re.MULTILINE)
    patterns = []
    for cell in cells:
        for name in re.findall(r"`(\w+)`", cell):
            ends = ("", "_low", "_high") if f"`{name}`*" in cell else ("",)
            patterns += [re.sub("[A-Z]+", ".+", name) + end for end in ends]
    columns = table(TROUBLED).columns
    assert [c for c in columns if not any(re.fullmatch(p, c) for p in patterns)] == []
    assert [p for p in patterns if not any(re.fullmatch(p, c) for c in columns)] == []
