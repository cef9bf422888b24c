"""The in-process feed: a worker's engine, metrics and feed alerts, with no broker."""

from collections.abc import Sequence

from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.messages import Alert, Assessment, Snapshot
from monitor.service.metrics import Metrics
from monitor.service.silence import Pulse
from monitor.site import Site


class Feed:
    def __init__(self, bundle: Bundle, site: Site | None = None) -> None:
        self.metrics = Metrics(bundle.plant, bundle.id)
        self._engine, self._period_s = Engine(bundle, site), bundle.plant.period_s
        self._pulses: dict[str, Pulse] = {}

    def push(self, snapshots: Sequence[Snapshot], now: float) -> list[Assessment | Alert]:
        """What a worker would publish. `now` is on whichever clock is to measure silence."""
        results = self._engine.assess(snapshots)
        self.metrics.observe(snapshots, results)
        assessments, feed_alerts = [], list(self._engine.feed_alerts)
        for snapshot, result in zip(snapshots, results, strict=True):
            pulse = self._pulses.setdefault(snapshot.unit, Pulse(heard_at=now))
            if isinstance(result, Assessment):
                assessments.append(result)
                feed_alerts += pulse.assessed(result, now, self._period_s)
            else:
                feed_alerts += pulse.set_aside(snapshot, result, now)
        for unit, pulse in list(self._pulses.items()):
            if unit in self._engine.units or pulse.feed_alert:
                feed_alerts += pulse.check(unit, now, pulse.limit_s(self._period_s))
            else:
                del self._pulses[unit]
        self.metrics.observe_alerts(feed_alerts)
        return [*assessments, *(a for each in assessments for a in each.alerts), *feed_alerts]
