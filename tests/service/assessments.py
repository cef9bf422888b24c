"""Assessments built by hand, so that what shows them is tested apart from any model."""

from msgspec.structs import replace

from monitor.messages import (
    Alert,
    Assessment,
    Barrier,
    Calibration,
    Departure,
    Estimate,
    Fault,
    Forecast,
    Hypothesis,
    Learnt,
    Prognosis,
    Scenario,
    Severity,
    Size,
)

BREAK = Severity(47, 46, 48, Size(94, 92, 96, "cm²"))

# As from a bundle that knows normal operation only.
BARE = Assessment(
    unit="bare",
    run="r",
    time=400,
    scenario=Scenario("unknown", 1, [Hypothesis("unknown", 1)], 100),
    severity=None,
    forecast=Forecast([], {}, {}, {}, False),
    prognosis={},
    sensors={},
    estimates={},
    safety={},
    stage=None,
    alerts=[],
    standing=[],
    departure=Departure(7.5, {"P": 155.5}),
)

# With something in every field.
TROUBLED = replace(
    BARE,
    unit="troubled",
    scenario=Scenario("LOCA", 0.999, [Hypothesis("LOCA", 0.999)], 100),
    severity=BREAK,
    faults=[Fault("LOCA", 0.999, 100, BREAK), Fault("SGATR", 0.8, 250, Severity(20, 15, 25))],
    unexplained=True,
    forecast=Forecast([60], {"P": [90]}, {"P": [85]}, {"P": [95]}, True),
    prognosis={"core_uncovery": Prognosis(0.7, 2400, 1700, 3100)},
    sensors={"LVPZ": "missing"},
    estimates={"LVPZ": 3},
    safety={"inventory": "orange"},
    stage="tripped",
    alerts=[Alert("1", "troubled", "r", 400, "scenario", "LOCA", "raised", "high", "A leak")],
    standing=["1"],
    inferred={"leak_flow": Estimate(310, 280, 340)},
    barriers={"cladding": Barrier("intact"), "coolant system": Barrier("lost", "LOCA")},
    calibration=Calibration(0.4, {"P": Learnt(0.4, 0.15, 30)}),
)
