"""What the board knows of every unit. It reads no clock: callers say when a record was made."""

from monitor.board.actions import ActionLog
from monitor.board.runs import RunView
from monitor.board.units import UnitView
from monitor.messages import Alert, Assessment, Snapshot
from monitor.site import Site

HISTORY = 720
MAX_UNITS = 20_000
FORGET_AFTER_S = 24 * 3600
LEAST_STALE_S = 4


class Fleet:
    def __init__(self, site: Site, stale_s: float | None = None, history: int = HISTORY) -> None:
        """Without `stale_s`, each unit's own pace says when its data is stale."""
        self.site, self.plant = site, site.plant
        self.stale_s, self.history = stale_s, history
        self.units: dict[str, UnitView] = {}
        self.actions = ActionLog()
        self.trouble: str | None = None  # why no record can reach us
        self.unreadable = 0
        self.turned_away = 0
        self._speed = 1.0  # of the plant's clock against ours
        self._tidied_at = 0.0

    def take(self, record: Snapshot | Assessment | Alert, at: float) -> None:
        if isinstance(record, Alert) and record.state == "cleared":
            # No sign of life: a worker clears the alerts of a unit that it gives up.
            if unit := self.units.get(record.unit):
                unit.alert(record, at)
        elif unit := self._touch(record.unit, at):
            if isinstance(record, Snapshot):
                unit.read(record, at)
            elif isinstance(record, Assessment):
                unit.assess(record, at)
            else:
                unit.alert(record, at)

    def take_ending(self, last: Assessment, at: float) -> None:
        """From further back than the board read at its start: it completes a unit's old alarms."""
        if (unit := self.units.get(last.unit)) and not unit.runs and unit.shown().name == last.run:
            unit.assess(last, at)

    def refuse(self, name: str, reason: str, at: float) -> None:
        """A record under this unit's key was no usable snapshot."""
        if unit := self._touch(name, at):
            unit.refusal = reason, at

    def _touch(self, name: str, at: float) -> UnitView | None:
        if name not in self.units:
            if len(self.units) >= MAX_UNITS and abs(at - self._tidied_at) > 1:
                self.tidy(at)
            if len(self.units) >= MAX_UNITS:
                self.turned_away += 1
                return None
            self.units[name] = UnitView(name, self.site, self.history)
        unit = self.units[name]
        unit.touched_at = max(unit.touched_at, at)
        return unit

    def limit_s(self, run: RunView) -> float:
        return self.stale_s or max(LEAST_STALE_S, run.pace.limit_s / self._speed)

    def is_fresh(self, run: RunView, now: float) -> bool:
        age_s = run.age_s(now)
        return age_s is not None and age_s <= self.limit_s(run) and not run.overdue

    def set_speed(self, speed: float, now: float) -> None:
        """A slower clock allows more time, but what is stale stays so until new data comes."""
        for unit in self.units.values():
            for run in unit.runs.values():
                run.overdue = not self.is_fresh(run, now)
        self._speed = speed

    def tidy(self, now: float) -> None:
        """Forget units that are long gone and left nothing to answer.

        When room is short the silent give way too, those without an alarm first.
        """
        self._tidied_at, crowded = now, len(self.units) > 0.9 * MAX_UNITS
        silent = []
        for name, unit in list(self.units.items()):
            quiet_s = now - unit.touched_at
            if quiet_s > FORGET_AFTER_S or crowded:
                run = unit.shown()
                needed = self._needs_attention(unit, run)
                if quiet_s > FORGET_AFTER_S and not needed:
                    del self.units[name]
                elif crowded and (run.ended or quiet_s > self.limit_s(run)):
                    silent.append((needed, not run.ended, unit.touched_at, name))
        for *_, name in sorted(silent)[: max(0, len(self.units) - int(0.8 * MAX_UNITS))]:
            del self.units[name]
        if len(self.units) < MAX_UNITS:
            self.turned_away = 0

    def _needs_attention(self, unit: UnitView, run: RunView) -> bool:
        over = run.ended or run.assessment is None
        return any(
            unit.stands(each, run) and not (over and self.actions.acknowledgement(each))
            for each in unit.alarms.values()
        )
