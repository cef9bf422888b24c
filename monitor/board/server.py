"""Serves the board until the process is told to stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import web

from monitor.board.guard import Tokens, tokens_for
from monitor.service.http import listening

Work = Coroutine[Any, Any, None]


class Address(NamedTuple):
    """Where the board listens, and for whom."""

    host: str
    port: int
    token: str | None
    trainees: bool


async def serve(
    application: Callable[[Tokens], web.Application], address: Address, work: Callable[[str], Work]
) -> None:
    """Listen while `work` runs. It is given the links to print, which hold no user's secret."""
    host, port, token, trainees = address
    tokens = tokens_for(host, token, trainees)
    async with listening(application(tokens), host, port) as bound:
        name = "127.0.0.1" if host in ("", "0.0.0.0") else f"[{host}]" if ":" in host else host
        made = f"#token={tokens.full}" if tokens.full != token else ""  # browsers never send this
        links = f"The board: http://{name}:{bound}/{made}"
        if trainees:
            links += f"\nFor trainees: http://{name}:{bound}/trainee#token={tokens.trainee}"
        await work(links)


def run(main: Work) -> None:
    """SIGTERM does what Ctrl-C does: it cancels `main`, which tidies up, and the exit is clean."""
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with suppress(KeyboardInterrupt):
        asyncio.run(main)
