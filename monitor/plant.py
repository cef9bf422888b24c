"""The plant profile: everything that the monitor knows about a plant besides its models."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from monitor.alarms.rules import Rule
from monitor.errors import InputError, describe
from monitor.messages import NORMAL, UNKNOWN, Priority

FORMAT = 1
BUILT_IN = Path(__file__).parent / "builtin" / "plant.toml"
MAX_INSTRUMENTS = 500
NOISE_MARGIN = 6  # deviations by which noise and bias may carry a reading past an end stop

Name = Annotated[str, Meta(min_length=1, max_length=128)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Shape = TypeVar("Shape")


class Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of the profile. A misspelt key is an error."""


class Alias(Table, frozen=True):
    """Another name for an instrument in recordings, and the unit that it has under that name."""

    tag: Name
    unit: str | None = None


class Instrument(Table, frozen=True):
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


class ScenarioKind(Table, frozen=True):
    name: Name
    description: str
    priority: Priority = "high"
    size_unit: str | None = None
    size_per_point: Positive = 1.0
    settles: bool = False  # its runs, where they meet no event, end in normal operation


class Quantity(Table, frozen=True):
    """Something that the training runs hold and the feed does not: the sum of some variables."""

    name: Name
    description: str
    unit: str
    variables: Annotated[tuple[Name, ...], Meta(min_length=1)]


class Outlook(Table, frozen=True):
    """What to forecast, and how far."""

    tags: Annotated[tuple[str, ...], Meta(min_length=1)]
    horizons_s: Annotated[tuple[Positive, ...], Meta(min_length=1, max_length=20)]
    prognosis_s: Positive = 3600.0


class Condition(Table, frozen=True):
    """An event, a limit or a stage: a named rule over instruments."""

    name: Name
    when: str
    description: str = ""
    priority: Priority = "medium"


class SafetyFunction(Table, frozen=True):
    """Green unless one of its rules holds; the worst that holds gives the colour."""

    name: Name
    description: str = ""
    yellow: str | None = None
    orange: str | None = None
    red: str | None = None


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
    limits: tuple[Condition, ...] = ()  # a forecast that crosses one raises an alert
    stages: tuple[Condition, ...] = ()  # the last that holds is the unit's stage
    safety_functions: tuple[SafetyFunction, ...] = ()

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise ValueError(f"expected profile format {FORMAT}, got {self.format}")
        aliases = [alias.tag for each in self.instruments for alias in each.aliases]
        _refuse_repeats("tag", [name.casefold() for name in [*self.tags, *aliases]])
        _refuse_repeats("scenario", [*self.labels, UNKNOWN])
        _refuse_repeats("event or limit", [each.name for each in self.events + self.limits])
        _refuse_repeats("safety function", [each.name for each in self.safety_functions])
        _refuse_repeats("inferred quantity", [*self.tags, *(each.name for each in self.inferred)])
        if read := {name for each in self.inferred for name in each.variables} & set(self.tags):
            raise ValueError(f"{min(read)} is an instrument, and so cannot be inferred")
        _refuse_repeats("forecast tag", self.forecast.tags)
        if self.load not in (None, *self.tags):
            raise ValueError(f"expected an instrument's tag as load, got {self.load!r}")
        self._check_forecast()
        for condition in self.events + self.stages:
            self.rule(condition.when)
        for function in self.safety_functions:
            for text in filter(None, (function.yellow, function.orange, function.red)):
                self.rule(text)

    def _check_forecast(self) -> None:
        if strangers := set(self.forecast.tags) - set(self.tags):
            raise ValueError(f"the forecast names {sorted(strangers)}, which are no instruments")
        steps = np.array(self.forecast.horizons_s) / self.period_s
        if not np.allclose(steps, steps.round()) or (np.diff(steps, prepend=0) < 0.5).any():
            raise ValueError(
                f"expected rising multiples of the period ({self.period_s:g} s) as horizons, "
                f"got {list(self.forecast.horizons_s)}"
            )
        for limit in self.limits:
            try:
                Rule(limit.when, self.forecast.tags)
            except ValueError as error:
                raise ValueError(f"a limit needs forecast instruments: {error}") from error

    def rule(self, text: str) -> Rule:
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
        return np.array([[each.low, each.high] for each in self.instruments]).T

    @cached_property
    def bounds(self) -> np.ndarray:
        """The end stops widened by the noise margin. A reading beyond them is out of range."""
        margin = np.array([[-NOISE_MARGIN], [NOISE_MARGIN]])
        return self.from_levels(self.to_levels(self.stops) + margin)

    def to_levels(self, values: np.ndarray) -> np.ndarray:
        """Readings in noise units, the scale on which all the models work."""
        levels = np.array(values, dtype=float)
        levels[..., self.relative] = np.log(np.maximum(levels[..., self.relative], 1e-30))
        return levels / self.noise

    def from_levels(self, levels: np.ndarray) -> np.ndarray:
        values = levels * self.noise
        values[..., self.relative] = np.exp(values[..., self.relative])
        return values


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the {what} {repeated[0]!r} is used twice, or is reserved")


def load_plant(path: Path = BUILT_IN) -> Plant:
    return read_toml(path, Plant)


def read_toml(path: Path, shape: type[Shape]) -> Shape:
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=shape)
    except OSError as error:
        raise InputError(describe(error)) from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
