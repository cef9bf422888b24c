"""A recording's assessments as a short timeline for a person to read."""

from collections.abc import Iterable, Iterator
from itertools import chain

from monitor.messages import NORMAL, Assessment, Fault, Learnt, date_of
from monitor.pace import Pace
from monitor.plant import Instrument, Plant
from monitor.wording import figure, percent, size

MAX_LINES = 40  # of changes that matter little; the vital ones get as many again
OFFSETS_SHOWN = 3

Change = tuple[bool, str, list[str]]  # whether it is vital, its heading and its lines


def timeline(assessments: Iterable[Assessment], plant: Plant) -> Iterator[str]:
    """What changed and when, and how the recording ended."""
    rest = iter(assessments)
    first = next(rest)
    date_width = len(_date(first)) + 2 if date_of(first) else 0

    def lines(time: str, date: str, what: str, texts: list[str]) -> Iterator[str]:
        heading = f"{time:>12}  {date:<{date_width}}{what:<14}"
        for text in texts:
            yield printable((heading + text).rstrip())
            heading = " " * len(heading)

    yield printable(first.unit)
    yield from lines("time, s", "date" if date_width else "", "what", [""])
    changes, pace = {True: 0, False: 0}, Pace(plant.period_s)
    before, count = None, 0
    learnt: dict[str, Learnt] = {}
    for now in chain([first], rest):
        for vital, what, texts in _changes(now, before, pace):
            changes[vital] += 1
            if changes[vital] <= MAX_LINES:
                yield from lines(f"{now.time:.12g}", _date(now), what, texts)
        if now.calibration and now.calibration.instruments:
            learnt = now.calibration.instruments
        before, count = now, count + 1
    if left_out := sum(max(0, each - MAX_LINES) for each in changes.values()):
        more = f"{left_out} more changes; --format csv or jsonl gives them all"
        yield from lines("", "", "...", [more])
    ending = [*_diagnosis(now), *_state(now), *_estimates(now, plant), *_normal(now, learnt, plant)]
    ending[0] += f", after {count:,} snapshots"
    yield from lines(f"{now.time:.12g}", _date(now), "end", ending)


def _changes(now: Assessment, before: Assessment | None, pace: Pace) -> Iterator[Change]:
    if before:
        if now.time - before.time > pace.limit_s:
            yield False, "gap", [f"no data since {_moment(now, before.time)}"]
        pace.step(now.time - before.time)
    if not before or _names(now) != _names(before):
        yield True, "diagnosis", _diagnosis(now)
    for name, barrier in now.barriers.items():
        if barrier.status != (before.barriers[name].status if before else "intact"):
            basis = f": {barrier.basis}" if barrier.basis else ""
            yield barrier.status == "lost", "barrier", [f"{name} {barrier.status}{basis}"]
    for alert in now.alerts:
        vital = alert.kind == "scenario" or alert.priority == "high"
        if alert.state == "cleared":
            yield vital, "cleared", [f"{alert.kind} {alert.subject}"]
        else:
            yield vital, f"{alert.priority} alert", ["Disputed: " * alert.disputed + alert.message]


def _names(now: Assessment) -> str:
    if not now.faults:
        return now.scenario.label
    names = " and ".join([each.label for each in now.faults])
    return f"{names}, and something unexplained" if now.unexplained else names


def _diagnosis(now: Assessment) -> list[str]:
    """One line, or a headline and a line for each fault."""

    def described(fault: Fault) -> str:
        text = f"{fault.label} ({percent(fault.probability)})"
        text += f", size {size(fault.severity)}" if fault.severity else ""
        return text if fault.onset is None else f"{text}, from {_moment(now, fault.onset)}"

    if len(now.faults) + now.unexplained > 1:
        return [_names(now), *map(described, now.faults)]
    only = now.scenario
    return [described(Fault(only.label, only.probability, only.onset, now.severity))]


def _state(now: Assessment) -> Iterator[str]:
    if now.stage:
        yield f"stage: {now.stage}"
    for state in dict.fromkeys(now.sensors.values()):
        yield f"{state}: {', '.join(tag for tag, its in now.sensors.items() if its == state)}"
    if worse := [f"{name} {status}" for name, status in now.safety.items() if status != "green"]:
        yield f"safety functions: {', '.join(worse)}"
    yield from (f"{name}: {caveat}" for name, caveat in now.caveats.items())
    if worse := [f"{n} {b.status}" for n, b in now.barriers.items() if b.status != "intact"]:
        yield f"barriers: {', '.join(worse)}"


def _estimates(now: Assessment, plant: Plant) -> Iterator[str]:
    if now.scenario.label == NORMAL:
        return
    if now.departure:
        yield f"departure score: {figure(now.departure.score)}, where normal is under 1"
    heading = "inferred" if now.forecast.trusted else "inferred, not trusted"
    for each in plant.inferred:
        if estimate := now.inferred.get(each.name):
            band = f"{figure(estimate.low)} to {figure(estimate.high)}"
            yield f"{heading}: {each.description} {figure(estimate.median)} {each.unit} ({band})"


def _normal(now: Assessment, learnt: dict[str, Learnt], plant: Plant) -> Iterator[str]:
    if now.calibration and now.calibration.progress < 1:
        yield "still learning its own normal"
    elif known := [each for each in plant.instruments if each.tag in learnt]:
        known.sort(key=lambda each: -abs(learnt[each.tag].offset) / each.noise)
        offsets = [_offset(each, learnt[each.tag].offset) for each in known[:OFFSETS_SHOWN]]
        yield f"largest offsets learnt: {', '.join(offsets)}"


def _offset(of: Instrument, offset: float) -> str:
    return f"{of.tag} {offset:+.1%}" if of.relative else f"{of.tag} {offset:+.3g} {of.unit}".strip()


def _date(now: Assessment) -> str:
    date = date_of(now)
    return date.isoformat(" ", "seconds") if date else ""


def _moment(now: Assessment, time: float) -> str:
    """An earlier time on the unit's clock. Its day is given where that is not the present one."""
    then, today = date_of(now, time), date_of(now)
    if not (then and today):
        return f"{round(time, 1):.12g} s"
    return f"{then:%H:%M:%S}" if then.date() == today.date() else f"{then:%Y-%m-%d %H:%M:%S}"


def printable(text: str) -> str:
    """A name from a file must not reach the terminal as a control code."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
