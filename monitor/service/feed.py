"""The in-process feed: a worker's engine, metrics and feed alerts, with no broker."""

from collections.abc import Iterator, Sequence

from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.messages import Alert, Assessment, Snapshot
from monitor.service import silence
from monitor.service.metrics import Metrics
from monitor.site import Site


class Feed:
    def __init__(self, bundle: Bundle, silence_s: float, site: Site | None = None) -> None:
        self.metrics = Metrics(bundle.plant, bundle.id)
        self._engine = Engine(bundle, site)
        self._silence_s = silence_s
        self._heard: dict[str, tuple[float, Assessment]] = {}
        self._silent: dict[str, Alert] = {}

    def push(self, snapshots: Sequence[Snapshot], now: float) -> list[Assessment | Alert]:
        """What a worker would publish. `now` is on whichever clock is to measure silence."""
        results = self._engine.assess(snapshots) if snapshots else []
        self.metrics.observe(snapshots, results)
        assessments = [each for each in results if isinstance(each, Assessment)]
        feed_alerts = [*self._resumed(assessments, now), *self._fallen_silent(now)]
        self.metrics.observe_alerts(feed_alerts)
        return [*assessments, *(a for each in assessments for a in each.alerts), *feed_alerts]

    def _resumed(self, assessments: list[Assessment], now: float) -> Iterator[Alert]:
        for each in assessments:
            self._heard[each.unit] = now, each
            if each.last:
                del self._heard[each.unit]
            if alert := self._silent.pop(each.unit, None):
                yield silence.resumed(alert, each.time)

    def _fallen_silent(self, now: float) -> Iterator[Alert]:
        for unit, (heard, last) in self._heard.items():
            if now - heard > self._silence_s and unit not in self._silent:
                self._silent[unit] = silence.silent(unit, last.run, last.time, self._silence_s)
                yield self._silent[unit]
