"""Unit conversion. pint takes half a second to load, so it waits until two units differ."""

import re
import unicodedata
from contextlib import suppress
from functools import cache
from typing import Any

from monitor.errors import InputError

GAUGE = {"psig": "psi", "barg": "bar", "kPag": "kPa", "MPag": "MPa", "atg": "at"}
# In a plant T/H is tonnes an hour, and not the teslas per henry that pint would take it for.
ANY_CASE = "psi bar mbar Pa kPa MPa degC degF K kg t lb klb s sec min h hr m cm mm ft in l gal W kW"
# A plant's own words. pint lacks them, or takes them for short tons, millitonnes and millipounds.
SPELLINGS = {each.lower(): each for each in (*ANY_CASE.split(), *GAUGE, "MW", "ppm", "pcm")} | {
    **dict.fromkeys(["ton", "tons", "tonne", "tonnes", "mt", "mton", "mtons", "te"], "t"),
    "tph": "t/h", "mtph": "t/h", "lbm": "lb", "lbs": "lb", "klbm": "klb", "mlb": "Mlb",
    "mlbm": "Mlb", "pph": "lb/h", "kpph": "klb/h", "mpph": "Mlb/h", "gpm": "gallon/minute",
    "psia": "psi", "bara": "bar", "kpaa": "kPa", "mpaa": "MPa", "ata": "at", "pct": "%",
    "mwt": "MW", "mwth": "MW", "mwe": "MW", "kwt": "kW", "kwth": "kW", "secs": "s", "mins": "min",
    "hrs": "h", "cpm": "1/min", "cps": "1/s",
}  # fmt: skip
REWRITES = {
    r"^(?:deg(?:rees?)?\.? ?|[°o\ufffd] ?)?([CF])$": r"deg\1", r"^(?:deg\.? ?|°)K$": "K",
    r"^(?:kgf?|kp)/cm(?:\^|\*\*)?2": "at", r"^([kM]W)[ (_-]+(?:th?|el?)\)?$": r"\1",
    r"^(psi|bar|at|[kM]Pa)[ (-]*([ag])(?:bs|auge)?\)?$": r"\1\2", r"[Δd]k/k": "count",
    r"metric ": "", r"(short|long) tons?": r"\1_ton", r"(?<=[a-z])([23])\b": r"**\1",
}  # fmt: skip


@cache
def conversion(source: str, target: str) -> tuple[float, float]:
    """The scale and the offset that take a reading from one unit to the other."""
    if source == target:
        return 1.0, 0.0
    quantity, units = _registry().Quantity, [_unit(source), _unit(target)]
    if None in units:
        raise InputError(f"{(source, target)[units.index(None)]!r} is no known unit")
    if any(str(unit).startswith("delta_") for unit in units):  # a margin has no offset
        units = [(quantity(1, unit) - quantity(0, unit)).units for unit in units]
    try:
        zero, far = (quantity(x, units[0]).m_as(units[1]) for x in (0.0, 1024.0))
    except TypeError as error:  # pint's errors of dimension and of offset are
        raise InputError(f"cannot convert {source!r} to {target!r}") from error
    return (far - zero) / 1024, zero


def is_unit(text: str) -> bool:
    return _unit(text.strip("[]") if text[:1] != "(" else text[1:-1]) is not None


@cache
def _unit(text: str) -> Any:
    spelt = unicodedata.normalize("NFKC", text).strip()
    for pattern, replacement in REWRITES.items():
        spelt = re.sub(pattern, replacement, spelt, flags=re.IGNORECASE)
    spelt = re.sub(r"\b[A-Z]([a-z]{3,}|[A-Z]{3,})\b", lambda word: word[0].lower(), spelt)
    # A small m before a capital is milli, as written.
    spelt = re.sub(r"\b(?!m[A-SU-Z])\w+", lambda w: SPELLINGS.get(w[0].lower(), w[0]), spelt)
    # pint evaluates arithmetic, so it gets only what looks like a unit.
    if re.fullmatch(r"(?:1/)?(?:[^\d*^]|(?:\*\*|\^)-?\d(?![\d*^])|\*(?!\*)){1,40}", spelt):
        with suppress(Exception):  # its parser raises anything from AssertionError to TokenError
            return _registry().parse_units(spelt)
    return None


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.load_definitions(["pcm = 1e-5", "fraction = 1"])
    for gauge, absolute in GAUGE.items():
        registry.define(f"{gauge} = {registry(absolute).m_as('Pa')} * pascal; offset: 101325")
    return registry
