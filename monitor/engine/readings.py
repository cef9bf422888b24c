"""A run's newest readings, however its feed spreads them over snapshots.

A row is one float for each of the plant's tags, as bytes, with NaN for a lost reading.
"""

import struct
from functools import cache
from math import nan
from operator import itemgetter

from msgspec import Struct

from monitor.messages import Snapshot

FROZEN_S = 300  # no working set of instruments stands quite still for so long


class Layout:
    def __init__(self, tags: tuple[str, ...]) -> None:
        self.tags, self._take = tags, itemgetter(*tags)
        self.row = struct.Struct(f"{len(tags)}d")
        self.lost = self.pack({})

    def pack(self, values: dict[str, float | None]) -> bytes:
        try:
            return self.row.pack(*self._take(values))
        except (KeyError, TypeError, struct.error):  # some are absent or null
            return self.row.pack(*[nan if v is None else v for v in map(values.get, self.tags)])


layout_of = cache(Layout)


class Readings(Struct, gc=False, omit_defaults=True):
    row: bytes = b""  # as last assessed
    still_s: float = 0  # for how long a live feed has repeated it
    ages_s: dict[str, float] = {}  # of the readings that stand since they have not changed
    kept: dict[str, tuple[float, float | None]] = {}  # from snapshots that took no tick, with times

    @property
    def frozen(self) -> bool:
        return self.still_s >= FROZEN_S

    def keep(self, snapshot: Snapshot) -> None:
        for tag, value in snapshot.values.items():
            if tag not in self.kept or self.kept[tag][0] <= snapshot.time:
                self.kept[tag] = snapshot.time, value

    def with_kept(self, snapshot: Snapshot, before: float, within_s: float) -> dict:
        """Its values, and those kept that are news since the tick at the time `before`."""
        kept, self.kept = self.kept, {}
        news = {
            tag: value
            for tag, (time, value) in kept.items()
            if (time >= before - self.ages_s.get(tag, 0) or snapshot.time < before)
            and (snapshot.changes or snapshot.time - time <= within_s)
        }
        return news | snapshot.values

    def with_unchanged(self, values: dict, layout: Layout, step_s: float, hold_s: float) -> dict:
        last = zip(layout.tags, layout.row.unpack(self.row or layout.lost), strict=True)
        ages_s = {t: self.ages_s.get(t, 0) + step_s for t in layout.tags if t not in values}
        self.ages_s = ages_s
        return {tag: value for tag, value in last if ages_s.get(tag, 0) <= hold_s} | values
