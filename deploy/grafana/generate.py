"""Writes the three dashboards: python -m deploy.grafana.generate

No query names an instrument or a scenario, so they serve any bundle.
"""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import VariableOption

from deploy.grafana.panels import (
    GREY,
    ORANGE,
    PURPLE,
    RED,
    YELLOW,
    banded,
    dashboard,
    figure,
    label,
    listing,
    timeline,
    trend,
    variable,
)

FOLDER = Path(__file__).parent / "dashboards"
PRIORITY = {0: ("none", GREY), 1: ("low", YELLOW), 2: ("medium", ORANGE), 3: ("high", RED)}
SAFETY = {
    0: ("green", GREY),
    1: ("unknown", PURPLE),
    2: ("yellow", YELLOW),
    3: ("orange", ORANGE),
    4: ("red", RED),
}
TRUST = {0: ("not trusted", PURPLE), 1: ("trusted", GREY)}
UNIT = 'unit="$unit"'
ALIVE = "0 * count(corewatch_build_info)"  # a count is zero only while a worker is there to say so


def series(name: str, *selectors: str) -> str:
    return f"corewatch_{name}{{{', '.join(selectors)}}}"


def urgency(by: str, *selectors: str) -> str:
    """Standing alerts, each with its priority as a number."""
    terms = [
        f"{rank} * {series('alert_standing', *selectors, f'priority={name!r}')}"
        for rank, (name, _) in PRIORITY.items()
        if rank
    ]
    return f"max by ({by}) ({' or '.join(terms)})"


def units_with(selector: str) -> str:
    return f"count(count by (unit) (corewatch_alert_standing{{{selector}}})) or {ALIVE}"


def fleet() -> Any:
    abnormal = 'corewatch_scenario_probability{scenario!="normal"}'
    sizes = 'max by (unit, scenario) (corewatch_severity_points{bound="mean"})'
    soonest = 'min by (unit, event) (corewatch_prognosis_seconds{bound="median"})'
    likely = f"{soonest} and on (unit, event) corewatch_prognosis_probability >= 0.5"
    challenged = "max by (unit, function) (corewatch_safety_function_status) > 0"
    oldest = "time() - min(corewatch_unit_assessed_timestamp_seconds)"
    panels = [
        figure("Units", "sum(corewatch_units)"),
        figure("With a high alert", units_with('priority="high"'), (1, RED)),
        figure("With a medium alert", units_with('priority="medium"'), (1, ORANGE)),
        figure("With a low alert", units_with('priority="low"'), (1, YELLOW)),
        figure("Silent", units_with('kind="feed"'), (1, PURPLE)),
        figure("Oldest data", oldest, (60, PURPLE)).unit("s").decimals(0),
        listing("What", f"max by (unit, scenario) ({abnormal})", "probability", "percentunit"),
        listing("How bad", f"round({sizes}, 0.1)", "points"),
        listing("Time left", likely, "time left", "s"),
        listing("Alerts", urgency("unit, kind, subject"), "priority", words=PRIORITY).span(12),
        listing("Safety functions not green", challenged, "status", words=SAFETY).span(12),
        timeline("Worst alert", f"topk(20, {urgency('unit')})", "{{unit}}", PRIORITY),
        trend(
            "Units by scenario",
            "none",
            {"{{scenario}}": "count by (scenario) (corewatch_scenario_probability)"},
        ).span(12),
    ]
    return dashboard("fleet", "fleet", panels)


def of_unit(name: str, by: str = "", *selectors: str) -> str:
    return f"max by ({by}) ({series(name, UNIT, *selectors)})"


def with_interval(name: str, middle: str, *selectors: str) -> dict[str, str]:
    bounds = (middle, "low", "high")
    return {bound: of_unit(name, "", f'bound="{bound}"', *selectors) for bound in bounds}


def instrument(choice: str) -> str:
    """The reading, with its description and its unit as labels."""
    about = "max by (tag, description, measure) (corewatch_instrument_info)"
    reading = of_unit("instrument_reading", "tag", f'tag=~"${choice}"')
    return f"{reading} * on (tag) group_left (description, measure) {about}"


