"""What historians, loggers and solvers write, and the options that settle what is left open."""

import zipfile

import pytest
import xlsxwriter

from monitor.errors import InputError
from monitor.plant import Instrument
from producers.files.formats import read_tables
from producers.files.headings import names_in
from producers.files.layouts import Contents
from producers.files.recordings import read
from tests.producers.small import NAN, read_text, same


def pressures(folder, text, **options):
    return read_text(folder, text, **options).values[:, 0]


def long(heading, *verdicts):
    rows = (f"P,{10 * at},{150 + at},{verdict}" for at, verdict in enumerate(verdicts))
    return "\n".join([f"Point,Timestamp,Value,{heading}", *rows])


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("Quality", "GOOD", "Comm Fail"),
        ("Status", "ok", "Calibrating"),
        ("OPC Quality", "Good (192)", "Not Connected"),
        ("StatusCode", "GoodClamped", "UncertainLastUsableValue"),
        ("quality_flag", "Valid", "Not Good"),
        ("Qualität", "Gut", "Schlecht"),
        ("State", "Good", "Good_LocalOverride"),
        ("Value Status", "no fault", ""),
        ("Assessment", "Good", "Frozen"),
        ("IsGood", "True", "False"),
        ("Questionable", "FALSE", "TRUE"),
        ("Valid", "1", "2"),
        ("Quality,Substituted", "Good,0", "Good,1"),
    ],
)
def test_only_a_quality_that_is_known_to_be_good_passes(tmp_path, heading, good, bad):
    same(pressures(tmp_path, long(heading, good, bad, good)), [150, NAN, 152])


@pytest.mark.parametrize(
    ("good", "bad"), [("0", "-253"), ("0x80", "0x4C"), ("G", "B"), ("是", "否")]
)
def test_other_codes_need_naming(tmp_path, good, bad):
    text = long("Flags", good, bad, good)
    with pytest.raises(InputError, match="--good"):
        read_text(tmp_path, text)
    same(pressures(tmp_path, text, good=[good]), [150, NAN, 152])
    same(pressures(tmp_path, text, quality_column="none"), [150, 151, 152])


def test_a_code_that_never_changes_is_taken_for_good_and_the_user_is_told(tmp_path, caplog):
    same(pressures(tmp_path, long("Quality", 128, 128)), [150, 151])
    assert "'128' is the only one" in caplog.text


@pytest.mark.parametrize(
    "header",
    [
        "P,P.Quality,W,W.Quality",
        "P (bar),P_Q,W (t/h),W_Q",
        "P,Status of P,W,Status of W",
        "P,Quality,W,Quality",
        "P,P,W,W\n,bar,Status,t/h,Status",
        "PT-455 (bar),PT-455 status,W,wStatus",
    ],
)
def test_quality_columns_in_a_wide_table(tmp_path, header):
    text = f"time,{header}\n0,150,Good,1,I/O Timeout\n10,0,Scan Off,2,Good"
    same(read_text(tmp_path, text).values[:, [0, 2]], [[150, NAN], [NAN, 2]])


def test_one_quality_column_judges_the_whole_row(tmp_path):
    values = read_text(tmp_path, "time,P,W,valid\n0,150,1,yes\n10,0,0,no").values
    same(values[:, [0, 2]], [[150, 1], [NAN, NAN]])


def test_a_measured_quality_is_no_verdict(tmp_path):
    same(pressures(tmp_path, "time,P,Q,quality\n0,150,12.5,0.0\n10,151,13,0.02"), [150, 151])
    assert names_in(lambda known: read_tables(tmp_path / "run.csv", known)) == ["P", "Q", "quality"]


def test_a_wincc_log_with_its_own_marks(tmp_path):
    text = """\
"VarName"\t"TimeString"\t"VarValue"\t"Validity"\t"Time_ms"
"W"\t"21.06.2022 14:30:00"\t1200,5\t1\t44733604166,6667
"$RT_OFF$"\t"21.06.2022 14:30:04"\t0\t2\t44733604212,963
"W"\t"21.06.2022 14:30:10"\t0\t0\t44733604282,4074
"W"\t"21.06.2022 14:30:20"\t1190\t1\t44733604398,1481
"$RT_COUNT$"\t5\t\t\t
"""
    same(read_text(tmp_path, text).values[:, 2], [1200.5, NAN, 1190])


