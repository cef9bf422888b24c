"""The plant profile: everything that the monitor knows about a plant besides its models."""

import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta, Struct

from monitor.alarms.grammar import Held, nodes, parse
from monitor.messages import NORMAL, UNKNOWN, Priority
from monitor.tables import Keys, Mistake, Section, at, read_toml, refuse_repeats

if TYPE_CHECKING:
    from monitor.alarms.rules import Rule

FORMAT = 1
BUILT_IN = Path(__file__).parent / "builtin" / "plant.toml"
MAX_INSTRUMENTS = 500
NOISE_MARGIN = 6  # deviations by which noise and bias may carry a reading past an end stop

Name = Annotated[str, Meta(min_length=1, max_length=128)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]


class Alias(Section, frozen=True):
    """Another name for an instrument in recordings, and the unit that it has under that name."""

    tag: Name
    unit: str | None = None


class Instrument(Section, frozen=True):
    tag: Name
    description: str
    unit: str
    low: float
    high: float
    noise: Positive  # one standard deviation, in the unit, or as a share where `relative`
    normal: float | None = None  # the usual reading; it gives away a recording in other units
    healthy: tuple[float, float] | None = None  # where it may stand, if that differs by site or day
    relative: bool = False
    believe_rise: bool = False  # a rise is never put down to the instrument
    aliases: tuple[Alias, ...] = ()

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"{self.tag}: expected low < high, got {self.low} and {self.high}")
        if self.relative and self.low <= 0:
            raise ValueError(f"{self.tag}: relative noise needs a positive low, got {self.low}")


class ScenarioKind(Section, frozen=True):
    name: Name
    description: str
    priority: Priority = "high"
    size_unit: str | None = None
    size_per_point: Positive = 1.0
    settles: bool = False  # its runs, where they meet no event, end in normal operation


class Quantity(Section, frozen=True):
    """Something that the training runs hold and the feed does not: the sum of some variables."""

    name: Name
    description: str
    unit: str
    variables: Annotated[tuple[Name, ...], Meta(min_length=1)]


class Outlook(Section, frozen=True):
    """What to forecast, and how far."""

    tags: Annotated[tuple[str, ...], Meta(min_length=1)]
    horizons_s: Annotated[tuple[Positive, ...], Meta(min_length=1, max_length=20)]
    prognosis_s: Positive = 3600.0


class Condition(Section, frozen=True):
    """An event, a limit or a stage: a named rule over instruments."""

    name: Name
    when: str
    description: str = ""
    priority: Priority = "medium"

    @property
    def rules(self) -> dict[str, str | None]:
        return {"when": self.when}


class SafetyFunction(Section, frozen=True):
    """Green unless one of its rules holds; the worst that holds gives the colour."""

    name: Name
    description: str = ""
    yellow: str | None = None
    orange: str | None = None
    red: str | None = None

    @property
    def rules(self) -> dict[str, str | None]:
        """From the mildest to the worst."""
        return {"yellow": self.yellow, "orange": self.orange, "red": self.red}


