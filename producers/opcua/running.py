"""The bridge as a program: until it is stopped, beside a local drill, or only to browse."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from asyncua import ua

from monitor.bundle import Bundle
from monitor.errors import InputError
from monitor.kafka.connection import Connection
from monitor.messages import SYNTHETIC
from monitor.service.http import listening
from monitor.service.signals import on_stop
from monitor.site import Site
from producers.opcua import nodes
from producers.opcua.access import Access
from producers.opcua.bridge import Bridge
from producers.opcua.simulator import Simulator
from producers.simulation.injection import performed
from producers.simulation.script import IDEAL

DRAIN_S = 5
DRILL_S = 300, 3600  # its onset and its length

log = logging.getLogger(__name__)


async def run(
    access: Access, site: Site, unit: str, connection: Connection, address: tuple[str, int]
) -> None:
    logging.getLogger("producers").setLevel(logging.INFO)
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # the bridge says each fault once
    bridge, stop = Bridge(site, unit, access, connection), asyncio.Event()
    on_stop(stop.set)
    async with listening(bridge.application(), *address) as port:
        log.info("started", extra={"port": port, "server": access.url})
        jobs = bridge.listen(), bridge.publish(), stop.wait()
        listener, *others = tasks = [asyncio.ensure_future(each) for each in jobs]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        listener.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(bridge.drained(), DRAIN_S)
        for task in others:
            task.cancel()
        await asyncio.wait(tasks, timeout=DRAIN_S)
        for task in done:
            task.result()


async def run_drill(
    bundle: Bundle,
    drill: str,
    speed: float,
    site: Site,
    unit: str,
    connection: Connection,
    address: tuple[str, int],
) -> None:
    [(recording, _)] = performed(bundle, [drill], [], DRILL_S, IDEAL, 0)
    with TemporaryDirectory() as folder:
        simulator = Simulator(site.plant, recording, speed, Path(folder, "server"))
        async with simulator.serving() as url:
            access = Access(url, simulator.certificate, Path(folder, "client"))
            site = replace(site, opcua=simulator.nodes)
            await run(access, site, SYNTHETIC + unit, connection, address)


async def browse(access: Access, under: str | None) -> list[tuple[list[str], str]]:
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    try:
        async with await access.client() as client:
            return [each async for each in nodes.variables(client, under)]
    except (OSError, ua.UaError) as error:
        raise InputError(f"cannot browse {access.url}: {str(error) or 'no answer'}") from error
