"""Fits the detector to streams of normal operation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.models.detection import kernels, limits
from monitor.models.detection.detector import Detector
from monitor.models.detection.kernels import CHECKS, TRAIL
from monitor.models.detection.relations import FOLDS, Relations
from monitor.models.detection.states import cover, held, summary

FALSE_ALARM_RATE = 0.0003  # of snapshots, unless the user chooses
FEWEST_ROWS = 100
FEWEST_SAMPLES = 25  # an instrument with fewer independent ones is taken to wander
LONGEST_HOLD = 30  # snapshots. An instrument that was seen to stand for longer is never stuck


class Stretch(NamedTuple):
    """Rows of one stream that are unlike all the rest."""

    stream: int
    first: int
    last: int
    instruments: list[int]  # those that show it most come first


class Fitted(NamedTuple):
    detector: Detector
    stretches: list[Stretch]  # learnt as normal, but left out of the limits


def fit_detector(streams: Sequence[np.ndarray], rate: float = FALSE_ALARM_RATE) -> Fitted:
    """A stream is ticks x instruments, in levels, and NaN is a lost reading. None may be empty."""
    stream = np.repeat(np.arange(len(streams)), [len(each) for each in streams])
    tick = np.concatenate([np.arange(len(each)) for each in streams])
    levels = np.concatenate(streams)
    read = np.isfinite(levels).any(axis=1)
    if read.sum() < FEWEST_ROWS:
        raise InputError(
            f"expected at least {FEWEST_ROWS} snapshots of normal operation, got {read.sum()}"
        )
    stream, tick, levels = stream[read], tick[read], levels[read]
    origin = levels[np.isfinite(levels).argmax(axis=0), np.arange(levels.shape[1])]
    origin = np.nan_to_num(origin, nan=0).astype(float)
    levels = (levels - origin).astype(np.float32)

    terms, folds = _terms(stream, tick, levels), _folds(stream)
    wandering = limits.independent_samples(levels, stream) < FEWEST_SAMPLES
    # Lost readings are bridged here, or the odd one would spoil every row.
    relations = Relations(_terms(stream, tick, held(levels, TRAIL)), stream, folds, wandering)
    states, patience = cover(terms, relations.tied), _patience(levels)

    def fitted(without: int | None) -> Detector:
        checks = relations.starts, relations.sources, relations.weights(without)
        seen = summary(states, _checks(terms, *checks), _apart(folds == without, stream))
        unset = np.ones(0, np.float32)
        arrays = origin, patience, *checks, states.movers, states.scales, *seen, unset, unset
        return Detector(*arrays)

    errors, z = np.empty_like(terms), np.empty_like(terms)

    def judge(detector: Detector, rows: np.ndarray | slice) -> None:
        _, errors[rows], spreads = detector.residuals(terms[rows])
        z[rows] = errors[rows] / spreads

    for fold in range(FOLDS):
        judge(fitted(fold), folds == fold)
    detector, stretches = fitted(None), []
    for span, checks in limits.outlying(z, stream, folds):
        judge(detector, span)  # seen only once, it cannot be held back
        showing = list(dict.fromkeys((checks % len(origin)).tolist()))
        first, last = tick[span][[0, -1]].tolist()
        stretches.append(Stretch(int(stream[span][0]), first, last, showing))
    tolerances = limits.tolerances(z, stream, rate)
    wander = limits.wander(errors[:, : len(origin)], stream)
    return Fitted(detector._replace(tolerances=tolerances, wander=wander), stretches)


def _terms(stream: np.ndarray, tick: np.ndarray, levels: np.ndarray) -> np.ndarray:
    past = np.zeros((stream[-1] + 1, TRAIL, levels.shape[1]), np.float32)
    return kernels.terms_of(past, np.zeros(len(past), int), stream, tick, levels)


def _patience(levels: np.ndarray) -> np.ndarray:
    """How often each instrument may repeat itself: four times as often as it was seen to."""
    longest = np.zeros(levels.shape[1], np.float32)
    for at, column in enumerate(levels.T):
        changes = np.flatnonzero(
            np.diff(column[np.isfinite(column)], prepend=np.nan, append=np.nan)
        )
        longest[at] = np.diff(changes).max(initial=0)
    return np.where(longest <= LONGEST_HOLD, 4 * np.maximum(longest, 3), np.inf)


def _folds(stream: np.ndarray) -> np.ndarray:
    """Whole streams are held back where there are enough, and else long blocks of them."""
    folds, sizes = np.empty(len(stream), int), np.zeros(FOLDS, int)
    for rows in np.split(np.arange(len(stream)), np.flatnonzero(np.diff(stream)) + 1):
        for block in np.array_split(rows, -(-len(rows) * FOLDS // len(stream))):
            folds[block] = sizes.argmin()
            sizes[sizes.argmin()] += len(block)
    return folds


def _apart(back: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """The rows that are well away from those held back, so that no episode lies on both sides."""
    apart, margin = ~back, len(back) // (4 * FOLDS)
    for edge in np.flatnonzero((back[1:] != back[:-1]) & (stream[1:] == stream[:-1])):
        near = slice(max(edge - margin, 0), edge + margin)
        apart[near] &= stream[near] != stream[edge]
    return np.flatnonzero(apart)


def _checks(
    terms: np.ndarray, starts: np.ndarray, sources: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Every check before any state is applied, and NaN where one of its terms is lost."""
    zeros = np.zeros((1, terms.shape[1]), np.float32)
    doubts = np.full((1, terms.shape[1] // len(CHECKS)), np.nan, np.float32)
    states = np.zeros(len(terms), int)
    _, errors, spreads = kernels.residuals(
        terms, states, starts, sources, weights, zeros, zeros + 1, doubts
    )
    return errors / spreads
