"""However a recording is saved, it gives the same readings, or an error that says why not."""

import datetime as dt
import json
import os
import tracemalloc
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import InputError
from monitor.plant import Instrument
from producers.files import delimited, formats, headings, layouts, samples
from producers.files.recordings import find, open_file, read
from tests.needs import program
from tests.producers.small import NAN, PLANT, read_text, same

HEADER = "TIME,P,TAVG,W,SCM"
ROWS = ["0,155.5,310,16515.75,17.25", "10,150.25,309.5,-1200.5,16", "20,140,308,0.125,-3.5"]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
VALUES = [[float(cell) for cell in row.split(",")[1:]] for row in ROWS]
FRAME = pl.read_csv(CLEAN.encode())
SEMICOLONS = CLEAN.replace(",", ";")
LONG = FRAME.unpivot(index="TIME", variable_name="Tag", value_name="Value")

SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("16515", "16.515"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("16515", "16\xa0515"),
    "thousands commas": CLEAN.replace("16515.75", '"16,515.75"'),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "spaces": CLEAN.replace(",", ", "),
    "lined up with spaces": CLEAN.replace(",", "   ").replace("\n1", "\n  1"),
    "quotes": FRAME.write_csv(quote_style="always"),
    "letter case": CLEAN.swapcase(),
    "titles": "sep=,\nRun 7, exported by, someone\nTime,12:00\n\n" + CLEAN,
    "a sentence above": "Saved at the time of our second test with all pumps still on\n" + CLEAN,
    "units row": "\n".join([HEADER, "s,bar,°C,t/h,-", *ROWS]),
    "an inch in a title": 'A 6" break\n' + CLEAN,
    "the time twice": FRAME.with_columns(time=pl.col("TIME")).write_csv(),
    "empty rows": "\n".join([HEADER, "", ROWS[0], "  ", *ROWS[1:], ",,,,", "End of export"]),
    "trailing separator": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "header again": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "newest first": "\n".join([HEADER, *ROWS[::-1]]),
    "a row twice": CLEAN + ROWS[1],
    "other columns": FRAME.select(
        pl.lit('a "b"\nc').alias("note"), *FRAME.columns[::-1]
    ).write_csv(),
    "time by another name": CLEAN.replace("TIME", "Variable"),
    "long": LONG.write_csv(),
    "long and shuffled": LONG.sample(fraction=1, shuffle=True, seed=1).write_csv(),
}


@pytest.mark.parametrize("stretch", [7, delimited.STRETCH])
@pytest.mark.parametrize("form", SAVED)
def test_a_text_file_as_people_save_it(tmp_path, monkeypatch, form, stretch):
    monkeypatch.setattr(delimited, "STRETCH", stretch)
    recording = read_text(tmp_path, SAVED[form])
    same(recording.times, [0, 10, 20])
    same(recording.values, VALUES)


@pytest.mark.parametrize("frame", [FRAME, LONG], ids=["wide", "long"])
@pytest.mark.parametrize(
    ("name", "write"),
    [("a [1].parquet", "write_parquet"), ("a.JSONL", "write_ndjson"), ("a.xlsx", "write_excel")],
)
def test_other_formats(tmp_path, frame, name, write):
    getattr(frame, write)(tmp_path / name)
    same(read(tmp_path / name, PLANT).values, VALUES)


def test_a_workbook_with_notes_a_title_dates_and_tiny_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d/m/yy h:mm"}) as book:
        book.add_worksheet().write_row(0, 0, ["Notes", "on the run"])
        book.add_worksheet()
        sheet = book.add_worksheet()
        sheet.write(1, 1, "Run 7")
        sheet.write_row(3, 1, ["Time", "P", "W"])
        sheet.write_row(4, 1, [dt.datetime(2024, 2, 1, 23, 59, 50), 155.5, 1.23456789e-8])
        sheet.write_row(5, 1, [dt.datetime(2024, 2, 2), "Bad Input", "12.5"])
    recording = read(tmp_path / "a.xlsx", PLANT)
    same(recording.times, [0, 10])
    same(recording.values[:, 0], [155.5, NAN])
    assert recording.values[:, 2].tolist() == [1.23456789e-8, 12.5]


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (["Time"], [[86_390], [0], [10]]),
        (["Time"], [[86_390], [86_400], [86_410]]),
        (["Date", "Time"], [[4e4 * 86_400, 86_390], *([40_001 * 86_400, s] for s in (0, 10))]),
    ],
    ids=["time of day", "elapsed", "date beside it"],
)
def test_a_workbooks_clock_passes_midnight(tmp_path, header, rows, date_1904):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": date_1904}) as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "h:mm:ss"})
        sheet.write_row(0, 0, ["P", *header])
        for number, seconds in enumerate(rows, 1):
            sheet.write(number, 0, number)
            sheet.write_row(number, 1, np.divide(seconds, 86_400), clock)
    recording = read(tmp_path / "a.xlsx", PLANT)
    same(np.diff(recording.times), [10, 10])
    same(recording.values[:, 0], [1, 2, 3])


