"""How a command learns that it should stop."""

import asyncio
import signal
from collections.abc import Callable


def on_stop(callback: Callable[[], object]) -> None:
    """Call it in the running loop at SIGINT or SIGTERM. Windows has no `add_signal_handler`."""
    loop = asyncio.get_running_loop()

    def handle(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(callback)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
