"""A worker process from start to exit."""

import asyncio
import gc
import io
import logging
import tempfile
from contextlib import AsyncExitStack, redirect_stderr, suppress
from pathlib import Path
from typing import Any

from aiohttp import web

from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.kafka.connection import Connection
from monitor.service import logs
from monitor.service.agent import build_app
from monitor.service.http import listening
from monitor.service.metrics import WorkerMetrics
from monitor.service.partition import Shared
from monitor.service.settings import Settings
from monitor.service.signals import on_stop
from monitor.service.worker import Stalled, Worker
from monitor.site import Site

LEAVE_TIMEOUT_S = 5

log = logging.getLogger(__name__)


async def serve(connection: Connection, bundle: Bundle, settings: Settings, site: Site) -> int:
    """Work until SIGTERM or SIGINT. Returns the exit status."""
    logs.configure()
    stop = asyncio.Event()
    on_stop(stop.set)
    metrics = WorkerMetrics(site.plant, bundle.id, settings.detailed_units)
    worker = Worker(Shared(connection, Engine(bundle, site), settings, metrics))
    pages = web.Application()
    pages.add_routes(metrics.routes(worker.obstacle))
    async with AsyncExitStack() as stack:
        port = await stack.enter_async_context(listening(pages, settings.host, settings.port))
        await connection.create_topics(settings.partitions)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        app = build_app(connection, settings, worker, folder)
        _calm_collector()
        log.info("started", extra={"broker": connection.broker, "bundle": bundle.id, "port": port})
        status = await _until_first(stop.wait(), worker.watch(), _run(app))
        await worker.stop()
        # In an outage Faust's thread prints its own cancellation, which is no news, and no JSON.
        with suppress(TimeoutError), redirect_stderr(io.StringIO()):
            await asyncio.wait_for(app.stop(), LEAVE_TIMEOUT_S)
    log.info("stopped", extra={"status": status})
    return status


def _calm_collector() -> None:
    """Batches make many short-lived objects and no cycles. Looking for some only adds pauses."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)


async def _run(app: Any) -> None:
    await app.start()
    await app.wait_until_stopped()
    raise Stalled(f"Faust stopped: {app.crash_reason!r}")


async def _until_first(*jobs: Any) -> int:
    tasks = [asyncio.create_task(job) for job in jobs]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    errors = [error for task in done if (error := task.exception())]
    for error in errors:
        traceback = None if isinstance(error, Stalled) else error
        log.critical("cannot go on", extra={"cause": str(error)}, exc_info=traceback)
    return 1 if errors else 0