class Plant(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    format: int
    name: str
    period_s: Positive
    forecast: Outlook
    instruments: Annotated[tuple[Instrument, ...], Meta(min_length=1, max_length=MAX_INSTRUMENTS)]
    load: str | None = None  # the instrument that tells steady states of normal operation apart
    scenarios: tuple[ScenarioKind, ...] = ()
    inferred: tuple[Quantity, ...] = ()
    events: tuple[Condition, ...] = ()  # prognosis says whether and when they will happen
    # A site's file replaces these. `Site.plant` has those that are in force.
    limits: tuple[Condition, ...] = ()  # a reading or a forecast that crosses one raises an alert
    stages: tuple[Condition, ...] = ()  # the last that holds is the unit's stage
    safety_functions: tuple[SafetyFunction, ...] = ()

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise Mistake(("format",), f"expected profile format {FORMAT}, got {self.format}")
        self._check_names()
        self._check_forecast()
        self._check_rules()

    def _named(self, *lists: str) -> list[tuple[str, Keys]]:
        return [
            (each.name, (key, index, "name"))
            for key in lists
            for index, each in enumerate(getattr(self, key))
        ]

    def _check_names(self) -> None:
        tags: list[tuple[str, Keys]] = [(t, ("instruments", n)) for n, t in enumerate(self.tags)]
        aliases = [(a.tag, tags[n][1]) for n, i in enumerate(self.instruments) for a in i.aliases]
        refuse_repeats("tag", [(name.casefold(), keys) for name, keys in tags + aliases])
        refuse_repeats("scenario", [(NORMAL, ()), (UNKNOWN, ()), *self._named("scenarios")])
        refuse_repeats("event or limit", self._named("events", "limits"))
        refuse_repeats("safety function", self._named("safety_functions"))
        refuse_repeats("inferred quantity", tags + self._named("inferred"))
        for index, each in enumerate(self.inferred):
            if read := set(each.variables) & set(self.tags):
                message = f"{min(read)} is an instrument, and so cannot be inferred"
                raise Mistake(("inferred", index), message)
        if self.load not in (None, *self.tags):
            raise Mistake(("load",), f"expected an instrument's tag as load, got {self.load!r}")

    def _check_forecast(self) -> None:
        refuse_repeats("forecast tag", [(tag, ("forecast", "tags")) for tag in self.forecast.tags])
        if strangers := set(self.forecast.tags) - set(self.tags):
            message = f"the forecast names {sorted(strangers)}, which are no instruments"
            raise Mistake(("forecast", "tags"), message)
        steps = np.array(self.forecast.horizons_s) / self.period_s
        if not np.allclose(steps, steps.round()) or (np.diff(steps, prepend=0) < 0.5).any():
            raise Mistake(
                ("forecast", "horizons_s"),
                f"expected rising multiples of the period ({self.period_s:g} s) as horizons, "
                f"got {list(self.forecast.horizons_s)}",
            )

    def _check_rules(self) -> None:
        for kind in ("events", "limits", "stages", "safety_functions"):
            for index, each in enumerate(getattr(self, kind)):
                for key, text in each.rules.items():
                    with at(kind, index, key):
                        parts = nodes(parse(text, self.tags)) if text or key == "when" else ()
                        if kind == "events" and any(isinstance(part, Held) for part in parts):
                            raise ValueError(f"an event is a moment, and cannot be held: {text!r}")

    def rule(self, text: str) -> "Rule":
        from monitor.alarms.rules import Rule  # slow to import, and readers do without it

        return Rule(text, self.tags)

    @cached_property
    def tags(self) -> tuple[str, ...]:
        return tuple(each.tag for each in self.instruments)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The tagger's classes. Normal operation comes first."""
        return (NORMAL, *(each.name for each in self.scenarios))

    @cached_property
    def noise(self) -> np.ndarray:
        return np.array([each.noise for each in self.instruments])

    @cached_property
    def relative(self) -> np.ndarray:
        return np.array([each.relative for each in self.instruments])

    @cached_property
    def believed(self) -> np.ndarray:
        return np.array([each.believe_rise for each in self.instruments])

    @cached_property
    def forecast_columns(self) -> list[int]:
        return [self.tags.index(tag) for tag in self.forecast.tags]

    @cached_property
    def stops(self) -> np.ndarray:
        """The low and the high end stop of each instrument."""
        return np.array([[each.low, each.high] for each in self.instruments]).T.copy()

    @cached_property
    def bounds(self) -> np.ndarray:
        """The end stops widened by the noise margin. A reading beyond them is out of range."""
        margin = np.array([[-NOISE_MARGIN], [NOISE_MARGIN]])
        return self.from_levels(self.to_levels(self.stops) + margin)

    def to_levels(self, values: np.ndarray) -> np.ndarray:
        """Readings in noise units, the scale on which all the models work."""
        levels = np.array(values, dtype=float)
        np.log(np.maximum(levels, 1e-30), out=levels, where=self.relative)
        return levels / self.noise

    def from_levels(self, levels: np.ndarray) -> np.ndarray:
        values = levels * self.noise
        values[..., self.relative] = np.exp(values[..., self.relative])
        return values


def load_plant(path: Path = BUILT_IN) -> Plant:
    return read_toml(path, Plant)