def test_a_stray_cell_far_away_is_refused_unless_it_is_only_formatted(tmp_path):
    def read_with(stray):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["time", 0])
            sheet.write_column(0, 1, ["P", 150])
            sheet.write("XFD1048576", stray, book.add_format({"bold": True}))
        return read(tmp_path / "a.xlsx", PLANT)

    same(read_with("").values[:, 0], [150])
    with pytest.raises(InputError, match="got 17,179,869,184; delete any stray cell"):
        read_with("x")


def test_snapshots_saved_from_the_topic(tmp_path):
    lines = [
        {"unit": "a", "time": 0, "values": {"P": 155.5, "W": NAN}},
        {"unit": "a", "time": 10, "values": {"P": "Bad Input", "TAVG": 300}},
    ]
    text = "\n\n".join(map(json.dumps, lines))
    same(read_text(tmp_path, text, "a.jsonl").values[:, :2], [[155.5, NAN], [NAN, 300]])
    with pytest.raises(InputError, match="one unit a file, got 'a', 'b'"):
        read_text(tmp_path, text.replace('"a"', '"b"', 1), "a.jsonl")


@pytest.mark.parametrize(
    "text", ["Bad Input", "#DIV/0!", "NaN", "-inf", "---", "", "[-11059] No Data"]
)
def test_a_text_in_place_of_a_number_is_a_lost_reading(tmp_path, text):
    same(read_text(tmp_path, CLEAN.replace("150.25", text)).values[:, 0], [155.5, NAN, 140])


@pytest.mark.parametrize(
    ("good", "bad"), [("Good", "11,kg/s,Bad"), ("OK", "0,kg/s,No Data"), ("192", ",kg/s,0")]
)
def test_a_historians_quality_and_units(tmp_path, good, bad):
    text = f"TagName,TimeStamp,Value,UOM,Quality\nW,0,10,kg/s,{good}\nW,10,{bad}\nX,?,?,?,?\n"
    same(read_text(tmp_path, text).values[:, 2], [36, NAN])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "expected a header row"),
        ("a.csv", HEADER, "expected rows of readings"),
        ("a.csv", CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
        ("a.csv", CLEAN.replace("150.25", "150,25"), "row 3 has more cells"),
        ("a.csv", CLEAN.replace("-3.5", "(3.5)"), r"row 4, column 'SCM': '\(3.5\)' is no number"),
        ("a.csv", CLEAN.replace("-3.5", '"3'), "row 4 has a quotation mark"),
        ("a.csv", 'time,P,note\n0,1,"a"\n10,1,6" break\n20,1,6" break\n', "row 3 has a quotation"),
        ("a.csv", "\n".join(ROWS), "give the --header-row, or else the --names"),
        ("a.csv", "time,P,time,W\n0,150,5,1\n", "columns 1 and 3 are both named 'time'"),
        ("a.csv", "tag,time,value,quality\nP,0,150,192\nP,10,0,0\n", "which of '0', '192'"),
        ("a.csv", "run,tag,time,value\na,P,0,150\nb,P,5,20\n", "one run a file"),
        ("a.csv", "unit,tag,time,value\nU-1,P,0,150\nU-2,P,5,20\n", "one unit, got 'U-1' and"),
        ("a.csv", SEMICOLONS.replace("150.25", "150,25"), "row 3, column 'P': '150,25'"),
        (
            "a.csv",
            "time;W\n0;1,234\n",
            "'1,234' may have a decimal or a thousands comma; give --decimal",
        ),
        ("a.csv", CLEAN + "Total,1,2,3,4", "row 5, column 'TIME': expected a time"),
        ("a.csv", CLEAN + "10,1,200,3,4", "rows 3 and 5 have the same time"),
        ("a.csv", LONG.write_csv() + "10,P,3", "rows 3 and 14 have the same time"),
        ("a.csv", CLEAN.replace("TAVG", "p"), "'P', 'p' are one instrument, and differ in row 2"),
        ("a.csv", "P,TAVG\n1,200\n", "expected a column 'time', or a --time-column"),
        ("a.csv", ",P\n0,150\n1,150\n", "does not go up by the period.*--time-column"),
        ("a.csv", "x" * 2_000_000, "expected lines of under"),
        ("a.jsonl", '{"time": 0, "P": 1}\n[1]', "row 2: expected one JSON object"),
        ("a.jsonl", '{"P":' + "[" * 100_000, "row 1"),
        ("a.xlsx", CLEAN, "expected a workbook"),
        ("a.parquet", CLEAN, "parquet"),
        ("a.mdb", CLEAN, "mdbtools"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_text(tmp_path, text, name)


def test_what_is_no_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {".": "a folder", "pipe": "a stream", "absent": "no such file"}.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name, PLANT)


def test_a_name_that_is_not_utf_8_still_names_a_unit(tmp_path):
    assert read_text(tmp_path, CLEAN, os.fsdecode(b"St\xf6r.csv")).unit == r"St\udcf6r"


SLIPS = [*',;\n"-:.(\0', "", "1e999", "time", "tag", "value", "(ms)", "2024-01-01", "10:00:00"]


@given(st.sampled_from(list(SAVED.values())), st.data())
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path_factory, text, data):
    for slip in data.draw(st.lists(st.sampled_from(SLIPS), min_size=1, max_size=3)):
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + slip + text[at + data.draw(st.integers(0, 8)) :]
    with suppress(InputError):
        recording = read_text(tmp_path_factory.getbasetemp(), text)
        assert (np.diff(recording.times) > 0).all()
        assert not np.isinf(recording.values).any()


