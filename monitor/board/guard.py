"""Who may use the server: the token, and the defences against other sites in the user's browser."""

import hmac
import ipaddress
import re
import secrets
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from monitor.errors import InputError

OPEN = ("/static/", "/-/")  # the page's own files and the health checks hold no plant data
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_for(host: str, given: str | None) -> str | None:
    """Beyond loopback there is always a token: the user's, or else a random one."""
    if given is None:
        return None if is_loopback(host) else secrets.token_urlsafe(24)
    if not re.fullmatch(r"[\w.~+/=-]{16,512}", given, re.ASCII):
        raise InputError(
            "--token: expected 16 to 512 letters, digits or ._~+/=-, "
            f"got {len(given)} characters that do not fit this"
        )
    return given


def refusal(status: int, reason: str, **headers: str) -> web.Response:
    return web.json_response({"error": reason}, status=status, headers=headers)


def guard(token: str | None) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        response = _check(request, token)
        return await handler(request) if response is None else response

    return middleware


async def add_headers(_: web.Request, response: Any) -> None:
    response.headers.update(HEADERS)


def _check(request: web.Request, token: str | None) -> web.Response | None:
    # A site that points its own name at 127.0.0.1 counts as the same origin (DNS rebinding).
    # Its name shows in Host. With a token any name will do, since that site lacks the token.
    name = re.sub(r":\d+$", "", request.host).strip("[]")
    if token is None and not is_loopback(name):
        return refusal(403, f"without --token the host must be a loopback name, got {name!r}")
    if request.method in ("GET", "HEAD") and (request.path == "/" or request.path.startswith(OPEN)):
        return None
    if _from_another_site(request):
        return refusal(403, "requests from other sites are refused")
    offered = request.headers.get("Authorization", "").encode(errors="replace")
    if token and not hmac.compare_digest(offered, f"Bearer {token}".encode()):
        challenge = {"WWW-Authenticate": "Bearer"}
        return refusal(401, "expected the header 'Authorization: Bearer TOKEN'", **challenge)
    # A form cannot send this type, and another site's script must ask first and gets no answer.
    if request.method == "POST" and request.content_type != "application/json":
        return refusal(415, f"expected application/json, got {request.content_type}")
    return None


def _from_another_site(request: web.Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host
