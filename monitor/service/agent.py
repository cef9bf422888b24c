"""The Faust application, whose agent assesses what the worker fetches.

Its channel is fed through `monitor.kafka`. Faust's own consumer can acknowledge a record that was
never processed, cannot be told where to resume, and waits for minutes on a frozen broker.
"""

import logging
from pathlib import Path
from typing import Any

import faust
from faust.app.base import BootStrategy
from mode import CrashingSupervisor

from monitor.service.worker import Worker


class AgentsOnly(BootStrategy):
    enable_kafka = False


def build_app(name: str, worker: Worker, folder: Path) -> Any:
    class Snapshots(faust.Channel):
        """One event for each fetch, since an event costs as much as an assessment."""

        async def __anext__(self) -> Any:
            return await worker.fetch()

    class App(faust.App):
        BootStrategy = AgentsOnly
        logger = logging.getLogger("faust")

    # Faust would take settings from variables such as APP_VERSION, which are other programs' too.
    app: Any = App(name, datadir=folder, web_enabled=False, env={})

    @app.agent(Snapshots(app), supervisor_strategy=CrashingSupervisor)
    async def assess(fetches: Any) -> None:
        async for fetched in fetches:
            await worker.take(fetched)

    return app
