"""The fleet in a terminal. Names and messages go in as Text, so they are never read as markup."""

from collections.abc import Iterable

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from corewatch.timeline import printable
from monitor.board.summary import LIKELY, Overview, Summary
from monitor.messages import Alert
from monitor.wording import duration, figure, own_size

ROWS = 8
STYLES = {
    "high": "bold white on red",
    "medium": "bold black on dark_orange",
    "low": "bold black on yellow",
    "stale": "bold white on magenta",
    "normal": "dim",
    "ended": "dim",
}


def view(title: str, fleet: Overview, alerts: Iterable[Alert]) -> Group:
    table = Table("", "Unit", "What", "How bad", "Time left", box=box.SIMPLE_HEAD, expand=True)
    table.columns[0].min_width = 8
    for unit in fleet.units[:ROWS]:
        flag = Text(f" {unit.status.upper()} ", STYLES.get(unit.status, "reverse"))
        cells = (_which(unit), _what(unit), _size(unit), _time_left(unit))
        table.add_row(flag, *(Text("\n".join(map(printable, lines))) for lines in cells))
    if len(fleet.units) > ROWS:
        table.caption = f"and {len(fleet.units) - ROWS} more, on the page"
    lines = [Text(alert_line(each), no_wrap=True, overflow="ellipsis") for each in alerts]
    return Group(Text(title), table, *lines)


def alert_line(alert: Alert) -> str:
    what = f"cleared  {alert.subject}"
    if alert.state == "raised":
        what = f"{alert.priority} alert  {alert.subject}: {alert.message}"
    return printable(f"{alert.time:6.0f} s  {alert.unit}  {what}")


def _which(unit: Summary) -> list[str]:
    state = {"stale": "no fresh data", "ended": "run ended"}.get(unit.feed, unit.stage or "")
    return [unit.unit, state]


def _what(unit: Summary) -> list[str]:
    return [unit.headline, *(["synthetic drill"] if unit.synthetic else [])]


def _size(unit: Summary) -> list[str]:
    if not unit.severity:
        return []
    size = own_size(unit.severity)
    return [f"{figure(size.mean)} {size.unit}", f"{figure(size.low)} to {figure(size.high)}"]


def _time_left(unit: Summary) -> list[str]:
    likely = [each for each in unit.time_left if each.probability >= LIKELY]
    return [f"{each.description} in {duration(each.seconds)}" for each in likely[:2]]
