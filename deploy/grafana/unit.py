"""The dashboard of one unit."""

from typing import Any

from deploy.grafana.panels import (
    GREY,
    PURPLE,
    banded,
    dashboard,
    every,
    figure,
    label,
    listing,
    timeline,
    trend,
    variable,
)
from deploy.grafana.queries import BARRIER, LATE_S, PRIORITY, SAFETY, diagnosis, series, urgency

TRUST = {0: ("not trusted", PURPLE), 1: ("trusted", GREY)}
LEARNING = {0: ("learnt", GREY), 1: ("still learning", PURPLE)}
NAMED = "{{description}} ({{measure}})"
UNIT = 'unit="$unit"'


def of_unit(name: str, by: str = "", *selectors: str) -> str:
    return f"max by ({by}) ({series(name, UNIT, *selectors)})"


def band(name: str, *selectors: str) -> dict[str, str]:
    return {edge: of_unit(name, "", f'bound="{edge}"', *selectors) for edge in ("low", "high")}


def described(expr: str, key: str, info: str) -> str:
    """With the description and the unit of measure as labels."""
    about = f"max by ({key}, description, measure) (corewatch_{info}_info)"
    return f"{expr} * on ({key}) group_left (description, measure) {about}"


def instrument(choice: str) -> dict[str, str]:
    reading = of_unit("instrument_reading", "tag", f'tag=~"${choice}"')
    return {NAMED: described(reading, "tag", "instrument")}


def state() -> list[Any]:
    worst = f"{urgency('', UNIT)} or 0 * {of_unit('unit_clock_seconds')}"
    age = f"time() - {of_unit('unit_assessed_timestamp_seconds')}"
    learning = f"ceil(1 - {of_unit('calibration_progress')})"
    figures = [
        figure("Worst alert", worst, words=PRIORITY),
        label("Stage", of_unit("unit_stage", "stage"), "stage"),
        figure("Bad instruments", of_unit("unit_faulty_instruments"), (1, PURPLE)),
        figure("Forecast", of_unit("forecast_trusted"), words=TRUST),
        figure("Its own normal", learning, words=LEARNING),
        figure("Age of data", age, (LATE_S, PURPLE)).unit("s").decimals(0),
    ]
    scenario = label("Scenario", diagnosis(UNIT), "scenario").span(6)
    return [scenario, *(each.span(3) for each in figures)]


def course() -> list[Any]:
    left = of_unit("prognosis_seconds", "event", 'bound="median"')
    chances = of_unit("prognosis_probability", "event")
    score = of_unit("departure_score")
    onsets = of_unit("fault_onset_seconds", "scenario")
    since = f"{of_unit('unit_clock_seconds')} - on () group_right {onsets}"
    safety = of_unit("safety_function_status", "function")
    alerts = urgency("kind, subject", UNIT)
    fault, quantity = 'scenario=~"$fault"', 'quantity=~"$quantity"'
    mean = of_unit("fault_size", "measure", fault, 'bound="mean"')
    size = {"{{measure}}": mean} | band("fault_size", fault)
    median = of_unit("inferred_quantity", "quantity", quantity, 'bound="median"')
    inferred = {NAMED: described(median, "quantity", "inferred")}
    inferred |= band("inferred_quantity", quantity)
    return [
        trend("Scenario", "percentunit", {"{{scenario}}": diagnosis(UNIT)}).min(0).max(1),
        trend("Departure from normal", "none", {"score": score, "limit": f"0 * {score} + 1"}),
        listing("Faults", since, "time since onset", "s").height(8),
        banded("$fault: size", size, "fault"),
        trend("Time left", "s", {"{{event}}": left}).span(12),
        trend("Chance of the event", "percentunit", {"{{event}}": chances}).span(12).min(0).max(1),
        timeline("Safety functions", safety, "{{function}}", SAFETY).span(8),
        timeline("Barriers", of_unit("barrier_status", "barrier"), "{{barrier}}", BARRIER).span(8),
        timeline("Alerts", alerts, "{{kind}}: {{subject}}", PRIORITY).span(8),
        banded("$quantity, inferred", inferred, "quantity"),
    ]


def instruments() -> list[Any]:
    chosen = ('tag=~"$tag"', 'horizon="$horizon"')
    ahead = {"median": of_unit("instrument_forecast", "", *chosen, 'bound="median"')}
    ahead |= band("instrument_forecast", *chosen)
    expected, read = of_unit("instrument_expected", "tag"), of_unit("instrument_reading", "tag")
    off = described(f"({read} - {expected})", "tag", "instrument")
    learnt = {name: of_unit(f"instrument_{name}", "tag") for name in ("offset", "scatter")}
    memory = of_unit("instrument_correlation_seconds", "tag")
    return [
        listing("Bad instruments", of_unit("instrument_fault", "tag, state"), "bad").height(8),
        listing("Instruments that show the departure", off, "reading less expected").height(8),
        trend("$instrument", "none", instrument("instrument")),
        banded("$tag, and its forecast for $horizon s on", instrument("tag") | ahead, "tag"),
        *(listing(f"Learnt {name}", expr, name) for name, expr in learnt.items()),
        listing("Learnt correlation of the noise", memory, "time", "s"),
    ]


def unit() -> Any:
    forecasts = series("instrument_forecast", UNIT)
    variables = [
        variable("unit", "corewatch_unit_assessed_timestamp_seconds", "unit"),
        every(variable("fault", series("fault_size", UNIT), "scenario")),
        every(variable("quantity", series("inferred_quantity", UNIT), "quantity")),
        every(variable("tag", forecasts, "tag")),
        variable("horizon", forecasts, "horizon"),
        variable("instrument", "corewatch_instrument_info", "tag").multi(True),
    ]
    return dashboard("unit", "unit", state() + course() + instruments(), variables)
