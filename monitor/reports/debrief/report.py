"""The debrief's text and tables: the outcome first, then the evidence."""

from collections.abc import Iterator

from monitor.bundle import Bundle
from monitor.messages import Alert, is_synthetic
from monitor.plant import Instrument
from monitor.reports.debrief import crew, figures
from monitor.reports.debrief.course import Course, Spell
from monitor.reports.debrief.outcome import BARRIERS, outcome
from monitor.reports.debrief.reasons import reasons
from monitor.reports.page import Facts, Heading, Mark, Section, Table, document
from monitor.reports.thresholds import Threshold, thresholds
from monitor.reports.wording import describe, instrument_name, sentence
from monitor.wording import duration, own_size

MAX_ALARMS = 500
MAX_TRENDS = 24
MAX_OFFSETS = 10
PRIORITIES = {
    "high": Mark("high", "red"),
    "medium": Mark("medium", "orange"),
    "low": Mark("low", "yellow"),
}


def report(bundle: Bundle, course: Course) -> str:
    sections: list[Section] = [
        _scope(course),
        Facts(dict(outcome(course))),
        *crew.responses(course),
        figures.strips(course, _lanes(course)),
        *crew.log(course),
        *_alarms(course),
        *_barriers(course),
        *reasons(bundle, course),
        *_estimates(course),
        *_trends(course),
        *_instruments(course),
        *_learnt(course),
        f"Made by Corewatch with bundle {bundle.id}. It advises; it is no safety system.",
    ]
    return document(f"Debrief: {course.final.unit}", sections)


def _scope(course: Course) -> str:
    final, (start, end) = course.final, course.times[[0, -1]].tolist()
    run = "" if final.run is None else f", run {final.run}"
    date = course.date(start)
    since = f"{date:%d %b %Y %H:%M:%S %Z}".strip() if date else course.at(start)
    scope = (
        f"{course.plant.name}{run}: {len(course.times):,} snapshots, "
        f"from {since} to {course.at(end)} on the plant's clock."
    )
    synthetic = ["This is a synthetic drill."] * is_synthetic(final.unit, final.run)
    return " ".join([scope, *course.remarks, *synthetic])


def _lanes(course: Course) -> dict[str, list[Spell]]:
    lanes = crew.lanes(course) | course.states("overall")
    lanes |= course.states("calibration") | course.states("trust") | course.states("safety")
    return lanes | {f"{name} barrier": its for name, its in course.states("barrier").items()}


def _alarms(course: Course) -> Iterator[Section]:
    yield Heading("Alarms")
    if not course.raised:
        yield "No alarm was raised."
        return

    def row(alert: Alert) -> list[object]:
        cause, cleared = course.raised.get(alert.cause or ""), course.cleared.get(alert.id)
        follows = f"follows\N{NO-BREAK SPACE}{cause.subject}" if cause else ""
        roles = ["first out" if alert.first_out else follows, "disputed" * alert.disputed]
        role, ended = (
            ", ".join(filter(None, roles)),
            "no" if cleared is None else course.at(cleared),
        )
        return [course.at(alert.time), PRIORITIES[alert.priority], alert.message, role, ended]

    kept = sorted(course.alerts, key=lambda each: each.priority != "high")[:MAX_ALARMS]
    rows = [row(each) for each in sorted(kept, key=lambda each: each.time)]
    yield Table(["Raised", "Priority", "Alarm", "Role", "Cleared"], rows)
    if left_out := len(course.raised) - len(kept):
        yield f"{left_out} more are left out. `corewatch assess --format jsonl` gives them all."


def _barriers(course: Course) -> Iterator[Section]:
    rows = []
    for name, spells in course.states("barrier").items():
        firsts = {each.state: each.start for each in reversed(spells) if each.state in BARRIERS}
        for status, start in sorted(firsts.items(), key=lambda each: each[1]):
            mark = Mark(status, colour) if (colour := BARRIERS[status]) else status
            rows.append([sentence(name), mark, course.at(start), course.bases[name, status]])
    if rows:
        yield Heading("Barriers")
        yield Table(["Barrier", "Status", "First at", "Basis"], rows)


