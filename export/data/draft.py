"""Drafts a plant profile that `train` can use as it is, with comments on what to fill in."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from export.data.survey import SKETCH_ROWS, Signal, Survey
from monitor.errors import InputError
from monitor.plant import FORMAT, Instrument, Plant
from producers.files.tables import key

log = logging.getLogger(__name__)

NOISE_SHARE = 0.001  # of the span: about what a plant's transmitters repeat to
MARGIN = 0.1  # of the span, beyond the readings seen
UNSEEN = 100  # spans: normal operation shows little of a gauge's range, and a fault may show all
UNKNOWN_SPAN = 1000.0  # for an instrument that only ever read zero: its range is 0 to 100
COMMON = 0.8  # the share of recordings that must have an instrument
FORECAST_TAGS = 12
KEYS = ("tag", "description", "unit", "low", "high", "normal", "noise")
PERIODS_S = (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600)
HORIZONS_S = (0.1, 0.5, 1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
# The names, without separators, of columns that describe the rows rather than the plant.
LABEL = re.compile(
    r"(is|has)?(anomaly|anomalous|abnormal|attack|changepoint|class|fault|faulty|outlier|scenario"
    r"|target|truth|index|row|sample|run|simulationrun|cycle)(id|no|number|flag|type)?|.*labels?|id"
)

TEMPLATE = """\
# Drafted from {runs} recording(s). It works as it is; the comments say what would improve it.
# docs/profile.md explains each key.
format = {format}
name = {name}
period_s = {period_s}

# description, unit: fill these in. They label the trends, and a unit lets files be converted.
# low, high: what the recordings show, with a margin. A reading beyond them counts as a failed
#   instrument, so widen them to the gauge's real range.
# normal: how the calmest recording starts. It gives away a file in other units.
# noise: one standard deviation, and the scale on which the models work. It is the scatter in the
#   recordings, or {share:.1%} of the span where they have less, as a simulator's do.
# Delete any line that is no instrument, such as a simulator's own leak rate: the models would
# read the answer from it. Other names go in `aliases = [{{ tag = "PT-455", unit = "psig" }}]`.
instruments = [
{instruments}
]

# `train` adds each scenario that the manifest names. List one here to describe it:
# scenarios = [{{ name = "LOCA", description = "Loss of coolant", size_unit = "%" }}]

# Events get a prognosis, and limits an alert when a forecast crosses them:
# events = [{{ name = "trip", description = "Reactor trip", when = "FLUX < 5" }}]
# limits = [{{ name = "empty", description = "Pressuriser empty", when = "LEVEL < 5" }}]

