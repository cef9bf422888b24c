"""The site's settings: what a user may change on any day, with no training.

Each list comes from the site's file, or else from the bundle's profile, or else, for a plant with
the built-in instruments, from builtin/site.toml. docs/site.md explains each key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from monitor.alarms.grammar import FAULT, parse
from monitor.messages import Priority
from monitor.plant import Alias, Condition, Name, Plant, SafetyFunction, load_plant
from monitor.tables import Mistake, Section, at, read_toml, reading, refuse_repeats

FORMAT = 1
BUILT_IN = Path(__file__).parent / "builtin" / "site.toml"
BUILT_IN_QUANTITIES = ("leak_flow", "coolant_volume", "clad_temperature")
MAX_RULES = 500
RULE_LISTS = ("limits", "stages", "safety_functions")  # those that a profile may hold too

Seconds = Annotated[float, Meta(ge=0, le=86_400)]
Few = Meta(max_length=MAX_RULES)


class BarrierRules(Section, frozen=True):
    """A barrier to a release. It is intact unless one of its rules holds."""

    name: Name
    description: str = ""
    challenged: str | None = None
    bypassed: str | None = None  # it is lost, since something leads round it
    lost: str | None = None

    @property
    def rules(self) -> dict[str, str | None]:
        """From the mildest to the worst."""
        return {"challenged": self.challenged, "bypassed": self.bypassed, "lost": self.lost}


class Delays(Struct, frozen=True, forbid_unknown_fields=True):
    """For how long an alarm's condition must hold before it is raised, and be gone to clear it."""

    scenario_on_s: Seconds = 10
    scenario_off_s: Seconds = 50
    unknown_on_s: Seconds = 20
    undecided_on_s: Seconds = 50  # time for the evidence to tell two scenarios apart
    event_on_s: Seconds = 10
    event_off_s: Seconds = 110
    limit_on_s: Seconds = 20
    limit_off_s: Seconds = 290  # a forecast near a limit wanders across it
    safety_function_on_s: Seconds = 20
    safety_function_off_s: Seconds = 110
    sensor_on_s: Seconds = 60  # longer than one spike stays suspect
    sensor_off_s: Seconds = 50
    instruments_on_s: Seconds = 20


class SiteFile(Struct, frozen=True, forbid_unknown_fields=True):
    """A site's file. None leaves a list at its default."""

    format: int
    hold_s: Seconds = 900  # how long a reading stands on a feed that sends only changes
    keep_calibration: bool = False  # a unit's new run starts from what its last one learnt
    absent: tuple[Name, ...] = ()  # the instruments that the site lacks
    low_is_worse: tuple[Name, ...] | None = None
    high_is_worse: tuple[Name, ...] | None = None
    limits: Annotated[tuple[Condition, ...], Few] | None = None
    stages: Annotated[tuple[Condition, ...], Few] | None = None
    safety_functions: Annotated[tuple[SafetyFunction, ...], Few] | None = None
    barriers: Annotated[tuple[BarrierRules, ...], Few] | None = None
    priorities: dict[str, Priority] = {}  # of scenarios and events
    delays: Delays = Delays()
    aliases: dict[str, tuple[Alias, ...]] = {}  # by tag
    opcua: dict[str, str] = {}  # each tag's node

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise Mistake(("format",), f"expected site format {FORMAT}, got {self.format}")


