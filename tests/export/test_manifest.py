import polars as pl
import pytest

from export.data.manifest import Entry, read_manifest
from monitor.errors import InputError
from tests.producers.small import PLANT

CLEAN = "file,scenario,size,onset\nruns/a.csv,LOCA,12.5,100\nb.csv,normal,,\nc.csv,Trip,,0\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "runs").mkdir()
    for name in ("runs/a.csv", "b.csv", "c.csv"):
        (tmp_path / name).touch()
    return tmp_path


def entries(folder, text):
    (folder / "manifest.csv").write_text(text, "utf-8", newline="")
    return read_manifest(folder / "manifest.csv", PLANT)


def expected(folder):
    return [
        Entry(folder / "runs/a.csv", "LOCA", 12.5, 100, None),
        Entry(folder / "b.csv", "normal", None, None, None),
        Entry(folder / "c.csv", "Trip", None, 0, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy runs\r\n\r\n" + CLEAN.replace("\n", "\r\n") + ",,,\r\n",
        CLEAN.replace(",", ";").replace("12.5", "12,5"),
        CLEAN.replace(",", ", ").replace("/", "\\"),
        CLEAN.replace("LOCA", "loca.").replace("normal,,", "Normal,0,n/a"),
        CLEAN.replace("12.5,100", "12.5%,100 s"),
        CLEAN.replace("file,scenario,size,onset", "File name,Scenario,Size (%),Onset (s),notes"),
    ],
)
def test_a_manifest_as_people_save_it(folder, text):
    assert entries(folder, text) == expected(folder)


def test_a_workbook(folder):
    pl.read_csv(CLEAN.encode()).write_excel(folder / "manifest.xlsx")
    assert read_manifest(folder / "manifest.xlsx", PLANT) == expected(folder)


def test_the_test_column_and_one_spelling_for_a_new_scenario(folder):
    found = entries(folder, "file,scenario,test\nb.csv,Trip,Yes\nc.csv,TRIP,no\nruns/a.csv,trip,\n")
    assert [(each.scenario, each.size, each.test) for each in found] == [
        ("Trip", None, True),
        ("Trip", None, False),
        ("Trip", None, None),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("b.csv", "x.csv"), "row 3: .* there is no file"),
        (CLEAN.replace("c.csv", "runs/../b.csv"), "row 4: .* listed in row 3"),
        (CLEAN.replace("12.5", "large"), "row 2: expected the size as a number .* 'large'"),
        (CLEAN.replace("100", "-5"), "row 2: expected the onset as a number"),
        (CLEAN.replace("Trip", ""), "row 4: expected a scenario's name"),
        (CLEAN.replace("Trip", "Unknown"), "row 4: expected a scenario's name"),
        (CLEAN.replace("normal,", "normal,5"), "row 3: a normal run has no size"),
        (CLEAN.replace("scenario", "label"), "expected a column named 'scenario'"),
        (CLEAN.replace("onset", "onset (min)"), "expected a column named 'onset'"),
        ("file,scenario,test\nb.csv,Trip,maybe\n", "row 2: expected yes, no"),
        ("file,scenario,size,onset\n", "found none"),
    ],
)
def test_a_bad_manifest_is_refused_with_the_row(folder, text, cause):
    with pytest.raises(InputError, match=f"manifest.csv: .*{cause}"):
        entries(folder, text)
