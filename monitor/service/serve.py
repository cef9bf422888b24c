"""A worker process from start to exit."""

import asyncio
import gc
import logging
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from aiohttp import web

from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.errors import InputError
from monitor.kafka import topics
from monitor.kafka.connection import Connection
from monitor.service import logs
from monitor.service.agent import build_app
from monitor.service.http import listening
from monitor.service.metrics import WorkerMetrics
from monitor.service.room import Room
from monitor.service.settings import Settings
from monitor.service.signals import on_stop
from monitor.service.worker import Stalled, Worker
from monitor.site import Site

TOPICS = [name for name in topics.TOPICS if name != "actions"]
LEAVE_TIMEOUT_S = 5

log = logging.getLogger(__name__)


async def serve(connection: Connection, bundle: Bundle, settings: Settings, site: Site) -> int:
    """Work until SIGTERM or SIGINT. Returns the exit status."""
    logs.configure()
    stop = asyncio.Event()
    on_stop(stop.set)
    metrics = WorkerMetrics(site.plant, bundle.id, settings.detailed_units)
    cluster = connection.cluster(*TOPICS)
    room = Room(Engine(bundle, site), settings, metrics)
    worker, pages = Worker(cluster, room), web.Application()
    pages.add_routes(metrics.routes(worker.obstacle))
    async with AsyncExitStack() as stack:
        port = await stack.enter_async_context(listening(pages, settings.host, settings.port))
        await stack.enter_async_context(cluster)
        await topics.provide(cluster, settings.partitions, level=True)
        await asyncio.to_thread(room.engine.rehearse)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        app = build_app(connection.topic_prefix, worker, folder)
        gc.freeze()  # searching what has been loaded for cycles would only add pauses
        log.info("started", extra={"broker": connection.broker, "bundle": bundle.id, "port": port})
        jobs = worker.member.run(worker), room.claims.follow(cluster), worker.watch(), _run(app)
        tasks = [cluster.spawn(job) for job in (stop.wait(), *jobs)]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        status = max(_status(task.exception()) for task in done)
        await worker.stop()
        for task in tasks:
            task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(worker.member.leave(), LEAVE_TIMEOUT_S)
    log.info("stopped", extra={"status": status})
    return status


async def _run(app: Any) -> None:
    await app.start()
    await app.wait_until_stopped()
    if isinstance(app.crash_reason, InputError):
        raise app.crash_reason
    raise Stalled(f"Faust stopped: {app.crash_reason!r}")


def _status(error: BaseException | None) -> int:
    if not error:
        return 0
    traceback = None if isinstance(error, Stalled | InputError) else error
    log.critical("cannot go on", extra={"cause": str(error)}, exc_info=traceback)
    return 2 if isinstance(error, InputError) else 1
