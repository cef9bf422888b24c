"""`corewatch assess` and the Python API, on synthetic drills."""

import gc
import json
import subprocess
import sys

import msgspec
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import corewatch as api
from corewatch.assessing import SHARE
from monitor.engine import Engine
from producers import offline
from producers.files.recordings import read
from producers.simulation.drills import drill
from tests.corewatch.program import corewatch


@pytest.fixture(scope="module")
def folder(tmp_path_factory, bundle):
    folder = tmp_path_factory.mktemp("drills")
    for name, scenario in {"=break": "LOCA", "calm": "normal"}.items():
        values = drill(bundle, scenario, onset_s=200, duration_s=600)
        values[30:, bundle.plant.tags.index("LVPZ")] = np.nan
        frame = pl.DataFrame(values, bundle.plant.tags, nan_to_null=True)
        frame.with_columns(time=pl.int_range(60) * 10).write_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture(scope="module")
def expected(folder, bundle):
    """Each file through an engine of its own."""
    runs = (read(path, bundle.plant).snapshots(bundle.plant) for path in sorted(folder.iterdir()))
    return [each for run in runs for each in Engine(bundle).assess(run)]


def test_jsonl_is_one_assessment_a_snapshot(folder, expected):
    lines = corewatch("assess", folder, "--format", "jsonl").stdout.splitlines()
    assert len(lines) == 120
    assert list(map(json.loads, lines)) == json.loads(msgspec.json.encode(expected))


def test_chunks_and_batches_change_nothing(folder, bundle, expected, monkeypatch):
    monkeypatch.setattr(offline, "BATCH", 17)
    whole = [read(path, bundle.plant) for path in sorted(folder.iterdir())]
    batches = offline.assess(Engine(bundle), [[run[:25], run[25:]] for run in whole])
    assert [each for batch in batches for each in batch] == expected


@pytest.mark.parametrize("format", ["table", "csv", "jsonl"])
def test_several_processes_print_what_one_does(folder, tmp_path, format):
    lines = (folder / "=break.csv").read_text().splitlines(keepends=True)
    for number in range(3 * SHARE):  # all of the first share is refused, and it prints no header
        text = "".join(lines[: 22 + number % 5]) if number > SHARE else "nothing"
        (tmp_path / f"{number:03}é.csv").write_text(text)
    one, two = (
        corewatch("assess", tmp_path, "--format", format, "--jobs", jobs, status=2) for jobs in "12"
    )
    assert one.stdout == two.stdout
    assert "095é" in two.stdout
    assert sorted(one.stderr.splitlines()) == sorted(two.stderr.splitlines())
    assert f"{SHARE + 1} of {3 * SHARE} recordings could not be assessed" in two.stderr


def test_the_table_is_a_short_timeline(folder, expected):
    broken, calm = corewatch("assess", folder).stdout.strip().split("\n\n")
    (alert,) = [x for a in expected[:60] for x in a.alerts if x.subject == "LOCA"][:1]
    assert any(
        line.split()[0] == f"{alert.time:g}" and alert.message in line
        for line in broken.splitlines()
    )
    assert "missing: LVPZ" in calm
    assert len(calm.splitlines()) <= 10


def test_csv_holds_the_assessments_and_no_formula(folder, expected):
    frame = pl.read_csv(corewatch("assess", folder, "--format", "csv").stdout.encode())
    assert frame["unit"].unique(maintain_order=True).to_list() == ["'=break", "calm"]
    assert frame["scenario"].to_list() == [each.scenario.label for each in expected]
    assert frame["P_in_60s_low"].to_list() == [each.forecast.low["P"][2] for each in expected]
    assert frame["severity"].to_list() == [
        each.severity and each.severity.mean for each in expected
    ]


def test_a_recording_that_begins_nearly_blind_has_every_column(folder):
    frame = pl.read_csv(folder / "calm.csv")
    blind = frame.with_columns(pl.when(pl.col("time") > 0).then(pl.exclude("time", "P")))
    assert api.assess(blind).schema == api.assess(frame).schema


def test_a_bad_file_costs_only_itself(folder, tmp_path):
    (tmp_path / "other.csv").write_text("time,A\n0,1\n")
    done = corewatch("assess", tmp_path, folder, "--format", "jsonl", status=2)
    assert len(done.stdout.splitlines()) == 120
    assert "other.csv: none of this plant's instruments" in done.stderr
    assert "1 of 3 recordings" in done.stderr


def test_the_api_takes_paths_and_frames(folder, expected):
    pandas = pytest.importorskip("pandas")
    path = folder / "=break.csv"
    by_path = api.assess(str(path))
    assert by_path["probability"].to_list() == [a.scenario.probability for a in expected[:60]]
    assert_frame_equal(api.assess(folder.glob("=*")), by_path)
    assert_frame_equal(api.assess(pl.read_csv(path)).drop("unit"), by_path.drop("unit"))
    assert_frame_equal(api.assess(api.read(path)).drop("unit"), by_path.drop("unit"))
    dated = pandas.DataFrame(pl.read_csv(path).to_dict(as_series=False))
    dated.index = pandas.to_datetime(dated.pop("time").to_numpy(), unit="s")
    result = api.assess(dated)
    assert isinstance(result, pandas.DataFrame)
    for column in ("time", "scenario", "P_in_10s"):
        assert result[column].tolist() == by_path[column].to_list()


@pytest.mark.parametrize("recording", [7, [], pl.DataFrame(), pl.DataFrame({"t": [0], "P": [[1]]})])
def test_the_api_refuses_what_is_no_recording(recording):
    with pytest.raises(api.InputError):
        api.assess(recording)


@pytest.mark.parametrize("option", [{"plant": "absent.toml"}, {"hold_s": -1}, {"hold_s": np.nan}])
def test_the_api_refuses_a_bad_option(folder, option):
    with pytest.raises(api.InputError):
        api.assess(folder, **option)


def test_the_api_leaves_the_garbage_collector_as_it_was(folder):
    before = gc.get_threshold()
    api.assess(folder)
    assert gc.get_threshold() == before


@pytest.mark.parametrize("command", [["explain", "--at", "0"], ["plant", "init", "--force"]])
def test_a_slip_in_out_costs_no_recording(folder, command):
    path = folder / "calm.csv"
    before = path.read_bytes()
    assert (
        "expected a name that ends in" in corewatch(*command, path, "--out", path, status=2).stderr
    )
    assert path.read_bytes() == before


def test_explain_takes_a_tag_in_any_case_and_makes_the_pages_folder(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")  # the unit is °C
    page = tmp_path / "new" / "why.html"
    done = corewatch("explain", folder / "=break.csv", "--at", 400, "--tag", "tavg", "--out", page)
    assert "Scenario: LOCA, odds of " in done.stdout
    assert "Forecast: TAVG" in done.stdout
    assert "waterfall" in page.read_text("utf-8")


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, corewatch; assert not {'numpy', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_threshold_in_the_sites_file_takes_effect(folder, tmp_path):
    settings = corewatch("site").stdout
    (site := tmp_path / "site.toml").write_text(
        settings.replace("PWNT > 109", "PWNT > 90"), "utf-8"
    )
    for options, status in (([], "green"), (["--site", site], "yellow")):
        lines = corewatch("assess", folder / "calm.csv", "--format", "jsonl", *options).stdout
        assert json.loads(lines.splitlines()[-1])["safety"]["subcriticality"] == status
