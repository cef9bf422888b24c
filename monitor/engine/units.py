"""The units that an engine holds, and which run and tick each snapshot belongs to."""

import math
from collections import OrderedDict
from typing import NamedTuple

from monitor.engine.clock import Clock
from monitor.engine.unit import Unit
from monitor.messages import SetAside, Snapshot
from monitor.models.windows import WINDOW

REMEMBERED_ENDINGS = 10_000


class Ending(NamedTuple):
    """The last stretch of a named run. It spares the first tick, so the run can be played again."""

    run: str
    after: float
    until: float


class Roster:
    def __init__(self, period_s: float, blank: bytes) -> None:
        self.period_s, self.blank = period_s, blank
        self.units: dict[str, Unit] = {}
        self._endings: OrderedDict[str, Ending] = OrderedDict()

    def admit(self, snapshot: Snapshot) -> Unit | SetAside:
        """The snapshot's unit, moved on to its tick."""
        if not math.isfinite(snapshot.time):
            return SetAside.CLOCK_JUMP
        unit = self.units.get(snapshot.unit)
        ticks: int | SetAside = 0
        if unit and snapshot.run in (None, unit.run):
            ticks = unit.clock.advance(snapshot.time, self.period_s)
        elif self._straggles(snapshot, unit):
            return SetAside.FORMER_RUN
        else:
            unit = self.units[snapshot.unit] = self._begin(snapshot, unit)
        if not isinstance(ticks, SetAside):
            unit.tick += ticks
        if snapshot.last:
            self._end(snapshot)
        return ticks if isinstance(ticks, SetAside) else unit

    def _straggles(self, snapshot: Snapshot, unit: Unit | None) -> bool:
        if unit:
            return snapshot.run == unit.former_run
        end = self._endings.get(snapshot.unit)
        return bool(end and end.run == snapshot.run and end.after < snapshot.time <= end.until)

    def _begin(self, snapshot: Snapshot, former: Unit | None) -> Unit:
        before = former or self._endings.pop(snapshot.unit, None)
        former_run = before.run if before and before.run != snapshot.run else None
        clock = Clock(snapshot.time, snapshot.time)
        return Unit(snapshot.run, clock, self.blank, former_run=former_run, former=former)

    def _end(self, snapshot: Snapshot) -> None:
        """A producer that retries may send the end of a run twice, which must not begin another."""
        unit = self.units.pop(snapshot.unit)
        if unit.run is not None:
            stretch_s = (min(unit.tick, WINDOW) - 0.5) * self.period_s
            time = unit.clock.time
            self._endings[snapshot.unit] = Ending(unit.run, time - stretch_s, time)
            if len(self._endings) > REMEMBERED_ENDINGS:
                self._endings.popitem(last=False)
