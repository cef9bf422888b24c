"""What Prometheus and an orchestrator see. docs/metrics.md lists every series."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import get_args

import msgspec
from aiohttp import web
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from monitor.kafka.decoding import Reason
from monitor.messages import Alert, AlertKind, Assessment, SetAside, Snapshot
from monitor.plant import Plant
from monitor.service.gauges import UnitGauges
from monitor.service.http import health_routes
from monitor.service.settings import Settings

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
LATENCIES_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
SLICE_S = 0.0005  # a scrape holds an idle event loop for this long at a time


class Metrics:
    def __init__(
        self, plant: Plant, bundle_id: str, detailed: int = Settings.detailed_units
    ) -> None:
        disable_created_metrics()
        self.registry = CollectorRegistry()
        self.units = UnitGauges(plant, detailed)
        self.assessments = self.counter("assessments", "Snapshots assessed.")
        self.set_aside = self.counter(
            "set_aside", "Snapshots that got no assessment.", reason=SetAside
        )
        self.alerts = self.counter(
            "alert_changes",
            "Raises and clears.",
            kind=get_args(AlertKind),
            state=("raised", "cleared"),
        )
        self.latency = Histogram(
            "corewatch_latency_seconds",
            "From a snapshot's publication to its assessment's.",
            buckets=LATENCIES_S,
            registry=self.registry,
        )
        self.gauge("units", "Units held.").set_function(lambda: len(self.units.states))
        self._describe(plant, bundle_id)
        ProcessCollector(registry=self.registry)

    def counter(self, name: str, description: str, **labels: Iterable[str]) -> Counter:
        """Each series starts at zero. Prometheus sees no increase in one that starts at 1."""
        counter = Counter(f"corewatch_{name}", description, labels, registry=self.registry)
        for values in itertools.product(*labels.values()) if labels else ():
            counter.labels(*values)
        return counter

    def gauge(self, name: str, description: str, *labels: str) -> Gauge:
        return Gauge(f"corewatch_{name}", description, labels, registry=self.registry)

    def _describe(self, plant: Plant, bundle_id: str) -> None:
        build = self.gauge("build_info", "What is running.", "version", "bundle", "plant")
        build.labels(version("corewatch"), bundle_id, plant.name).set(1)
        about = self.gauge("instrument_info", "Each instrument.", "tag", "description", "measure")
        for each in plant.instruments:
            about.labels(each.tag, each.description, each.unit).set(1)
        about = self.gauge("inferred_info", "Each quantity.", "quantity", "description", "measure")
        for quantity in plant.inferred:
            about.labels(quantity.name, quantity.description, quantity.unit).set(1)

    def observe(
        self, snapshots: Sequence[Snapshot], results: Sequence[Assessment | SetAside]
    ) -> list[bytes]:
        """Take in what the engine was given and what it returned.

        Returns each result's JSON, or nothing, so that the gauges and the topic share one encoding.
        """
        now, encoded = time.time(), []
        for snapshot, result in zip(snapshots, results, strict=True):
            if isinstance(result, SetAside):
                self.set_aside.labels(result.value).inc()
                encoded.append(b"")
            else:
                encoded.append(msgspec.json.encode(result))
                self.units.update(snapshot, result, encoded[-1], now)
                if result.alerts:
                    self.observe_alerts(result.alerts)
            if snapshot.last and result is not SetAside.FORMER_RUN:
                self.units.forget(snapshot.unit)
        self.assessments.inc(len(encoded) - encoded.count(b""))
        return encoded

    def observe_alerts(self, alerts: Iterable[Alert]) -> None:
        """Call this for feed alerts. The others come with their assessments."""
        for alert in alerts:
            self.alerts.labels(alert.kind, alert.state).inc()
            self.units.change(alert)

    def lines(self) -> Iterator[str]:
        return itertools.chain([generate_latest(self.registry).decode()], self.units.lines())

    def routes(self, obstacle: Callable[[], str | None] = lambda: None) -> list[web.RouteDef]:
        """/metrics and the two health routes. `obstacle` says why work cannot be done now."""
        return [web.get("/metrics", self._scrape), *health_routes(obstacle)]

    async def _scrape(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE})
        with suppress(ConnectionError):  # the scraper gave up
            await response.prepare(request)
            async for text in _in_turns(self.lines()):
                await response.write(text.encode())
        return response


class WorkerMetrics(Metrics):
    """With the series that only a worker on Kafka has."""

    def __init__(
        self, plant: Plant, bundle_id: str, detailed: int = Settings.detailed_units
    ) -> None:
        super().__init__(plant, bundle_id, detailed)
        self.ready = self.gauge("ready", "1 while the worker can work.")
        self.broker_up = self.gauge("broker_up", "1 while the broker answers.")
        self.lag = self.gauge("lag_records", "Published and not yet assessed.", "partition")
        self.checkpointed = self.gauge(
            "checkpoint_timestamp_seconds", "The last checkpoint, or need of none.", "partition"
        )
        self.rejected = self.counter(
            "rejected", "Records sent to the rejected topic.", reason=Reason
        )
        self.lost_readings = self.counter("lost_readings", "Values neither a number nor null.")
        self.rebalances = self.counter("rebalances", "Assignments received.")
        self.partition_failures = self.counter("partition_failures", "Reloads after a failure.")
        self.unusable_checkpoints = self.counter("unusable_checkpoints", "Units started afresh.")
        self.forgotten_units = self.counter("forgotten_units", "Units dropped for silence.")
        self.moved_units = self.counter("moved_units", "Units brought from another partition.")
        self.unit_failures = self.counter("unit_failures", "Errors in a unit's assessment.")

    def observe_latencies(self, published: Iterable[float]) -> None:
        now = time.time()
        for moment in published:
            self.latency.observe(max(0, now - moment))


async def _in_turns(lines: Iterable[str]) -> AsyncIterator[str]:
    """Each turn lasts as long as the other tasks' last one did.

    So a scrape hardly delays a live snapshot, and in a backlog it takes twice its time at rest.
    """
    taken, until = [], time.perf_counter() + SLICE_S
    for line in lines:
        taken.append(line)
        if time.perf_counter() > until:
            yield "".join(taken)
            paused = time.perf_counter()
            await asyncio.sleep(0)
            now = time.perf_counter()
            taken, until = [], now + max(SLICE_S, now - paused)
    yield "".join(taken)