def _estimates(course: Course) -> Iterator[Section]:
    plant, alerted = course.plant, {each.subject for each in course.diagnoses}

    def banded(kind: str, name: str, title: str, unit: str) -> Iterator[figures.Figure]:
        if (rows := course.bands(kind).get(name)) is not None:
            yield figures.chart(course, title, unit, figures.band(course, rows, name))

    charts: list[Section] = []
    for label, fault in course.faults.items():
        if label in alerted and fault.severity:
            charts += banded("size", label, f"Size of {label}", own_size(fault.severity).unit)
    for name in (each.name for each in plant.events):
        for chart in banded("prognosis", name, f"Time left: {describe(plant, name)}", "s"):
            time = course.events.get(name)
            charts.append(chart if time is None else figures.with_moment(course, chart, time))
    for each in plant.inferred:
        charts += banded("inferred", each.name, f"Inferred: {each.description}", each.unit)
    for chart in banded("departure", "score", "Departure from normal operation (limit 1)", "score"):
        charts.append(chart.add_hline(1, line=figures.LIMIT).update_yaxes(rangemode="tozero"))
    if charts:
        yield Heading("Estimates")
        yield "What the monitor said at each moment, with its 90% band."
        yield from charts


def _trends(course: Course) -> Iterator[Section]:
    plant, forecasts, limits = course.plant, course.bands("forecast"), thresholds(course.plant)
    yield Heading("Trends")
    blue = (
        "Blue: what was forecast for that moment "
        f"{plant.forecast.horizons_s[course.horizon]:g} s earlier, with its 90% band. "
    )
    yield f"Black: readings. {blue * bool(forecasts)}Dashed: limits."
    departure = course.departed and course.departed.departure
    showing = list(departure.expected or ()) if departure and not forecasts else []
    tags = [tag for tag in dict.fromkeys([*showing, *plant.forecast.tags]) if tag in plant.tags]
    for tag in tags[:MAX_TRENDS]:
        column = plant.tags.index(tag)
        about = plant.instruments[column]
        traces = figures.band(course, forecasts[tag], "forecast") if tag in forecasts else []
        title = instrument_name(about) + _limits(limits[tag])
        figure = figures.chart(course, title, about.unit, [*traces, figures.line(course, column)])
        yield figures.with_limits(figure, limits[tag], course.values[:, column])


def _limits(limits: list[Threshold]) -> str:
    words = ", ".join(f"{'>' if each.above else '<'} {each.value:g}" for each in limits)
    return f" (limits {words})" if limits else ""


def _instruments(course: Course) -> Iterator[Section]:
    yield Heading("Instrument health")
    doubted, rows = course.states("sensor"), []
    for each in course.plant.instruments:
        if spells := doubted.get(each.tag):
            states = ", ".join(dict.fromkeys(spell.state for spell in spells))
            total = sum(spell.end - spell.start + course.step_s for spell in spells)
            rows.append(
                [instrument_name(each), states, course.at(spells[0].start), duration(total)]
            )
    columns = ["Instrument", "State", "First at", "For in all"]
    yield Table(columns, rows) if rows else "Every instrument was good throughout."


def _learnt(course: Course) -> Iterator[Section]:
    def row(about: Instrument) -> list[object]:
        its, unit = course.learnt[about.tag], "share" if about.relative else about.unit
        return [instrument_name(about), unit, its.offset, its.scatter, duration(its.correlation_s)]

    known = [each for each in course.plant.instruments if each.tag in course.learnt]
    if known := sorted(known, key=lambda each: -abs(course.learnt[each.tag].offset) / each.noise):
        yield Heading("What the unit learnt of its own normal")
        yield "The instruments that stand furthest from the plant that the models were trained on."
        columns = ["Instrument", "Unit", "Offset", "Scatter", "Noise forgets in"]
        yield Table(columns, [row(each) for each in known[:MAX_OFFSETS]])
