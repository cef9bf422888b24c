"""A local server that plays a recording, for trying the bridge."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC
from pathlib import Path

from asyncua import Server, ua

from monitor.plant import Plant
from producers.files.recordings import Recording
from producers.opcua.access import identity_in

NAMESPACE = "urn:corewatch:simulator"


class Simulator:
    def __init__(self, plant: Plant, recording: Recording, speed: float, folder: Path) -> None:
        self._plant, self._recording, self._speed, self._folder = plant, recording, speed, folder
        self.nodes = {tag: f"nsu={NAMESPACE};s={tag}" for tag in plant.tags}
        self.certificate = folder / "certificate.der"
        self.origin = time.time() // plant.period_s * plant.period_s  # of its source timestamps
        self._began: float | None = None

    @asynccontextmanager
    async def serving(self, port: int = 0) -> AsyncIterator[str]:
        """Gives its address. The plant goes on while it is not being served."""
        server = Server()
        await server.init()
        await server.set_application_uri(NAMESPACE + ":server")
        key, certificate = await identity_in(self._folder, NAMESPACE + ":server")
        await server.load_certificate(certificate)
        await server.load_private_key(key)
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
        space, ids = await server.register_namespace(NAMESPACE), []
        for each in self._plant.instruments:
            ids.append(ua.NodeId(each.tag, space))
            name = ua.QualifiedName(each.tag, space)
            node = await server.nodes.objects.add_variable_with_id(ids[-1], name, _double(math.nan))
            unit = ua.EUInformation(DisplayName=ua.LocalizedText(each.unit))
            await node.add_property(0, "EngineeringUnits", unit)
        async with server:
            playing = asyncio.create_task(self._play(server, ids))
            try:
                assert server.bserver
                yield f"opc.tcp://127.0.0.1:{server.bserver.port}"
            finally:
                playing.cancel()

    async def _play(self, server: Server, ids: list[ua.NodeId]) -> None:
        began = self._began = self._began or time.monotonic()
        times, rows = self._recording.times, self._recording.values
        first = times.searchsorted((time.monotonic() - began) * self._speed - self._plant.period_s)
        for seconds, row in zip(times[first:].tolist(), rows[first:].tolist(), strict=True):
            await asyncio.sleep(began + seconds / self._speed - time.monotonic())
            stamp = ua.DateTime.fromtimestamp(self.origin + seconds, UTC)
            for node, value in zip(ids, row, strict=True):
                reading = ua.DataValue(_double(value), SourceTimestamp=stamp)
                await server.write_attribute_value(node, reading)
        await server.stop()  # or its last values would pass for a plant that stands still


def _double(value: float) -> ua.Variant:
    return ua.Variant(value, ua.VariantType.Double)
