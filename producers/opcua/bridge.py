"""The bridge: it listens to a server, keeps a backlog, and publishes that to Kafka.

Either side may be away without stopping the other. While the server is, no snapshot is made.
"""

import asyncio
import logging
import math
import time
from collections import deque
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from aiohttp import web
from asyncua import Client, Node, ua
from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest

from monitor.errors import InputError
from monitor.kafka.connection import Connection
from monitor.kafka.publishing import Publisher
from monitor.messages import Snapshot
from monitor.service.http import health_routes
from monitor.site import Site
from producers.opcua import nodes
from producers.opcua.access import Access
from producers.opcua.sampling import Sampler

BACKLOG = 8640  # snapshots: a day's at a period of 10 s
POLL_S, RETRY_S = 0.5, 1
QUEUE = 50  # changes of one value that the server keeps between two deliveries

log = logging.getLogger(__name__)


class Listener:
    """Takes a subscription's notifications."""

    def __init__(self, points: list[nodes.Point], period_s: float) -> None:
        self.sampler, self.status = Sampler(period_s), ua.StatusCode()
        self.points: dict[ua.NodeId, list[nodes.Point]] = {}
        for point in points:
            self.points.setdefault(point.node.nodeid, []).append(point)

    def datachange_notification(self, node: Node, value: Any, data: Any) -> None:
        reading = data.monitored_item.Value
        stamp = reading.SourceTimestamp or reading.ServerTimestamp or datetime.now(UTC)
        good = reading.StatusCode.is_good() and isinstance(value, int | float)
        for tag, _, scale, offset in self.points[node.nodeid]:
            converted = value * scale + offset if good and math.isfinite(value) else None
            self.sampler.change(tag, converted, stamp.timestamp(), time.monotonic())

    def status_change_notification(self, notification: ua.StatusChangeNotification) -> None:
        self.status = notification.Status


class Bridge:
    def __init__(self, site: Site, unit: str, access: Access, connection: Connection) -> None:
        self._plant, self._unit, self._ids = site.plant, unit, nodes.parsed(site.opcua)
        self._access, self._connection = access, connection
        self._backlog: deque[Snapshot] = deque(maxlen=BACKLOG)
        self._news = asyncio.Event()
        self._trouble: dict[str, str | None] = dict.fromkeys(["server", "broker"], "connecting")
        own: dict[str, Any] = {"namespace": "corewatch_bridge", "registry": CollectorRegistry()}
        self._registry = own["registry"]
        self._published = Counter("published", "Snapshots that the broker confirmed.", **own)
        self._dropped = Counter("dropped", "Snapshots lost from a full backlog.", **own)
        self._lost = Gauge("lost_readings", "Mapped tags that the last snapshot lacked.", **own)
        Gauge("backlog", "Snapshots that await the broker.", **own).set_function(
            self._backlog.__len__
        )
        self._up = Gauge("up", "Whether it is connected.", ["to"], **own)

    def application(self) -> web.Application:
        async def metrics(_: web.Request) -> web.Response:
            for side, trouble in self._trouble.items():
                self._up.labels(side).set(not trouble)
            return web.Response(body=generate_latest(self._registry), content_type="text/plain")

        def obstacle() -> str | None:
            return "; ".join(f"{side}: {why}" for side, why in self._trouble.items() if why) or None

        app = web.Application()
        app.add_routes([web.get("/metrics", metrics), *health_routes(obstacle)])
        return app

    async def listen(self) -> None:
        """Raises InputError for a mistake that no retry would mend."""
        while True:
            try:
                async with await self._access.client() as client:
                    await self._subscribe(client)
            except (OSError, ua.UaError) as error:
                self._note("server", str(error) or type(error).__name__)
            await asyncio.sleep(RETRY_S)

    async def _subscribe(self, client: Client) -> None:
        period_s, points = self._plant.period_s, await nodes.points(client, self._plant, self._ids)
        listener = Listener(points, period_s)
        interval_ms = 1000 * min(POLL_S, period_s) / 4
        subscription = await client.create_subscription(interval_ms, listener)
        watched = [each[0].node for each in listener.points.values()]
        handles = await subscription.subscribe_data_change_many(
            watched, queuesize=QUEUE, sampling_interval=interval_ms
        )
        for node, handle in zip(watched, handles, strict=True):
            if isinstance(handle, ua.UaStatusCodeError):
                log.warning("a node is lost", extra={"node": str(node), "cause": str(handle)})
        while True:
            await asyncio.sleep(min(POLL_S, period_s))
            listener.status.check()
            if await client.nodes.server_state.read_value() != ua.ServerState.Running:
                raise ConnectionError("the server is not running")
            self._note("server", None)
            for moment, values in listener.sampler.poll(time.monotonic()):
                date = datetime.fromtimestamp(moment, UTC).isoformat()
                self._keep(Snapshot(self._unit, moment, values, date=date))

    def _keep(self, snapshot: Snapshot) -> None:
        if len(self._backlog) == BACKLOG:
            self._dropped.inc()
            log.error("the backlog is full; its oldest snapshot is lost")
        self._lost.set(sum(snapshot.values.get(tag) is None for tag in self._ids))
        self._backlog.append(snapshot)
        self._news.set()

    async def publish(self) -> None:
        """A snapshot stays in the backlog until it is confirmed. A worker sets a repeat aside."""
        while True:
            try:
                async with Publisher(self._connection) as publisher:
                    while True:
                        await self._send(publisher)
            except InputError as error:
                self._note("broker", str(error))
            await asyncio.sleep(RETRY_S)

    async def _send(self, publisher: Publisher) -> None:
        self._news.clear()
        batch = list(islice(self._backlog, 1000))
        for snapshot in batch:
            await publisher.send(snapshot)
        await publisher.flush()
        self._note("broker", None)
        for snapshot in batch:
            if self._backlog and self._backlog[0] is snapshot:
                self._backlog.popleft()
        self._published.inc(len(batch))
        if not self._backlog:
            await self._news.wait()

    async def drained(self) -> None:
        while self._backlog:
            await asyncio.sleep(0.05)

    def _note(self, side: str, trouble: str | None) -> None:
        if trouble != self._trouble[side]:
            level = logging.ERROR if trouble else logging.INFO
            log.log(level, f"{side} {'lost' if trouble else 'connected'}", extra={"cause": trouble})
        self._trouble[side] = trouble
