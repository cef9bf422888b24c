"""What every server has: a port to listen on, and the health routes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from monitor.errors import InputError


@asynccontextmanager
async def listening(application: web.Application, host: str, port: int) -> AsyncIterator[int]:
    """Gives the port, which the system chooses if it was 0."""
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            cause = f"cannot listen on {host}:{port}: {error}. Try --host or --port"
            raise InputError(cause) from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def health_routes(obstacle: Callable[[], str | None]) -> list[web.RouteDef]:
    async def healthy(_: web.Request) -> web.Response:
        return web.Response(text="healthy\n")

    async def ready(_: web.Request) -> web.Response:
        reason = obstacle()
        return web.Response(text=f"{reason or 'ready'}\n", status=503 if reason else 200)

    return [web.get("/-/healthy", healthy), web.get("/-/ready", ready)]