@dataclass(frozen=True)
class Site:
    """The settings in force for one plant."""

    plant: Plant  # with the site's rules, priorities and aliases in place of the profile's
    barriers: tuple[BarrierRules, ...]
    delays: Delays
    hold_s: float
    keep_calibration: bool
    absent: tuple[str, ...]
    low_is_worse: tuple[str, ...]
    high_is_worse: tuple[str, ...]
    opcua: dict[str, str]

    @property
    def worse(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.low_is_worse, self.high_is_worse

    @property
    def settings(self) -> SiteFile:
        """A file that would give this site, with nothing left to the defaults."""
        plant = self.plant
        return SiteFile(
            FORMAT,
            **{name: value for name, value in vars(self).items() if name != "plant"},
            **{name: getattr(plant, name) for name in RULE_LISTS},
            priorities=_priorities(plant),
            aliases={each.tag: each.aliases for each in plant.instruments if each.aliases},
        )


def load_site(path: Path | None, plant: Plant) -> Site:
    if path is None:
        return site_of(SiteFile(FORMAT), plant)
    with reading(path, SiteFile) as settings:
        return site_of(settings, plant)


def site_of(settings: SiteFile, plant: Plant) -> Site:
    _check(settings, plant)
    defaults = _defaults(plant)

    def in_force(name: str) -> Any:
        given = getattr(settings, name)
        return getattr(plant, name, None) or defaults.get(name, ()) if given is None else given

    def prioritised(each: Any) -> Any:
        return replace(each, priority=settings.priorities.get(each.name, each.priority))

    plant = replace(
        plant,
        instruments=tuple(
            replace(each, aliases=settings.aliases.get(each.tag, each.aliases))
            for each in plant.instruments
        ),
        scenarios=tuple(map(prioritised, plant.scenarios)),
        events=tuple(map(prioritised, plant.events)),
        **{name: in_force(name) for name in RULE_LISTS},
    )
    return Site(
        plant=plant,
        barriers=in_force("barriers"),
        delays=settings.delays,
        hold_s=settings.hold_s,
        keep_calibration=settings.keep_calibration,
        absent=settings.absent,
        low_is_worse=in_force("low_is_worse"),
        high_is_worse=in_force("high_is_worse"),
        opcua=settings.opcua,
    )


def _priorities(plant: Plant) -> dict[str, Priority]:
    return {x.name: x.priority for kind in (plant.scenarios, plant.events) for x in kind}


def barrier_names(plant: Plant) -> list[str]:
    """What a barrier's rule may read: instruments, inferred quantities and faults, in that order.

    Last come the built-in quantities and faults that this plant lacks, so that one site's file
    serves a bundle with diagnosis and one without.
    """
    own = [*(each.name for each in plant.inferred), *(FAULT + each for each in plant.labels[1:])]
    usual = [*BUILT_IN_QUANTITIES, *(FAULT + each for each in _built_in()[0].labels[1:])]
    return [*plant.tags, *own, *(each for each in usual if each not in (*plant.tags, *own))]


def _check(settings: SiteFile, plant: Plant) -> None:
    """The plant checks the lists that a profile may hold, once they are in it."""
    for key in ("absent", "low_is_worse", "high_is_worse", "aliases", "opcua"):
        given = getattr(settings, key) or ()
        for index, tag in enumerate(given):
            if tag not in plant.tags:
                place = tag if isinstance(given, dict) else index
                raise Mistake((key, place), f"{key} names {tag!r}, which is no instrument")
    named = _priorities(plant)
    for name in settings.priorities:
        if name not in named:
            message = f"expected a scenario or an event ({', '.join(named)}), got {name!r}"
            raise Mistake(("priorities", name), message)
    kept = [a.tag for i in plant.instruments if i.tag not in settings.aliases for a in i.aliases]
    added = [(a.tag, ("aliases", tag)) for tag, each in settings.aliases.items() for a in each]
    names = [*((tag, ()) for tag in (*plant.tags, *kept)), *added]
    refuse_repeats("tag", [(name.casefold(), keys) for name, keys in names])
    barriers = list(enumerate(settings.barriers or ()))
    refuse_repeats("barrier", [(each.name, ("barriers", n, "name")) for n, each in barriers])
    for index, barrier in barriers:
        for key, text in barrier.rules.items():
            if text is not None:
                with at("barriers", index, key):
                    parse(text, barrier_names(plant))


@cache
def _built_in() -> tuple[Plant, SiteFile]:
    return load_plant(), read_toml(BUILT_IN, SiteFile)


def _defaults(plant: Plant) -> dict[str, tuple]:
    """The built-in lists, for a plant with most of the built-in instruments, less what it lacks."""
    usual, settings = _built_in()
    units = {each.tag: each.unit for each in usual.instruments}
    shared = [each.tag for each in plant.instruments if units.get(each.tag) == each.unit]
    if 2 * len(shared) <= len(units):
        return {}
    names = [*shared, *barrier_names(plant)[len(plant.tags) :]]
    events = [each.name for each in plant.events]

    def readable(each: Any) -> bool:
        try:
            return all(parse(text, names) for text in each.rules.values() if text)
        except ValueError:
            return False

    def kept(name: str, fits: Callable[[Any], bool]) -> tuple[str, tuple]:
        return name, tuple(filter(fits, getattr(settings, name)))

    return dict(
        [
            kept("limits", lambda each: readable(each) and each.name not in events),
            *(kept(name, readable) for name in ("stages", "safety_functions", "barriers")),
            *(kept(name, shared.__contains__) for name in ("low_is_worse", "high_is_worse")),
        ]
    )
