"""The options of the commands that read the past back from Kafka."""

import re
import time
from datetime import datetime
from typing import Annotated, Any

from typer import Option

from corewatch.options import grouped
from monitor.errors import InputError

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
WHEN = "such as 8h for eight hours ago, or 2027-01-31T22:00"


def _moment(option: str, text: str) -> float:
    """A date with no zone is in this machine's."""
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d)", text.strip()):
        return time.time() - float(ago[1]) * SECONDS[ago[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError) as error:
        raise InputError(f"{option}: expected a time, {WHEN}, got {text!r}") from error


def _choice(
    unit: Annotated[str | None, Option(help="Only this unit.")] = None,
    run: Annotated[str | None, Option(help="Only this run.")] = None,
    since: Annotated[str | None, Option(metavar="WHEN", help=f"From then on, {WHEN}.")] = None,
    until: Annotated[str | None, Option(metavar="WHEN", help="Up to then.")] = None,
    episode: Annotated[
        str | None, Option(metavar="ID", help="One episode, as `corewatch history` lists it.")
    ] = None,
) -> Any:
    from monitor.history.retelling import Choice

    given = {"since": since, "until": until}
    moments = {name: _moment(f"--{name}", text) for name, text in given.items() if text}
    return Choice(unit, run, episode=episode, **moments)


with_choice = grouped("choice", _choice)