@pytest.mark.parametrize(("mark", "separator"), [(".", ","), (",", "\t")])
def test_a_labview_file_with_a_time_for_each_channel(tmp_path, mark, separator):
    text = """\
LabVIEW Measurement|
Writer_Version|2
Date|2021/11/30
Time|16:02:11.5
***End_of_Header***|

Channels|2|||
Date|2021/11/30||2021/11/30|
Time|16:02:11.5||16:02:11.5|
Y_Unit_Label|MPa||kg/s|
X_Dimension|Time||Time|
***End_of_Header***||||
X_Value|P|X_Value|W|Comment
0.000000|15.5|0.000000|10|started
10.000000|15.25|10.000000|20
""".replace(".", mark).replace("|", separator)
    same(read_text(tmp_path, text, "a.lvm").values[:, [0, 2]], [[155, 36], [152.5, 72]])


def test_a_solvers_listing(tmp_path):
    text = """\
 Strip of case 12, with the pumps tripped
   time          P             W             SCM
   (sec)         (Pa)          (kg/sec)      (K)
   0.00000d0     1.55000D+07   1.00000-101   .5D1
   1.00000D+01   1.5d7         -2.5000+100   *******
"""
    values = read_text(tmp_path, text, "strip.txt").values
    same(values[:, [0, 3]], [[155, 5], [150, NAN]])
    assert values[:, 2] == pytest.approx([3.6e-101, -9e100], abs=0)


def test_an_index_is_part_of_the_name(tmp_path):
    (tmp_path / "a.csv").write_text('time,ZW[1],"TG(2,3) (K)"\n0,4,500')

    def source(known):
        return read_tables(tmp_path / "a.csv", known)

    tags = [Instrument(tag, "", "", 0, 1, noise=1) for tag in ("ZW", "ZW[1]", "TG(2,3)")]
    assert Contents(source, tags).tags.found == {1: "", 2: "K"}


def test_equal_twins_are_one_instrument(tmp_path):
    same(pressures(tmp_path, "time,p,W,P (MPa)\n0,150,1,15\n10,,2,"), [150, NAN])


@pytest.mark.parametrize(
    ("style", "cell"), [("0%", 0.62), ("0.0 %;[Red]-0.0 %", 0.62), ('0"%"', 62), ("0.0", 62)]
)
def test_a_workbooks_cell_is_read_as_it_shows(tmp_path, plant, style, cell):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet, shown = book.add_worksheet(), book.add_format({"num_format": style})
        sheet.write_row(0, 0, ["time", "P", "LVPZ (%)", "NSGA"])
        sheet.write_row(1, 0, [0, 155])
        sheet.write(1, 2, cell, shown)
        sheet.write_formula(1, 3, "=C2/2", shown, cell / 2)
    values = read(tmp_path / "a.xlsx", plant).values[0]
    same([values[plant.tags.index(tag)] for tag in ("P", "LVPZ", "NSGA")], [155, 62, 31])


def test_a_percentage_in_an_open_document(tmp_path, plant):
    cells = (
        '<table:table-row><table:table-cell office:value-type="string"><text:p>time</text:p>'
        '</table:table-cell><table:table-cell office:value-type="string"><text:p>LVPZ</text:p>'
        "</table:table-cell></table:table-row><table:table-row>"
        '<table:table-cell office:value-type="float" office:value="0"/>'
        '<table:table-cell office:value-type="percentage" office:value="0.485"/></table:table-row>'
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{cells}</table:table>')
    same(read(tmp_path / "a.ods", plant).values[:, plant.tags.index("LVPZ")], [48.5])


@pytest.mark.parametrize(
    ("text", "option", "options"),
    [
        ("n,uhr,P\n1,0,150\n2,10,151", "--time-column", {"time_column": "Uhr"}),
        ("time,P\n0,150\n10000,151", "--time-column", {"time_column": "time (ms)"}),
        ("0,150\n10,151", "--names", {"names": ["time", "P"]}),
        ("a,b\n0,150\n10,151", "--names", {"names": ["time", "P"], "header_row": 1}),
        ("P,W,TAVG\n3,4,5\ntime,P\n0,150\n10,151", "--time-column", {"header_row": 3}),
        (
            "time,Messpunkt,Wert\n0,P,150\n10,P,151",
            "--tag-column and --value-column",
            {"tag_column": "messpunkt", "value_column": "Wert"},
        ),
        ("time;P\n0;150,000\n10;151,000", "--decimal", {"decimal": ","}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(tmp_path, text, option, options):
    with pytest.raises(InputError, match=option):
        read_text(tmp_path, text)
    recording = read_text(tmp_path, text, **options)
    same(recording.times, [0, 10])
    same(recording.values[:, 0], [150, 151])


def test_the_user_names_the_quality_column(tmp_path):
    text = long("Güte", 3, 7, 4)
    same(pressures(tmp_path, text, quality_column="güte", good=["3", "4"]), [150, NAN, 152])
    with pytest.raises(InputError, match="expected a column named 'Gute'"):
        read_text(tmp_path, text, quality_column="Gute")
