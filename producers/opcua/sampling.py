"""From changes of single values to snapshots at the plant's period, on the source's own clock.

The source's clock is followed by the median of its instruments' timestamps, so that one device
with a wrong clock moves nothing. A snapshot is given out one poll late. By then the server has
answered again, so the link was alive at the snapshot's time, and its changes have all come.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from statistics import median

RECENT_S = 60  # a timestamp says what time it is for so long
CREDIBLE_S = 60  # a change that is stamped further ahead counts as made now
MOST_PERIODS = 100  # that are filled in; a longer step is the clock being set

Values = dict[str, float | None]


class Sampler:
    """For one connection. Times that it is given as `now` are on a monotonic clock."""

    def __init__(self, period_s: float) -> None:
        self._period_s, self._order = period_s, count()
        self._values: Values = {}
        self._arrived: list[tuple[float, int, str, float | None]] = []
        self._waiting: list[tuple[float, int, str, float | None]] = []
        self._leads: dict[str, tuple[float, float]] = {}  # the source clock's over ours, and when
        self._known: set[str] = set()
        self._lead = self._complete = math.nan
        self._tick: int | None = None  # the next to give out

    def change(self, tag: str, value: float | None, stamp: float, now: float) -> None:
        if tag in self._known:  # a subscription's first value may have stood for days
            self._leads[tag] = stamp - now, now
        self._known.add(tag)
        self._arrived.append((stamp, next(self._order), tag, value))

    def poll(self, now: float) -> Iterator[tuple[float, Values]]:
        """Call it whenever the server has just answered."""
        if leads := [lead for lead, at in self._leads.values() if now - at < RECENT_S]:
            self._lead = median(leads)
        complete, self._complete = self._complete, now + self._lead
        for stamp, *rest in self._arrived:
            stamp = self._complete if stamp > self._complete + CREDIBLE_S else stamp
            heapq.heappush(self._waiting, (stamp, *rest))  # type: ignore[misc]
        self._arrived = []
        if math.isnan(complete):
            return
        last = math.floor(min(complete, self._complete) / self._period_s)
        if self._tick is None or abs(last - self._tick) > MOST_PERIODS:
            self._tick = last + 1
        while self._tick <= last:
            time = self._tick * self._period_s
            while self._waiting and self._waiting[0][0] <= time + 1e-3:
                _, _, tag, self._values[tag] = heapq.heappop(self._waiting)
            self._tick += 1
            yield time, dict(self._values)
