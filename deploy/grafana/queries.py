"""The queries that several dashboards share, and the words for their values."""

from deploy.grafana.panels import GREY, ORANGE, PURPLE, RED, YELLOW

PRIORITY = {0: ("none", GREY), 1: ("low", YELLOW), 2: ("medium", ORANGE), 3: ("high", RED)}
SAFETY = {
    0: ("green", GREY),
    1: ("unknown", PURPLE),
    2: ("yellow", YELLOW),
    3: ("orange", ORANGE),
    4: ("red", RED),
}
BARRIER = {0: ("intact", GREY), 1: ("unknown", PURPLE), 2: ("challenged", ORANGE), 3: ("lost", RED)}
LATE_S = 180  # three snapshots of the slowest feed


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


def diagnosis(*selectors: str) -> str:
    """A series for each fault, or else for the scenario, and one for what is unexplained."""
    faults, scenario, unexplained = (
        series(name, *selectors)
        for name in ("fault_probability", "scenario_probability", "unit_unexplained")
    )
    beside = f"{unexplained} and on (unit) {faults}"
    named = f'label_replace({beside}, "scenario", "and something unexplained", "", "")'
    return f"max by (unit, scenario) ({faults} or {scenario}) or max by (unit, scenario) ({named})"
