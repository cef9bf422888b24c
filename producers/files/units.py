"""Unit conversion. pint takes half a second to load, so it waits until two units differ."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from monitor.errors import InputError

GAUGE = {"psig": "psi", "barg": "bar", "kPag": "kPa", "MPag": "MPa"}
ATMOSPHERE_PA = 101_325
PLANT_SPELLINGS = {
    "psia": "psi", "bara": "bar", "kpaa": "kPa", "mpaa": "MPa", "kg/cm2": "kgf/cm**2",
    "gpm": "gallon/minute", "pct": "%", "mwt": "MW", "mwth": "MW", "mwe": "MW", "lbm": "lb",
    "secs": "s", "mins": "min", "hrs": "h", "m3": "m**3", "cpm": "1/min", "cps": "1/s",
}  # fmt: skip
# In a plant T/H is tonnes an hour, and not the teslas per henry that pint would take it for.
ANY_CASE = (
    *GAUGE, "psi", "bar", "mbar", "Pa", "kPa", "MPa", "degC", "degF", "K", "kg", "t", "lb", "klb",
    "s", "sec", "min", "h", "hr", "m", "cm", "mm", "ft", "in", "l", "gal", "W", "kW", "MW", "ppm",
)  # fmt: skip
SPELLINGS = PLANT_SPELLINGS | {symbol.lower(): symbol for symbol in ANY_CASE}


class UnknownUnit(InputError):
    pass


@cache
def conversion(source: str, target: str) -> tuple[float, float]:
    """The scale and the offset that take a reading from one unit to the other."""
    if source == target:
        return 1.0, 0.0
    import pint

    units = [_unit(source), _unit(target)]
    if any(str(unit).startswith("delta_") for unit in units):  # a margin has no offset
        units = [(_registry().Quantity(1, u) - _registry().Quantity(0, u)).units for u in units]
    try:
        zero, far = (_registry().Quantity(x, units[0]).m_as(units[1]) for x in (0.0, 1024.0))
    except pint.PintError as error:
        raise InputError(f"cannot convert {source!r} to {target!r}") from error
    return (far - zero) / 1024, zero


def is_unit(text: str) -> bool:
    with suppress(UnknownUnit):
        _unit(text.strip("[]()"))
        return True
    return False


def _unit(text: str) -> Any:
    spelt = text.strip().replace("℃", "C").replace("℉", "F")
    spelt = re.sub(r"(?i)^(?:deg(?:rees?)?\.? ?|[°º\ufffd] ?)?([CF])$", r"deg\1", spelt)
    spelt = re.sub(r"(?i)^(psi|bar|[kM]Pa) ?\(?([ag])(?:bs|auge)?\)?$", r"\1\2", spelt)
    spelt = PLANT_SPELLINGS.get(spelt.lower()) or re.sub(r"\w+", _respelt, spelt)
    # pint evaluates arithmetic, so it gets only what looks like a unit.
    if not re.fullmatch(r"(?:1/)?(?:[^\d*^]|(?:\*\*|\^)-?\d(?![\d*^])|\*(?!\*)){1,40}", spelt):
        raise UnknownUnit(f"{text!r} is no known unit")
    try:
        return _registry().parse_units(spelt)
    except Exception as error:  # its parser raises anything from AssertionError to TokenError
        raise UnknownUnit(f"{text!r} is no known unit") from error


def _respelt(word: re.Match[str]) -> str:
    """A small m before a capital is milli, as written."""
    return word[0] if re.match("m[A-Z]", word[0]) else SPELLINGS.get(word[0].lower(), word[0])


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for gauge, absolute in GAUGE.items():
        pascals = registry.Quantity(1, absolute).m_as("Pa")
        registry.define(f"{gauge} = {pascals} * pascal; offset: {ATMOSPHERE_PA}")
    return registry