def unit() -> Any:
    scenario = of_unit("scenario_probability", "scenario")
    left = of_unit("prognosis_seconds", "event", 'bound="median"')
    chances = of_unit("prognosis_probability", "event")
    worst = f"{urgency('', UNIT)} or 0 * {of_unit('unit_clock_seconds')}"
    ahead = with_interval("instrument_forecast", "median", 'tag=~"$tag"', 'horizon="$horizon"')
    named = "{{description}} ({{measure}})"
    safety = of_unit("safety_function_status", "function")
    age = f"time() - {of_unit('unit_assessed_timestamp_seconds')}"
    panels = [
        figure("Worst alert", worst, words=PRIORITY),
        label("Scenario", scenario, "scenario"),
        label("Stage", of_unit("unit_stage", "stage"), "stage"),
        figure("Bad instruments", of_unit("unit_faulty_instruments"), (1, PURPLE)),
        figure("Forecast", of_unit("forecast_trusted"), words=TRUST),
        figure("Age of data", age, (60, PURPLE)).unit("s").decimals(0),
        trend("Scenario", "percentunit", {"{{scenario}}": scenario}).span(6).min(0).max(1),
        banded(trend("Severity, points", "none", with_interval("severity_points", "mean"))).span(6),
        trend("Time left", "s", {"{{event}}": left}).span(6),
        trend("Chance of the event", "percentunit", {"{{event}}": chances}).span(6).min(0).max(1),
        timeline("Safety functions", safety, "{{function}}", SAFETY),
        timeline("Alerts", urgency("kind, subject", UNIT), "{{kind}}: {{subject}}", PRIORITY),
        listing("Bad instruments", of_unit("instrument_fault", "tag, state"), "bad").height(8),
        trend("$instrument", "none", {named: instrument("instrument")}).span(16),
        banded(
            trend(
                "$tag, and its forecast for $horizon s on",
                "none",
                {named: instrument("tag")} | ahead,
            )
        )
        .repeat("tag")
        .max_per_row(3),
    ]
    forecasts = f"corewatch_instrument_forecast{{{UNIT}}}"
    every = VariableOption(text="All", value="$__all")
    variables = [
        variable("unit", "corewatch_unit_assessed_timestamp_seconds", "unit"),
        variable("tag", forecasts, "tag").multi(True).include_all(True).current(every),
        variable("horizon", forecasts, "horizon"),
        variable("instrument", "corewatch_instrument_info", "tag").multi(True),
    ]
    return dashboard("unit", "unit", panels, variables)


def per_second(name: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({name}[$__rate_interval]))"


def service() -> Any:
    buckets = per_second("corewatch_latency_seconds_bucket", "le")
    latency = {f"{n}%": f"histogram_quantile({n / 100}, {buckets})" for n in (50, 99)}
    checkpoint = "time() - min(corewatch_checkpoint_timestamp_seconds)"
    ours = "and on (instance) corewatch_build_info"

    def rates(title: str, name: str, by: str) -> Any:
        return trend(title, "ops", {f"{{{{{by}}}}}": per_second(f"corewatch_{name}_total", by)})

    upsets = ("rebalances", "partition_failures", "unusable_checkpoints", "forgotten_units")
    panels = [
        figure("Workers", "count(corewatch_build_info)"),
        figure("Not ready", "sum(1 - corewatch_ready)", (1, RED)),
        figure("Without a broker", "sum(1 - corewatch_broker_up)", (1, RED)),
        figure("Bundles in use", "count(count by (bundle) (corewatch_build_info))", (2, YELLOW)),
        figure("Records waiting", "sum(corewatch_lag_records)", (10_000, ORANGE)),
        figure("Oldest checkpoint", checkpoint, (600, ORANGE)).unit("s").decimals(0),
        rates("Assessments", "assessments", "instance"),
        trend("Latency", "s", latency),
        trend("Lag", "none", {"{{partition}}": "max by (partition) (corewatch_lag_records)"}),
        rates("Rejected", "rejected", "reason"),
        rates("Set aside", "set_aside", "reason"),
        rates("Alert changes", "alert_changes", "kind"),
        trend("Upsets", "ops", {name: per_second(f"corewatch_{name}_total") for name in upsets}),
        trend(
            "Processor",
            "percentunit",
            {"{{instance}}": f"{per_second('process_cpu_seconds_total', 'instance')} {ours}"},
        ),
        trend("Memory", "bytes", {"{{instance}}": f"process_resident_memory_bytes {ours}"}),
    ]
    return dashboard("service", "service health", panels)


def generate() -> dict[str, str]:
    encoder = JSONEncoder(sort_keys=True, indent=1)
    return {
        f"{make.__name__}.json": encoder.encode(make()) + "\n" for make in (fleet, unit, service)
    }


if __name__ == "__main__":
    for name, text in generate().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