def test_json_lines_in_which_every_instrument_falls_silent(tmp_path):
    lines = ['{"time": 0, "P": 150}', *(f'{{"time": {10 * at}}}' for at in range(1, 5000))]
    same(read_text(tmp_path, "\n".join(lines), "a.jsonl").values[:, 0], [150] + [NAN] * 4999)


def test_memory_holds_the_order_of_a_long_recording_and_not_its_readings(
    tmp_path, monkeypatch, plant
):
    monkeypatch.setattr(samples, "SPOOL_BYTES", 1)
    monkeypatch.setattr(delimited, "STRETCH", 200_000)
    row = ",".join(f"{each.high:g}" for each in plant.instruments)

    def peak(rows):
        lines = (f"{10 * at},{row}\n" for at in range(rows))
        (tmp_path / "a.csv").write_text(",".join(["time", *plant.tags]) + "\n" + "".join(lines))
        tracemalloc.start()
        assert sum(len(chunk.times) for chunk in open_file(tmp_path / "a.csv", plant)) == rows
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert (peak(60_000) - peak(20_000)) / 40_000 < 8 * len(plant.tags) / 5


def test_units_are_named_by_stem_or_by_path_where_stems_collide(tmp_path):
    for name in [
        "a/1.csv",
        "b/1.csv",
        "b/2.XLSX",
        "b/~$2.xlsx",
        ".git/3.csv",
        "manifest.csv",
        "x.md",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find([tmp_path, tmp_path / "a/1.csv"])) == ["a/1.csv", "b/1.csv", "2"]
    with pytest.raises(InputError, match="no such file"):
        find([tmp_path / "c"])


def test_a_name_on_a_broker_is_the_same_whatever_else_is_given(tmp_path, monkeypatch):
    names = ["FLB/7", "LR/7", "LR/-0.5", "north/night", "south/night"]
    files = [tmp_path / f"{name}.csv" for name in names]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()

    def units(*paths):
        return sorted(find(paths, shared=True))

    assert [unit for file in files for unit in units(file)] == names
    assert units(*files) == units(tmp_path) == sorted(names)
    assert units(tmp_path / "LR") == ["LR/-0.5", "LR/7"]
    monkeypatch.chdir(tmp_path / "FLB")
    assert units(Path("7.csv")) == units(Path()) == ["FLB/7"]


def test_an_access_file_gives_the_readings_of_its_csv_twin(nppad):
    program("mdb-export")
    files = [nppad / "NPPAD/LOCA/50dose.mdb", nppad / "Dose_csv_data/LOCA/50dose.csv"]
    access, twin = (partial(formats.read_tables, file) for file in files)
    names = headings.names_in(twin)
    assert len(names) > 40
    assert sorted(headings.names_in(access)) == sorted(names)
    instruments = [Instrument(name, "", "", 0, 1, noise=1) for name in names]
    ours, theirs = (layouts.Contents(source, instruments).samples for source in (access, twin))
    assert ours.times.tolist() == theirs.times.tolist()
    # mdbtools prints 16 digits, and the twin has 17.
    np.testing.assert_allclose(ours.block(0, 10_000), theirs.block(0, 10_000), rtol=1e-15)


@pytest.mark.long
def test_nppad_loads_as_it_is(nppad, plant):
    files = find([nppad / "Operation_csv_data"])
    assert len(files) >= 1036
    for path in files.values():
        recording = read(path, plant)
        same(recording.values, pl.read_csv(path, columns=plant.tags).select(plant.tags))
        same(recording.times, 10 * np.arange(len(recording.times)))
