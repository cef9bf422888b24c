"""Writes the three dashboards: python -m deploy.grafana.generate

No query names an instrument or a scenario, so they serve any bundle.
"""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.panels import (
    ORANGE,
    PURPLE,
    RED,
    YELLOW,
    dashboard,
    figure,
    listing,
    timeline,
    trend,
)
from deploy.grafana.queries import BARRIER, LATE_S, PRIORITY, SAFETY, diagnosis, urgency
from deploy.grafana.unit import unit

FOLDER = Path(__file__).parent / "dashboards"
ALIVE = "0 * count(corewatch_build_info)"  # a count is zero only while a worker is there to say so


def units_with(selector: str) -> str:
    return f"count(count by (unit) (corewatch_alert_standing{{{selector}}})) or {ALIVE}"


def fleet() -> Any:
    abnormal = diagnosis('scenario!="normal"')
    sizes = 'max by (unit, scenario, measure) (corewatch_fault_size{bound="mean"})'
    breached = "max by (unit, barrier) (corewatch_barrier_status) > 0"
    soonest = 'min by (unit, event) (corewatch_prognosis_seconds{bound="median"})'
    likely = f"{soonest} and on (unit, event) corewatch_prognosis_probability >= 0.5"
    challenged = "max by (unit, function) (corewatch_safety_function_status) > 0"
    oldest = "time() - min(corewatch_unit_assessed_timestamp_seconds)"
    panels = [
        figure("Units", "sum(corewatch_units)"),
        figure("With a high alert", units_with('priority="high"'), (1, RED)),
        figure("With a medium alert", units_with('priority="medium"'), (1, ORANGE)),
        figure("With a low alert", units_with('priority="low"'), (1, YELLOW)),
        figure("With a feed alert", units_with('kind="feed"'), (1, PURPLE)),
        figure("Oldest data", oldest, (LATE_S, PURPLE)).unit("s").decimals(0),
        listing("What", abnormal, "probability", "percentunit"),
        listing("How bad", f"round({sizes}, 0.1)", "size"),
        listing("Time left", likely, "time left", "s"),
        listing("Alerts", urgency("unit, kind, subject"), "priority", words=PRIORITY),
        listing("Safety functions not green", challenged, "status", words=SAFETY),
        listing("Barriers not intact", breached, "status", words=BARRIER),
        timeline("Worst alert", f"topk(20, {urgency('unit')})", "{{unit}}", PRIORITY),
        trend(
            "Units by scenario",
            "none",
            {"{{scenario}}": "count by (scenario) (corewatch_scenario_probability)"},
        ).span(12),
    ]
    return dashboard("fleet", "fleet", panels)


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
