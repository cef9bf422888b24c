"""A unit's assessments as a short timeline for a person to read."""

from collections.abc import Iterable, Iterator
from itertools import chain

from monitor.messages import Assessment
from monitor.wording import percent

MAX_LINES = 40  # of changes that matter little; the vital ones get as many again
GAP_PERIODS = 3


def timeline(assessments: Iterable[Assessment], period_s: float) -> Iterator[str]:
    """What changed and when, and how the recording ended."""
    rest = iter(assessments)
    first = next(rest)
    yield printable(first.unit)
    yield _line("time, s", "what", "")
    lines = {True: 0, False: 0}
    last, count = first, 0
    for now in chain([first], rest):
        for vital, what, text in _changes(now, last if count else None, period_s):
            lines[vital] += 1
            if lines[vital] <= MAX_LINES:
                yield _line(f"{now.time:.12g}", what, text)
        last, count = now, count + 1
    if left_out := sum(max(0, each - MAX_LINES) for each in lines.values()):
        yield _line("", "...", f"{left_out} more changes; --format csv or jsonl gives them all")
    yield _line(f"{last.time:.12g}", "end", f"{_diagnosis(last)}, after {count:,} snapshots")
    for text in _state(last):
        yield _line("", "", text)


def _changes(
    now: Assessment, before: Assessment | None, period_s: float
) -> Iterator[tuple[bool, str, str]]:
    if before and now.time - before.time > GAP_PERIODS * period_s:
        yield False, "gap", f"no data since {before.time:.12g} s"
    if not before or now.scenario.label != before.scenario.label:
        yield True, "diagnosis", _diagnosis(now)
    for alert in now.alerts:
        raised = alert.state == "raised"
        what = f"{alert.priority} alert" if raised else "cleared"
        text = alert.message if raised else f"{alert.kind} {alert.subject}"
        yield alert.kind == "scenario" or alert.priority == "high", what, text


def _diagnosis(now: Assessment) -> str:
    text = f"{now.scenario.label} ({percent(now.scenario.probability)})"
    if size := now.severity:
        text += f", size {size.mean:.1f} points ({size.low:.1f} to {size.high:.1f})"
    return text


def _state(now: Assessment) -> Iterator[str]:
    if now.stage:
        yield f"stage: {now.stage}"
    for state in dict.fromkeys(now.sensors.values()):
        yield f"{state}: {', '.join(tag for tag, its in now.sensors.items() if its == state)}"
    if worse := [f"{name} {status}" for name, status in now.safety.items() if status != "green"]:
        yield f"safety functions: {', '.join(worse)}"


def _line(time: str, what: str, text: str) -> str:
    return printable(f"{time:>12}  {what:<14}{text}".rstrip())


def printable(text: str) -> str:
    """A name from a file must not reach the terminal as a control code."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
