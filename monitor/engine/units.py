"""The units that an engine holds: their runs, a state for each live run, and their feed alerts."""

from collections import OrderedDict
from dataclasses import dataclass, field

from monitor.alarms import feed
from monitor.engine.batch import Arrival
from monitor.engine.runs import Placed, Run, Runs
from monitor.engine.unit import Unit
from monitor.messages import FAILED, FROZEN, RIVALS, Alert, SetAside, Snapshot, cleared
from monitor.site import Site

REMEMBERED_ENDINGS = 10_000


@dataclass(slots=True)
class Watch:
    """All that is known under one unit's name."""

    runs: Runs
    states: dict[Run, Unit] = field(default_factory=dict)
    feed_alerts: dict[str, Alert] = field(default_factory=dict)  # those that stand, by subject
    ended: Unit | None = None  # the last run to end, where the site keeps its calibration

    @property
    def alerts(self) -> list[Alert]:
        own = (alert for unit in self.states.values() for alert in unit.alerts)
        return [*own, *self.feed_alerts.values()]


class Units:
    def __init__(self, site: Site, blank: Unit) -> None:
        self._site, self._blank = site, blank
        self.live: dict[str, Watch] = {}
        self._ended: OrderedDict[str, Watch] = OrderedDict()
        self.feed_alerts: list[Alert] = []  # the changes since it was last emptied

    def get(self, name: str) -> Watch | None:
        return self.live.get(name) or self._ended.get(name)

    def put(self, name: str, watch: Watch) -> None:
        self.forget(name)
        (self._ended if watch.runs.ended else self.live)[name] = watch
        if len(self._ended) > REMEMBERED_ENDINGS:
            self._ended.popitem(last=False)

    def forget(self, name: str) -> None:
        self.live.pop(name, None)
        self._ended.pop(name, None)

    def admit(self, snapshot: Snapshot, place: int) -> Arrival | SetAside:
        watch = self.get(snapshot.unit) or Watch(Runs(self._site.plant, self._site.hold_s))
        runs, states = watch.runs, watch.states
        former = states[runs.live[-1]] if states else None
        placed = runs.admit(snapshot)
        result: Arrival | SetAside
        if isinstance(placed, Placed):
            run, frozen, clock = placed.run, placed.frozen, placed.run.clock
            if placed.begins:
                states[run] = Unit(run.name, self._blank.state, self._blank.timers)
                self.put(snapshot.unit, watch)
            timing = run.tick, placed.elapsed, frozen or clock.behind, frozen or clock.leapt
            result = Arrival(states[run], snapshot, placed.row, *timing, place)
            if placed.begins and self._site.keep_calibration:
                result.calibrated, watch.ended = former or watch.ended, None
            if len(states) > 1:
                result.replaced = tuple(map(states.pop, placed.replaced))
                result.others = tuple(each for each in states.values() if each is not result.unit)
                result.former = former if placed.begins else None
            if frozen or runs.turns or watch.feed_alerts:
                self._check_feed(watch, snapshot, run.name)
        else:
            result = placed
        if snapshot.last and states:
            if self._site.keep_calibration and runs.ended:
                watch.ended = states.get(runs.over[-1])
            watch.states = {run: states[run] for run in runs.live}
            self._check_feed(watch, snapshot, snapshot.run)
            self.put(snapshot.unit, watch)
        return result

    def _check_feed(self, watch: Watch, now: Snapshot, run: str | None) -> None:
        live = watch.runs.live
        frozen = any(each.readings.frozen for each in live)
        self._set(watch, FROZEN, feed.raised(FROZEN, now, run) if frozen else None, now)
        names = ", ".join(sorted(repr(each.name) for each in live))
        rivals = feed.raised(RIVALS, now, run, names) if watch.runs.has_rivals else None
        self._set(watch, RIVALS, rivals, now)
        if all(each.retry_tick is None for each in watch.states.values()):
            self._set(watch, FAILED, None, now)

    def fail(self, arrival: Arrival, error: Exception) -> None:
        now = arrival.snapshot
        if watch := self.live.get(now.unit):
            alert = feed.raised(FAILED, now, arrival.unit.run, type(error).__name__)
            self._set(watch, FAILED, alert, now)

    def _set(self, watch: Watch, subject: str, alert: Alert | None, now: Snapshot) -> None:
        if alert and subject not in watch.feed_alerts:
            self.feed_alerts.append(watch.feed_alerts.setdefault(subject, alert))
        elif not alert and subject in watch.feed_alerts:
            why = "No longer watched" if watch.runs.ended else "Cleared"
            self.feed_alerts.append(cleared(watch.feed_alerts.pop(subject), now, why))
