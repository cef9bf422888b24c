"""Samples at any rate, brought to the plant's period without looking ahead."""

from collections.abc import Iterator

import numpy as np

from producers.files.samples import BLOCK_ROWS, Samples

MAX_HOLD_PERIODS = 100
MAX_CHUNK_ROWS = 4096
TOLERANCE = 1e-4  # of a period: what rounding does to the times
JITTER = 0.2  # of a period: how far a row may be from its beat and keep its own time


def usual_interval(samples: Samples) -> float | None:
    """Seconds between an instrument's samples, as a rule. None if none has two."""
    series = samples.times_by_instrument() or [samples.times]
    intervals = [np.median(np.diff(times)) for times in series if len(times) > 1]
    return float(np.median(intervals)) if intervals else None


def keeps_time(times: np.ndarray, period_s: float) -> bool:
    """Whether the rows already come at the period, give or take jitter and gaps."""
    steps = np.diff(times) / period_s
    if not len(steps):
        return True
    on_beat = steps[abs(steps - 1) <= JITTER]
    in_step = len(on_beat) >= len(steps) / 2 and abs(on_beat.mean() - 1) < JITTER / 4
    return bool(in_step and steps.min() >= 1 - JITTER)


def resample(
    samples: Samples, period_s: float, hold_s: float | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Times and values, in chunks. Each value is the latest sample, unless the next is overdue.

    A stretch in which every sample is overdue gets no rows: it stays a gap.
    """
    times, slack = samples.times, TOLERANCE * period_s
    own_times = not hold_s and keeps_time(times, period_s)
    holds = _holds(samples, period_s, own_times, hold_s) - slack
    latest, taken = np.full((2, 1, samples.width), np.nan)
    for start in range(0, len(times), BLOCK_ROWS):
        stop = start + BLOCK_ROWS
        rows = times[start:stop]
        latest, taken = _carried(latest[-1], taken[-1], samples.block(start, stop), rows)
        ticks = rows if own_times else _ticks(times, start, stop, period_s, holds.max())
        for first in range(0, len(ticks), MAX_CHUNK_ROWS):
            chunk = ticks[first : first + MAX_CHUNK_ROWS]
            at = np.maximum(np.searchsorted(rows, chunk + slack, side="right") - 1, 0)
            good = (chunk[:, None] - taken[at] < holds) & np.isfinite(latest[at])
            yield chunk, np.where(good, latest[at], np.nan)


def _holds(samples: Samples, period_s: float, own_times: bool, hold_s: float | None) -> np.ndarray:
    """For how long each instrument's sample stands."""
    least = period_s / 2 if own_times else period_s
    series = samples.times_by_instrument() or ([] if own_times else [samples.times])
    if hold_s is not None or not series:
        return np.array([max(hold_s or 0, least)])
    return np.clip([_overdue_after(times) for times in series], least, MAX_HOLD_PERIODS * period_s)


def _overdue_after(times: np.ndarray) -> float:
    """The usual interval, and more where the intervals vary. Rare gaps do not stretch it."""
    if len(times) < 2:
        return 0
    intervals = np.diff(times)
    usual = np.quantile(intervals, 0.5, method="lower")
    return usual + 5 * np.quantile(abs(intervals - usual), 0.5, method="lower")


def _carried(
    latest: np.ndarray, taken: np.ndarray, block: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As of each row, each instrument's latest sample and when it was taken."""
    rows = np.where(np.isnan(block), -1, np.arange(len(block))[:, None])
    rows = np.maximum.accumulate(rows)
    values = np.take_along_axis(block, rows, axis=0)
    return np.where(rows < 0, latest, values), np.where(rows < 0, taken, times[rows])


def _ticks(times: np.ndarray, start: int, stop: int, period_s: float, hold_s: float) -> np.ndarray:
    """The beats, counted from the first row, at which one of these rows is the latest."""
    begins = (times[start:stop] - times[0]) / period_s - TOLERANCE
    following = (times[start + 1 : stop + 1] - times[0]) / period_s - TOLERANCE
    if len(following) < len(begins):
        following = np.append(following, begins[-1] + 2 * TOLERANCE)
    firsts = np.ceil(begins)
    ends = np.ceil(np.minimum(following, begins + hold_s / period_s))
    counts = (ends - firsts).astype(int)
    beats = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return (times[0] + beats * period_s).round(6)
