"""Serves the board until the process is told to stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from aiohttp import web

from monitor.board.guard import token_for
from monitor.service.http import listening

Work = Coroutine[Any, Any, None]


async def serve(
    application: Callable[[str | None], web.Application],
    host: str,
    port: int,
    token: str | None,
    work: Callable[[str], Work],
) -> None:
    """Listen while `work` runs. It is given the address to open, which holds no user's secret."""
    required = token_for(host, token)
    async with listening(application(required), host, port) as bound:
        name = "127.0.0.1" if host in ("", "0.0.0.0") else f"[{host}]" if ":" in host else host
        made = f"#token={required}" if required != token else ""  # browsers never send this part
        await work(f"http://{name}:{bound}/{made}")


def run(main: Work) -> None:
    """SIGTERM does what Ctrl-C does: it cancels `main`, which tidies up, and the exit is clean."""
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with suppress(KeyboardInterrupt):
        asyncio.run(main)
