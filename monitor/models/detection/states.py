"""Covers the recordings with states, and sums up every check in each."""

from typing import NamedTuple

import numpy as np

from monitor.models.detection.detector import places
from monitor.models.detection.kernels import CHECKS, LEVEL, RATE, TERMS, nearest
from monitor.models.detection.limits import TIGHTEST

MOST_STATES = 512
FAR = 100.0  # deviations of noise. A level that stays so near is in the same state, and may wander
FAST = 20.0  # deviations of noise, as a rate
GRAIN = 0.1  # of an instrument's range: how finely the states divide it
REACH = 0.2  # of that range: what lies between two states that were seen is normal too
FINEST = 0.02  # deviations of noise; no check is held closer, however exact it was in training
DOUBT = 2.0  # deviations within a state, by which a lost level may differ from the state's


class Cover(NamedTuple):
    movers: np.ndarray
    reach: np.ndarray  # how far every level, and then every rate, may be from its state's
    scales: np.ndarray  # the movers' grains
    places: np.ndarray  # of each row, scaled
    labels: np.ndarray  # each row's state


def cover(terms: np.ndarray, tied: np.ndarray) -> Cover:
    """Each new state is at the row that is farthest from all so far, so brief ones get theirs."""
    width = terms.shape[1] // len(TERMS)
    ranges = np.array([_range(column) for column in places(terms, np.arange(width)).T])
    # What drifts slowly and by itself, as the weather does, says nothing of the plant's state.
    movers = np.flatnonzero((ranges[:width] > FAR) & (tied | (ranges[width:] > FAST)))
    # Slow plants have small rates, which would else weigh as much as their levels.
    ranges[width:] = np.maximum(ranges[width:], GRAIN * ranges[:width])
    grains = np.maximum(GRAIN * ranges, FAR).astype(np.float32)
    reach = np.maximum(REACH * ranges, np.repeat([FAR, FAST], width)).astype(np.float32)
    scales = grains[np.append(movers, movers + width)]
    scaled = places(terms, movers) / scales
    candidates = np.nan_to_num(held(scaled, len(scaled)))  # a lost reading makes no state
    # Of the rows that follow one another through one cell, one will do.
    cells = np.rint(candidates)
    candidates = candidates[np.append(True, (cells[1:] != cells[:-1]).any(axis=1))]
    centres, distances = [np.median(candidates, axis=0)], np.full(len(candidates), np.inf)
    while True:
        away = candidates - centres[-1]
        distances = np.minimum(distances, np.einsum("ij,ij->i", away, away))
        if len(centres) == MOST_STATES or distances.max() < 1:
            break
        centres.append(candidates[distances.argmax()])
    return Cover(movers, reach, scales, scaled, nearest(scaled, np.array(centres).T.copy()))


def summary(found: Cover, checks: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """The centres, means, deviations and doubts of the states that these rows visit."""
    width = checks.shape[1] // len(CHECKS)
    rows = rows[found.labels[rows].argsort(kind="stable")]
    firsts = np.unique(found.labels[rows], return_index=True)[1]
    centres, _, _ = _moments(found.places[rows], firsts)
    means, deviations, counts = _moments(checks[rows], firsts)
    # A state that was seen briefly is no quieter than the plant usually is.
    deviations = np.maximum(deviations, np.maximum(_usual(deviations, counts), FINEST))
    coarse = deviations[:, LEVEL * width : (RATE + 1) * width]
    doubts = DOUBT * coarse[:, :width]
    np.maximum(coarse, found.reach / TIGHTEST, out=coarse)
    halves = found.scales[: len(found.movers)] / 2
    doubts[:, found.movers] = np.maximum(doubts[:, found.movers], halves)
    return [np.ascontiguousarray(x, np.float32) for x in (centres.T, means, deviations, doubts)]


def _range(values: np.ndarray) -> float:
    """Without the odd spike."""
    known = values[np.isfinite(values)]
    return float(np.ptp(np.quantile(known, [0.001, 0.999]))) if len(known) else 0.0


def held(values: np.ndarray, longest: int) -> np.ndarray:
    """Each lost value as the one before it, for so many rows."""
    rows = np.arange(len(values))[:, None]
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, rows))
    return np.take_along_axis(values, np.where(rows - latest > longest, rows, latest), axis=0)


def _moments(values: np.ndarray, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean, deviation and count by group of rows. A group with no value takes those of all."""
    groups = np.split(values, firsts[1:])
    counts = np.array([np.isfinite(each).sum(axis=0) for each in groups])
    sums = np.array([np.nansum(each, axis=0, dtype=float) for each in groups])
    means = sums / np.maximum(counts, 1)
    pairs = zip(groups, means.astype(np.float32), strict=True)
    squares = np.array([np.nansum((each - mean) ** 2, axis=0, dtype=float) for each, mean in pairs])
    total = np.maximum(counts.sum(axis=0), 1)
    overall = sums.sum(axis=0) / total
    variance = (squares + counts * (means - overall) ** 2).sum(axis=0) / total
    variances = np.where(counts > 0, squares / np.maximum(counts - 1, 1), variance)
    return np.where(counts > 0, means, overall), np.sqrt(variances), counts


def _usual(deviations: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each check's deviation in the state of the median row."""
    order = deviations.argsort(axis=0)
    passed = np.take_along_axis(counts, order, axis=0).cumsum(axis=0)
    middle = (passed >= passed[-1] / 2).argmax(axis=0)
    return np.take_along_axis(deviations, order, axis=0)[middle, np.arange(len(middle))]
