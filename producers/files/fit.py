"""Whether a recording is this plant's, in its units and on a clock that counts seconds."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from monitor.errors import InputError
from monitor.messages import MAX_TIME_S
from monitor.plant import Plant
from producers.files.clock import seconds_in
from producers.files.layouts import Contents
from producers.files.resample import JITTER, MAX_HOLD_PERIODS, usual_interval
from producers.files.tables import some

OFFSET = 0.05  # of its range: how far a site's calibration may carry an instrument
FINEST_STEP_S = 0.000_99  # a minute is 0.0007 where a spreadsheet counts days
WITNESSES = 3  # fewer instruments than this may simply have failed
ERROR_CODES = (999, 9999, 99_999, 999_999, 32_767, 32_768, 65_535)
# Metric prefixes and per cent; t/h, minutes and hours; feet, pounds and psi.
FACTORS = np.power([10, 100, 1000, 3.6, 60, 3600, 3.281, 2.205, 14.5], [[1], [-1]]).reshape(-1, 1)


def check_clock(contents: Contents, period_s: float | None) -> None:
    """`period_s` is None while a profile is being drafted."""
    times, clock = contents.samples.times, contents.clock
    bare = not (clock.dial_s or seconds_in(clock.unit))
    step = usual_interval(contents.samples)
    slowest = max(MAX_HOLD_PERIODS * (period_s or np.inf), contents.hints.hold_s or 0)
    off_beat = step and period_s and abs(step / period_s - 1) > JITTER
    if abs(times).max() >= MAX_TIME_S:
        cause = f"the time {abs(times).max():.0f} is in epoch milliseconds, or finer"
    elif step and bare and not FINEST_STEP_S <= step < slowest:
        cause = f"the time goes up by {step:.3g} a reading, from {times[0]:.10g}"
    elif bare and off_beat and clock.doubtful is not None:
        cause = f"the column {clock.doubtful!r} does not go up by the period of {period_s:g} s"
    else:
        return
    raise InputError(f"{cause}. Give the --time-column as 'NAME (s)', or (ms), (min), (h) or (d)")


def check_units(values: np.ndarray, plant: Plant) -> None:
    firsts = values[np.isfinite(values).argmax(axis=0), np.arange(values.shape[1])]
    for which, sign in _signs(firsts, _outside(values, plant), plant):
        found = list(compress(zip(plant.instruments, firsts, strict=True), which))
        shown = (f"{i.tag} reads {x:.6g} ({i.low:g} to {i.high:g} {i.unit})" for i, x in found[:3])
        raise InputError(
            f"{len(found)} instruments {sign}, so the recording is in other units or from another "
            f"plant: {'; '.join(shown)}. State units as 'TAG (unit)', or in the --site's aliases"
        )


def _signs(firsts: np.ndarray, outside: np.ndarray, plant: Plant) -> Iterator[tuple]:
    """A wrong unit shows in most instruments that share it."""
    present = np.isfinite(firsts) & ~plant.relative  # a radiation background may be anything
    units = np.array([each.unit for each in plant.instruments])
    normals = np.array([abs(i.normal) if i.unit and i.normal else 0 for i in plant.instruments])
    telling, outside = present & (normals > 100 * plant.noise), outside & present
    # Flows in kg/s lie inside ranges made for t/h, and would pass for a loss of flow.
    misses = abs(abs(firsts).clip(max=1e30) / np.where(telling, normals, np.nan) / FACTORS - 1)
    if outside.sum() >= max(2, present.sum() / 2):
        yield outside, "are out of range throughout"
    for unit in dict.fromkeys(units[outside | (misses < 0.04).any(axis=0)]):
        if _most(outside, group := present & (units == unit)):
            yield outside & group, "are out of range throughout"
        for [factor], miss in zip(FACTORS, misses, strict=True):
            # At part power, instruments in other units are down by the same share.
            part_power = 0.05 < factor < 1 and (unit == "%" or (miss[~group] < 0.2).any())
            if not part_power and _most(miss < 0.04, group & telling):
                yield (miss < 0.04) & group, f"start at {factor:.3g} times their normal"


def remarks(contents: Contents, values: np.ndarray, plant: Plant) -> Iterator[str]:
    """What a user should know about a recording that can be used."""
    if absent := [tag for at, tag in enumerate(plant.tags) if at not in contents.tags.found]:
        yield f"not found, and so missing: {', '.join(absent)}"
    if outside := list(compress(plant.tags, _outside(values, plant))):
        yield f"out of range throughout, so failed or in another unit: {', '.join(outside)}"
    if words := sorted({*contents.numbers.words, *contents.quality.failed}):
        yield f"texts such as {some(words[:5])} count as lost readings"
    if unknown := list(dict.fromkeys(contents.tags.unknown_units.values())):
        yield f"unknown units are taken to be the profile's: {some(unknown)}"
    if codes := sorted(set().union(*contents.quality.passed.values()) - {"good"}):
        yield f"the quality {some(codes)} is the only one, and is taken for good; see --good"
    if contents.clock.either_order:
        yield "its dates are read with the day first; --date-order mdy puts the month first"


def is_error_code(values: np.ndarray) -> np.ndarray:
    """The numbers that loggers write for a failed instrument."""
    return (abs(values) > 1e30) | np.isin(abs(values), ERROR_CODES)


def _outside(values: np.ndarray, plant: Plant) -> np.ndarray:
    """The instruments that are nearly always further out of range than an offset, and not dead."""
    low, high = plant.bounds
    margin = np.where(plant.relative, 0, OFFSET * (high - low))
    beyond = (values < low - margin) | (values > high + margin)
    beyond[beyond] = (values[beyond] != 0) & ~is_error_code(values[beyond])
    return beyond.sum(axis=0) > 0.9 * np.isfinite(values).sum(axis=0)


def _most(which: np.ndarray, among: np.ndarray) -> bool:
    return (which & among).sum() >= max(WITNESSES, 0.7 * among.sum())