# {choice}
[forecast]
tags = {tags}
horizons_s = [{horizons}]
prognosis_s = {prognosis_s}
"""


def draft(
    survey: Survey,
    name: str,
    period_s: float | None = None,
    forecast: Sequence[str] = (),
    normal_only: bool = False,
) -> str:
    runs, duration_s = len(survey.durations_s), float(np.median(survey.durations_s))
    period_s = period_s or _period(survey.intervals_s)
    signals = list(survey.signals.values())
    kept = [each for each in signals if not _objection(each, runs)]
    if not kept:
        raise InputError("the recordings share no instrument; expected them to be of one plant")
    for each in signals:
        if objection := _objection(each, runs):
            log.warning("Left out %r, since %s", each.tag, objection)
    tags = _chosen(kept, forecast) if forecast else _quickest(kept)
    text = TEMPLATE.format(
        runs=runs,
        format=FORMAT,
        name=_toml(name),
        period_s=_toml(period_s),
        share=NOISE_SHARE,
        instruments="\n".join(_line(each, _objection(each, runs), normal_only) for each in signals),
        choice="The instruments to forecast." if forecast else _OWN_CHOICE,
        tags="[\n" + "".join(f"  {_toml(tag)},\n" for tag in tags) + "]",
        horizons=", ".join(map(_toml, _horizons(period_s, duration_s))),
        prognosis_s=_toml(float(min(3600, max(duration_s, period_s)))),
    )
    parsed(text)
    return text


def parsed(text: str) -> Plant:
    try:
        return msgspec.toml.decode(text, type=Plant)
    except msgspec.DecodeError as error:
        raise InputError(f"these recordings give no valid profile: {error}") from error


_OWN_CHOICE = "These move earliest, and differ from one another. Put in those that you watch."


def _period(intervals_s: list[float]) -> float:
    usual = float(np.quantile(intervals_s, 0.5, method="lower"))
    return next((float(p) for p in PERIODS_S if abs(usual / p - 1) < 0.05), _rounded(usual, 3))


def _horizons(period_s: float, duration_s: float) -> list[float]:
    """The next snapshot, and up to four round times that leave most of a run to learn from."""
    reach = min(60, duration_s / period_s / 4)
    steps = sorted({round(horizon / period_s) for horizon in HORIZONS_S})
    return [period_s * step for step in [1, *[s for s in steps if 1 < s <= reach][-4:]]]


def _objection(signal: Signal, runs: int) -> str | None:
    if len(signal.sketches) < COMMON * runs:
        return f"only {len(signal.sketches)} of the {runs} recordings have it"
    if signal.whole and LABEL.fullmatch(re.sub(r"[\W_]", "", signal.tag.casefold())):
        return "it is named like a label"
    return "it keeps going up, like a clock or a counter" if signal.counts else None


def _instrument(signal: Signal, normal_only: bool = False) -> Instrument:
    normal = signal.normal
    # A gauge spans a good part of its reading, however little the recordings move it.
    span = max(signal.high - signal.low, 0.2 * abs(normal)) or UNKNOWN_SPAN
    noise = _rounded(max(NOISE_SHARE * span, float(np.median(signal.scatters))), 2)
    step = 10 ** math.floor(math.log10(span) - 1)
    margin = (UNSEEN if normal_only else MARGIN) * span
    low = math.floor((signal.low - margin) / step) * step
    high = math.ceil((signal.high + margin) / step) * step
    if not normal_only:
        stops = {rest for rest in signal.rests if abs(rest - normal) > margin}
        low = signal.low if signal.low in stops else max(low, 0) if signal.low >= 0 else low
        high = signal.high if signal.high in stops else high
    normal = _rounded(normal, 4) if abs(normal) > noise else 0.0
    return Instrument(signal.tag, signal.tag, signal.unit, low, high, noise, normal=normal)


def _line(signal: Signal, objection: str | None, normal_only: bool) -> str:
    instrument = _instrument(signal, normal_only)
    line = "{ " + ", ".join(f"{k} = {_toml(getattr(instrument, k))}" for k in KEYS) + " },"
    if objection:
        return f"  # Left out, since {objection}:\n  # {line}"
    return f"  {line}" + ("  # never moves: check its range" if signal.low == signal.high else "")


def _chosen(signals: list[Signal], tags: Sequence[str]) -> list[str]:
    spellings = {key(each.tag): each.tag for each in signals}
    if strangers := [tag for tag in tags if key(tag) not in spellings]:
        raise InputError(f"--forecast: expected an instrument's tag, got {strangers[0]!r}")
    return list(dict.fromkeys(spellings[key(tag)] for tag in tags))


def _quickest(signals: list[Signal]) -> list[str]:
    """The instruments that move soonest and farthest, without their near twins."""
    paths = list(dict.fromkeys(path for each in signals for path in each.sketches))
    moves = np.array([_moves(each, paths) for each in signals])
    strength = np.sqrt(abs(moves)).mean(axis=1)
    lengths = np.linalg.norm(moves, axis=1, keepdims=True)
    directions = moves / np.where(lengths, lengths, 1)
    chosen: list[int] = []
    for at in np.argsort(-strength, kind="stable").tolist():
        new = (abs(directions[chosen] @ directions[at]) < 0.99).all()
        if not chosen or (strength[at] and new):
            chosen.append(at)
    return [signals[at].tag for at in sorted(chosen[:FORECAST_TAGS])]


def _moves(signal: Signal, paths: list[Path]) -> np.ndarray:
    """Its distance from normal, in noise units. The sketches are densest at a run's start."""
    instrument = _instrument(signal)
    unmoved = np.full(SKETCH_ROWS, signal.normal)
    readings = np.array([signal.sketches.get(path, unmoved) for path in paths])
    return (readings - unmoved).ravel() / instrument.noise


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _toml(value: str | float) -> str:
    return msgspec.json.encode(value).decode() if isinstance(value, str) else f"{value:.7g}"
