"""Every alarm that a site's units can have. `Conditions` gives a column for each, in this order."""

from typing import NamedTuple

from monitor.messages import UNKNOWN, AlertKind, Priority
from monitor.site import Site

MANY_INSTRUMENTS = "instruments"  # the subject of the one alarm that stands for many lost ones
UNDECIDED, SERIOUS, WORSE, MANY = "undecided", "serious", "worse", "many"  # grades
UNDECIDED_SERIOUS = f"{UNDECIDED}-{SERIOUS}"


class Alarm(NamedTuple):
    kind: AlertKind
    subject: str
    priority: Priority
    on_s: float
    off_s: float
    grade: str = ""  # tells apart alarms on one subject
    milder: bool = False  # than the next, whose condition spares the operator this one
    is_rule: bool = False  # of the site's, over the readings

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.subject, self.grade


def alarms_of(site: Site) -> list[Alarm]:
    plant, delays = site.plant, site.delays

    def graded(mild: Alarm, priority: Priority, grade: str) -> tuple[Alarm, Alarm]:
        return mild._replace(milder=True), mild._replace(priority=priority, grade=grade)

    scenario = delays.scenario_on_s, delays.scenario_off_s
    unknown = Alarm("scenario", UNKNOWN, "medium", delays.unknown_on_s, delays.scenario_off_s)
    undecided = Alarm("scenario", UNKNOWN, "medium", delays.undecided_on_s, scenario[1], UNDECIDED)
    event, limit = (delays.event_on_s, delays.event_off_s), (delays.limit_on_s, delays.limit_off_s)
    safety = delays.safety_function_on_s, delays.safety_function_off_s
    alarms = [
        *(Alarm("scenario", each.name, each.priority, *scenario) for each in plant.scenarios),
        *graded(unknown, "high", SERIOUS),
        *graded(undecided, "high", UNDECIDED_SERIOUS),
        *(Alarm("prognosis", each.name, each.priority, *event) for each in plant.events),
        *(Alarm("prognosis", x.name, x.priority, *limit, is_rule=True) for x in plant.limits),
    ]
    for function in plant.safety_functions:
        orange = Alarm("safety-function", function.name, "medium", *safety, "orange", is_rule=True)
        alarms += graded(orange, "high", "red")
    grave = delays.instruments_on_s, delays.sensor_off_s
    for tag in plant.tags:
        alarms += [
            Alarm("sensor", tag, "low", delays.sensor_on_s, delays.sensor_off_s, milder=True),
            Alarm("sensor", tag, "medium", *grave, WORSE),
        ]
    return [*alarms, Alarm("sensor", MANY_INSTRUMENTS, "medium", *grave, MANY)]
