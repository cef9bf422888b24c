"""The OPC UA bridge's processor time, fed by a local server over a secure channel."""

import numpy as np
import tomli_w

from benchmarks.rig import Rig, Table, child, cpu_s, open_topics
from producers.files.recordings import Recording
from producers.opcua.simulator import Simulator
from producers.simulation.faults import with_noise
from tools.broker import free_port
from tools.workers import until

SPEED = 200  # times real time
LENGTHS = 60, 600  # snapshots
SPARE = 400  # that are played while the bridge starts


async def measure(rig: Rig) -> Table:
    rows = []
    for count in map(rig.scaled, LENGTHS):
        spent_s = await bridged_s(rig, count)
        rows.append([f"{count:,}", f"{spent_s:.2f}", f"{1e3 * spent_s / count:.1f}"])
    return Table("The bridge", ["Snapshots", "CPU-seconds", "Milliseconds a snapshot"], rows)


async def bridged_s(rig: Rig, count: int) -> float:
    """For that many snapshots, in which every reading changes."""
    plant, connection, folder = rig.bundle.plant, rig.connection(), rig.folder / "bridge"
    values = rig.library.steady.values[:1].repeat(count + SPARE, axis=0)
    values = with_noise(plant, values, np.random.default_rng(0))
    times = plant.period_s * np.arange(len(values))
    simulator = Simulator(plant, Recording("", times, values), SPEED, folder / "server")
    async with open_topics(connection) as topics, simulator.serving() as url:
        (site := folder / "site.toml").write_text(
            tomli_w.dumps({"format": 1, "opcua": simulator.nodes})
        )
        options = ["--server-cert", simulator.certificate, "--identity", folder / "client"]
        options += ["--broker", connection.broker, "--topic-prefix", connection.topic_prefix]

        async def has(least: int) -> bool:
            return await topics.count("snapshots") >= least

        options += ["--site", site, "--port", free_port()]
        with child("corewatch", "bridge", "opcua", url, *options) as bridge:
            await until(lambda: has(1), "the bridge")
            first, began = await topics.count("snapshots"), cpu_s(bridge)
            await until(lambda: has(first + count), "its snapshots")
            return (cpu_s(bridge) - began) * count / (await topics.count("snapshots") - first)
