"""The timeline that `corewatch assess` prints, of assessments built by hand."""

import pytest
from msgspec.structs import replace

from corewatch.timeline import MAX_LINES, timeline
from monitor.messages import Barrier, Calibration, Learnt, Scenario
from monitor.plant import Quantity
from tests.service.assessments import BARE, TROUBLED

CALM = replace(
    BARE,
    time=0,
    scenario=Scenario("normal", 1, [], None),
    barriers=dict.fromkeys(TROUBLED.barriers, Barrier("intact")),
)
ALERT = TROUBLED.alerts[0]


@pytest.fixture
def lines(plant):
    leak = Quantity("leak_flow", "leak flow", "t/h", ("WLR",))
    return lambda *assessments: list(timeline(assessments, replace(plant, inferred=(leak,))))


def test_every_finding_is_shown(lines):
    troubled = replace(
        TROUBLED, alerts=[replace(ALERT, disputed=True)], caveats={"inventory": "LVPZ is lost"}
    )
    assert lines(replace(CALM, time=390), troubled) == [
        "bare",
        "     time, s  what",
        "         390  diagnosis     normal (>99%)",
        "         400  diagnosis     LOCA and SGATR, and something unexplained",
        "                            LOCA (>99%), size 94 cm² (92 to 96), from 100 s",
        "                            SGATR (80%), size 20 points (15 to 25), from 250 s",
        "         400  barrier       coolant system lost: LOCA",
        "         400  high alert    Disputed: A leak",
        "         400  end           LOCA and SGATR, and something unexplained, after 2 snapshots",
        "                            LOCA (>99%), size 94 cm² (92 to 96), from 100 s",
        "                            SGATR (80%), size 20 points (15 to 25), from 250 s",
        "                            stage: tripped",
        "                            missing: LVPZ",
        "                            safety functions: inventory orange",
        "                            inventory: LVPZ is lost",
        "                            barriers: coolant system lost",
        "                            departure score: 7.5, where normal is under 1",
        "                            inferred: leak flow 310 t/h (280 to 340)",
        "                            still learning its own normal",
    ]


def test_a_second_fault_or_something_unexplained_is_a_new_diagnosis(lines):
    two = replace(TROUBLED, unexplained=False)
    one = replace(two, faults=two.faults[:1])
    shown = lines(one, one, replace(one, unexplained=True), two, two)
    assert [line[28:] for line in shown if "diagnosis" in line] == [
        "LOCA (>99%), size 94 cm² (92 to 96), from 100 s",
        "LOCA, and something unexplained",
        "LOCA and SGATR",
    ]


def test_inferred_quantities_are_as_trusted_as_the_forecast(lines):
    assert "inferred, not trusted: leak" in "".join(
        lines(replace(TROUBLED, forecast=BARE.forecast))
    )


def test_the_offsets_shown_are_the_latest_and_the_largest_for_their_noise(lines, plant):
    noise = dict(zip(plant.tags, plant.noise, strict=True))
    learnt = {tag: Learnt(each, each, 0) for tag, each in noise.items()}
    learnt |= {"P": Learnt(-9, 0, 0), "RM1": Learnt(1, 0, 0), "TAVG": Learnt(1, 0, 0)}
    known = Calibration(1, learnt)
    steps = [replace(CALM, calibration=c) for c in (TROUBLED.calibration, known, Calibration(1))]
    assert lines(*steps)[-1].endswith("learnt: P -9 bar, RM1 +100.0%, TAVG +1 °C")


def test_dates_give_the_time_of_day_and_the_day_where_it_differs(lines):
    before = replace(CALM, date="2025-03-01T23:55:00+01:00")
    after = replace(CALM, time=400, date="2025-03-02T00:01:40+01:00")
    assert lines(before, replace(after, scenario=Scenario("TT", 0.5, [], 390)))[1:5] == [
        "     time, s  date                       what",
        "           0  2025-03-01 23:55:00+01:00  diagnosis     normal (>99%)",
        "         400  2025-03-02 00:01:40+01:00  gap           no data since 2025-03-01 23:55:00",
        "         400  2025-03-02 00:01:40+01:00  diagnosis     TT (50%), from 00:01:30",
    ]


@pytest.mark.parametrize(
    "times, gaps",
    [
        ([*range(0, 200, 10), 230, 240], ["no data since 190 s"]),
        (range(0, 600, 60), []),
        ([0, 60, 120, 420], ["no data since 120 s"]),
    ],
)
def test_a_gap_is_a_pause_that_is_long_for_the_recordings_pace(lines, times, gaps):
    shown = lines(*(replace(CALM, time=time) for time in times))
    assert [line[28:] for line in shown if "gap" in line] == gaps


def test_it_stays_short_and_prints_no_control_codes(lines):
    shown = lines(
        *[replace(each, unit="a\x1b[2J") for each in (BARE, replace(CALM, barriers={}))] * 500
    )
    assert shown[0] == r"a\x1b[2J"
    assert len(shown) < 2 * MAX_LINES + 10
    assert any("more changes" in line for line in shown)


def test_minor_alerts_do_not_crowd_a_high_one_out(lines):
    minor = replace(ALERT, kind="sensor", priority="low")
    grave = replace(ALERT, kind="safety-function", message="Red")
    assert any(
        line.endswith("Red") for line in lines(replace(CALM, alerts=[minor] * 100 + [grave]))
    )
