"""Which instrument a column is, and how its readings come to the profile's unit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from monitor.errors import InputError
from monitor.plant import Instrument
from producers.files.tables import key
from producers.files.units import UnknownUnit, conversion


class Match(NamedTuple):
    instrument: int
    scale: float
    offset: float


def split_unit(name: str) -> tuple[str, str]:
    """A heading such as "P (psig)" or "P [psig]" as its name and its unit."""
    both = name.endswith((")", "]")) and re.fullmatch(r"([^(\[]*)[(\[](.*)[)\]]", name)
    return (both[1].strip(), both[2].strip()) if both else (name, "")


class Tags:
    """Matches one file's names to the instruments, and remembers what it met."""

    def __init__(self, instruments: Sequence[Instrument]) -> None:
        self.instruments = instruments
        self.names = {key(each.tag): (at, "") for at, each in enumerate(instruments)} | {
            key(alias.tag): (at, alias.unit or "")
            for at, each in enumerate(instruments)
            for alias in each.aliases
        }
        self.found: dict[int, str] = {}  # by instrument, the unit that the file gives it, if any
        self.strangers: dict[str, None] = {}
        self.unknown_units: dict[int, str] = {}

    def match(self, name: str, stated_unit: str = "") -> Match | None:
        """A unit that the file states, beside the name or apart from it, outranks the alias's."""
        bare, beside = (name, "") if key(name) in self.names else split_unit(name)
        if key(bare) not in self.names:
            self.strangers[name] = None
            return None
        at, alias_unit = self.names[key(bare)]
        stated = split_unit(f"x{stated_unit}")[1] or stated_unit or beside
        self.found[at] = stated = stated if stated.strip("- ") else ""
        try:
            return Match(at, *self._conversion(at, stated, alias_unit))
        except InputError as error:
            raise InputError(f"{name!r}: {error}") from error

    def _conversion(self, at: int, stated: str, alias_unit: str) -> tuple[float, float]:
        target = self.instruments[at].unit
        if target and stated:
            try:
                return conversion(stated, target)
            except UnknownUnit:
                # In the long form, a column `unit` may name reactors.
                if (other := self.unknown_units.setdefault(at, stated)) != stated:
                    raise InputError(f"expected one unit, got {other!r} and {stated!r}") from None
        return conversion(alias_unit or target, target)
