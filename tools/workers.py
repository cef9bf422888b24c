"""`corewatch serve` as a child process, seen as an operator sees it."""

import asyncio
import inspect
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import aiohttp

from monitor.kafka.connection import Connection

PATIENCE_S = 180


async def until(condition: Callable[[], Any], what: str, patience_s: float = PATIENCE_S) -> Any:
    """Poll a function, which may be async, until it returns something true."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience_s):
            while True:
                result = condition()
                if result := await result if inspect.isawaitable(result) else result:
                    return result
                await asyncio.sleep(0.2)
    raise TimeoutError(f"waited {patience_s:g} s for {what}")


async def balanced(workers: Sequence["Worker"], partitions: int) -> None:
    async def even() -> bool:
        shares = [await each.share() for each in workers]
        return sum(shares) == partitions and max(shares) - min(shares) <= 1

    await until(even, "even shares of the partitions")


class Worker:
    """Keyword arguments become options: silence_s=2 is --silence-s 2.

    `checkout` is the folder of another version of Corewatch, to run in place of this one.
    """

    def __init__(
        self, connection: Connection, checkout: Path | None = None, **options: object
    ) -> None:
        options = {"broker": connection.broker, "topic_prefix": connection.topic_prefix} | options
        variables = {f"COREWATCH_{name.upper()}": str(value) for name, value in options.items()}
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "corewatch", "serve", "--port", "0"],
                cwd=checkout,
                env=os.environ | variables,
                stdout=log,
                stderr=log,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        if failure:
            print(f"Log of worker {self.process.pid}:\n{self.output[-5000:]}", file=sys.stderr)
        self._folder.cleanup()

    @property
    def output(self) -> str:
        return self._log.read_text()

    def logged(self, message: str) -> list[dict[str, Any]]:
        lines = [line for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [entry for entry in map(json.loads, lines) if entry["message"] == message]

    async def get(self, path: str) -> tuple[int, str]:
        def started() -> list[dict[str, Any]]:
            if self.process.poll() is not None:
                raise ChildProcessError(f"the worker exited with {self.process.returncode}")
            return self.logged("started")

        [start] = await until(started, "the worker to start")
        async with aiohttp.request("GET", f"http://127.0.0.1:{start['port']}{path}") as response:
            return response.status, await response.text()

    async def is_ready(self) -> bool:
        return (await self.get("/-/ready"))[0] == 200

    async def ready(self) -> None:
        await until(self.is_ready, "the worker to be ready")

    async def series(self, name: str) -> dict[str, float]:
        """A metric's values, by the text of their labels."""
        _, text = await self.get("/metrics")
        lines = [line for line in text.split("\n") if line.startswith((name + " ", name + "{"))]
        pairs = (line.removeprefix(name).rsplit(" ", 1) for line in lines)
        return {labels: float(value) for labels, value in pairs}

    async def total(self, name: str) -> float:
        return sum((await self.series(name)).values())

    async def share(self) -> int:
        """How many partitions it is working on."""
        return len(await self.series("corewatch_lag_records")) if await self.is_ready() else 0

    async def exit_status(self) -> int:
        await until(lambda: self.process.poll() is not None, "the worker to exit")
        return self.process.returncode

    async def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return await self.exit_status()
