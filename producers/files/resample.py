"""Samples as snapshots. Each has a row's own time, and no reading from later than that."""

from collections.abc import Iterator

import numpy as np

from monitor.errors import InputError
from producers.files.clock import usual
from producers.files.samples import BLOCK_ROWS, MAX_ROWS, Samples

MAX_HOLD_PERIODS = 100
JITTER = 0.2  # of an interval: how far a row may be from its beat
POLLED = 0.8  # the share of a tag's samples that come on time, unless only changes are logged


def usual_interval(samples: Samples) -> float | None:
    """Seconds between an instrument's samples, as a rule. None if none has two."""
    steps = map(np.diff, samples.series or [samples.times])
    return usual(np.array([usual(each[each > 0]) for each in steps if each.any()])) or None


def resample(
    samples: Samples, period_s: float, hold_s: float | None = None, most: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    """Chunks of times, at `most` so many a period; the readings that stand then; and, where an
    absent reading is one that has not changed, which of them are news."""
    ticks = _held(_thinned(samples, period_s / most), period_s, hold_s or 0)
    since, times = np.diff(ticks, prepend=-np.inf), np.union1d(samples.times, ticks)
    holds, polled = np.array([_hold(each, period_s) for each in samples.series or [times[:1]]]).T
    latest, taken = np.full((2, 1, samples.width), np.nan)
    for start in range(0, len(times), BLOCK_ROWS):
        span = np.append(times[start : start + BLOCK_ROWS + 1 : BLOCK_ROWS], np.inf)[:2]
        rows, chunk = (slice(*each.searchsorted(span)) for each in (samples.times, ticks))
        block, stamps = samples.block(rows.start, rows.stop), samples.times[rows]
        # Row 0 is what stood before. Below it, each instrument's latest sample as of each row.
        source = np.maximum.accumulate(~np.isnan(block) * np.arange(1, len(block) + 1)[:, None])
        source = np.vstack([np.zeros(samples.width, int), source])
        source = source[[*stamps.searchsorted(ticks[chunk], "right"), -1]]
        latest = np.take_along_axis(np.vstack([latest[-1], block]), source, axis=0)
        taken = np.where(source, np.append(0, stamps)[source], taken[-1])
        ages, news = ticks[chunk, None] - taken[:-1], None
        stands = ages < np.maximum(np.minimum(since[chunk, None], period_s), hold_s or 0)
        if hold_s is None and samples.changes:
            stands |= ages < holds
            news = (ages < since[chunk, None]) | (~stands & (polled > 0))
        if len(ages):
            yield ticks[chunk], np.where(stands & (latest[:-1] < np.inf), latest[:-1], np.nan), news


def _thinned(samples: Samples, pace_s: float) -> np.ndarray:
    """Every row that follows a pause of about the pace, and otherwise the nearest to each beat."""
    times = np.unique(samples.times)
    if samples.series:  # the records of one scan, stamped a moment apart, count from its last
        scan_s = JITTER * (usual_interval(samples) or pace_s)
        ends = np.append(np.diff(times) > min(scan_s, pace_s / 2), True)
        times = times[ends | (times[ends] - times[np.roll(ends, 1)] > scan_s)[ends.cumsum() - ends]]
    beats = (times - times[0]) / pace_s
    kept = np.diff(beats, prepend=-1) >= 1 - JITTER
    order = np.lexsort((abs(beats - beats.round()), ~kept, beats.round()))
    kept[order[np.diff(beats.round()[order], prepend=-1) > 0]] = True
    return times[kept]


def _held(times: np.ndarray, period_s: float, hold_s: float) -> np.ndarray:
    """While the user says that readings stand, the beats between two rows are snapshots too."""
    room = np.minimum(np.diff(times, append=times[-1]) - period_s / 2, hold_s)
    counts = np.maximum(np.ceil(room / period_s), 1).astype(int)
    if counts.sum() > MAX_ROWS:
        raise InputError(f"expected at most {MAX_ROWS:,} snapshots; give a shorter --hold")
    steps = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(times, counts) + steps * period_s


def _hold(times: np.ndarray, period_s: float) -> tuple[float, bool]:
    """How long a tag's sample stands, and whether that is because its next is then overdue."""
    overdue = (1 + JITTER) * usual(steps := np.diff(times))
    polled = len(steps) > 1 and bool((steps <= overdue).mean() >= POLLED)
    return min(overdue if polled else np.inf, MAX_HOLD_PERIODS * period_s), polled
