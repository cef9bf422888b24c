"""Which instrument a column is, and how its readings come to the profile's unit."""

import re
from collections.abc import Sequence
from functools import lru_cache

from monitor.errors import InputError
from monitor.plant import Instrument
from producers.files.tables import MAX_COLUMNS, Table, key, naming, some
from producers.files.units import conversion, is_unit

BRACKETS = r"(.{0,200}?)[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]"  # the last pair
FULL_WIDTH = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")


@lru_cache(MAX_COLUMNS)
def split_unit(name: str) -> tuple[str, str]:
    """A heading such as "P (psig)" as its name and its unit. An index, as in "T(6)", is no unit."""
    both = re.fullmatch(BRACKETS, name.translate(FULL_WIDTH).strip())
    unit = both and not re.fullmatch(r"[\d,\s]+", both[2])
    return (both[1].strip(), both[2].strip()) if both and unit else (name, "")


def named(table: Table, name: str) -> int:
    """The column that the user names, with its unit or without."""
    bare = table._replace(names=tuple(split_unit(each)[0] for each in table.names))
    for at in table.find([key(name)]), bare.find([key(split_unit(name)[0])]):
        if at is not None:
            return at
    raise InputError(f"expected a column named {name!r}, got {some(table.names, 20)}")


class Tags:
    """Matches one file's names to the instruments, and remembers what it met."""

    def __init__(self, instruments: Sequence[Instrument]) -> None:
        self.instruments, self.strangers = instruments, dict[str, None]()
        self.names = {key(each.tag): (at, "") for at, each in enumerate(instruments)}
        for at, each in enumerate(instruments):
            self.names |= {key(alias.tag): (at, alias.unit or "") for alias in each.aliases}
        self.found: dict[int, str] = {}  # by instrument, the unit that the file gives it, if any
        self.unknown_units: dict[int, str] = {}

    def match(self, name: str, unit: str = "") -> tuple[int, float, float] | None:
        """The instrument, scale and offset. A unit that the file states outranks the alias's."""
        bare, beside = (name, "") if key(name) in self.names else split_unit(name)
        if key(bare) not in self.names:
            return self.strangers.setdefault(name)
        at, alias_unit = self.names[key(bare)]
        unit, target = split_unit(f"x{unit}")[1] or unit or beside, self.instruments[at].unit
        self.found[at] = unit = unit if unit.strip("- ") else ""
        if target and unit and unit != target and not (is_unit(unit) and is_unit(target)):
            # In the long form, a column `unit` may name reactors.
            if (other := self.unknown_units.setdefault(at, unit)) != unit:
                raise InputError(f"{name!r}: expected one unit, got {other!r} and {unit!r}")
            unit = ""
        with naming(repr(name)):
            return at, *conversion((target and unit) or alias_unit or target, target)

    def too_few(self) -> InputError:
        return InputError(
            f"{len(self.found) or 'none'} of this plant's instruments, beside "
            f"{some([*self.strangers])}. If the recording is from another plant, use its bundle; "
            f"for other names of {some([each.tag for each in self.instruments])}, give the "
            "--site aliases; or give the --header-row, --names, or --tag-column and --value-column"
        )
