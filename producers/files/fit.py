"""Whether a recording is this plant's, in its units and on a clock that counts seconds."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from monitor.errors import InputError
from monitor.plant import Plant
from producers.files.layouts import Contents
from producers.files.resample import MAX_HOLD_PERIODS, keeps_time, usual_interval
from producers.files.tables import some

FINEST_STEP_S = 0.000_99  # a minute is 0.0007 where a spreadsheet counts days
WITNESSES = 3  # fewer instruments than this may simply have failed
ERROR_CODES = (999, 9999, 99_999, 999_999, 32_767, 32_768, 65_535)
# Metric prefixes and per cent; t/h, minutes and hours; feet, pounds and psi.
FACTORS = np.array([10, 100, 1000, 3.6, 60, 3600, 3.281, 2.205, 14.5])
ADVICE = 'State the units in the header, as in "{tag} (unit)", or give the profile aliases'


def check_names(contents: Contents, plant: Plant) -> None:
    found, strangers = len(contents.tags.found), list(contents.tags.strangers)
    if found < len(plant.tags) / 4 and len(strangers) > 2 * found:
        raise InputError(
            f"only {found} of this plant's {len(plant.tags)} instruments are there, beside "
            f"{some(strangers)}. If the recording is from another plant, use that plant's bundle; "
            "if only the names differ, give the profile aliases"
        )


def check_clock(contents: Contents, period_s: float | None, hold_s: float | None = None) -> None:
    """`period_s` is None while a profile is being drafted."""
    times = contents.samples.times
    if abs(times).max() > 1e12:
        raise InputError(f"expected seconds, got the time {abs(times).max():g}. {_NAME_THE_UNIT}")
    if (step := usual_interval(contents.samples)) is None:
        return
    slowest = max(MAX_HOLD_PERIODS * period_s, hold_s or 0) if period_s else np.inf
    if step > slowest or (contents.bare_times and step < FINEST_STEP_S):
        raise InputError(
            f"the time goes up by {step:.3g} s a reading, from {times[0]:.10g}; expected "
            f"{f'about {period_s:g} s' if period_s else 'seconds'}. {_NAME_THE_UNIT}"
        )
    doubtful = contents.doubtful_time is not None and contents.bare_times
    if doubtful and period_s and not keeps_time(times, period_s):
        raise InputError(
            f"expected a column named 'time'; {contents.doubtful_time!r} does not go up by the "
            f"plant's period of {period_s:g} s. {_NAME_THE_UNIT}"
        )


_NAME_THE_UNIT = "If the column is not in seconds, name it 'time (ms)', 'time (min)' or 'time (d)'"


def check_units(values: np.ndarray, plant: Plant) -> None:
    """Judge the recording's first stretch, in which an instrument is dead or alive."""
    outside = _outside(values, plant)
    present = np.isfinite(values).any(axis=0).sum()
    if len(outside) >= min(WITNESSES, max(2, present / 2)):
        examples = (
            f"{each.tag} reads {_first(values[:, at]):.6g}, not {each.low:g} to {each.high:g} "
            f"{each.unit}".strip()
            for at in outside[:WITNESSES]
            for each in [plant.instruments[at]]
        )
        raise InputError(
            f"{len(outside)} instruments are out of range throughout, so the recording is in other "
            f"units or from another plant: {'; '.join(examples)}. "
            + ADVICE.format(tag=plant.tags[outside[0]])
        )
    for unit, tags, factor in _rescaled(values, plant):
        raise InputError(
            f"{some(tags)} all start at {factor:.3g} times their normal reading in {unit}, so the "
            f"recording is in other units. {ADVICE.format(tag=tags[0])}"
        )


def remarks(contents: Contents, values: np.ndarray, plant: Plant) -> Iterator[str]:
    """What a user should know about a recording that can be used."""
    if absent := [tag for at, tag in enumerate(plant.tags) if at not in contents.tags.found]:
        yield f"not found, and so missing: {', '.join(absent)}"
    if outside := [plant.tags[at] for at in _outside(values, plant)]:
        yield f"out of range throughout, so failed or in another unit: {', '.join(outside)}"
    if contents.words:
        yield f"texts such as {some(sorted(contents.words)[:3])} count as lost readings"
    if unknown := list(dict.fromkeys(contents.tags.unknown_units.values())):
        yield f"unknown units are taken to be the profile's: {some(unknown)}"
    if not keeps_time(contents.samples.times, plant.period_s):
        step = usual_interval(contents.samples) or 0
        yield f"readings about {step:.3g} s apart are brought to the period of {plant.period_s:g} s"


def is_error_code(values: np.ndarray) -> np.ndarray:
    """The numbers that loggers write for a failed instrument."""
    return (abs(values) > 1e30) | np.isin(abs(values), ERROR_CODES)


def _outside(values: np.ndarray, plant: Plant) -> list[int]:
    """The instruments that are out of range nearly always, and not just dead."""
    low, high = plant.bounds
    beyond = (values < low) | (values > high)
    if not beyond.any():
        return []
    beyond &= (values != 0) & ~is_error_code(values)
    return np.flatnonzero(beyond.sum(axis=0) > 0.9 * np.isfinite(values).sum(axis=0)).tolist()


def _rescaled(values: np.ndarray, plant: Plant) -> Iterator[tuple[str, list[str], float]]:
    """Instruments that share a unit and all start one conversion factor away from normal.

    Flows in kg/s lie inside ranges made for t/h, and would pass for a loss of flow.
    """
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    for at, each in enumerate(plant.instruments):
        if each.unit and each.normal and not each.relative and abs(each.normal) > 100 * each.noise:
            ratios[each.unit][each.tag] = min(abs(_first(values[:, at]) / each.normal), 1e9)
    factors = np.concatenate([FACTORS, 1 / FACTORS])
    for unit, group in ratios.items():
        present = {tag: ratio for tag, ratio in group.items() if not np.isnan(ratio)}
        near = abs(np.array(list(present.values()))[:, None] / factors - 1) < 0.04
        best = near.sum(axis=0).argmax()
        if near[:, best].sum() >= max(WITNESSES, 0.75 * len(present)):
            yield unit, np.array(list(present))[near[:, best]].tolist(), factors[best]


def _first(readings: np.ndarray) -> float:
    return float(readings[np.isfinite(readings).argmax()])
