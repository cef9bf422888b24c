"""Serves the board until the process is told to stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from aiohttp import web

from monitor.board.guard import token_for
from monitor.errors import InputError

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
    runner = web.AppRunner(application(required), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, host, port)
        name = "127.0.0.1" if host in ("", "0.0.0.0") else f"[{host}]" if ":" in host else host
        made = f"#token={required}" if required != token else ""  # browsers never send this part
        await work(f"http://{name}:{runner.addresses[0][1]}/{made}")
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error}. Try --host or --port"
        ) from error


def run(main: Work) -> None:
    """SIGTERM does what Ctrl-C does: it cancels `main`, which tidies up, and the exit is clean."""
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with suppress(KeyboardInterrupt):
        asyncio.run(main)
