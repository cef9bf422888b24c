"""Who may use the server: the token, and the defences against other sites in the user's browser."""

import hmac
import ipaddress
import re
import secrets
from typing import Any, NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

from monitor.board.replies import refusal
from monitor.errors import InputError
from monitor.reports.page import script_hashes

PAGES = ("/", "/trainee")
FOR_TRAINEES = ("/api/v1/plant", "/api/v1/fleet", "/api/v1/unit", "/api/v1/actions")
OPEN = ("/static/", "/-/")  # the page's own files and the health checks hold no plant data
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'; script-src 'self' "
)
HEADERS = {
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


class Tokens(NamedTuple):
    full: str | None = None
    trainee: str | None = None


def tokens_for(host: str, given: str | None, trainees: bool = False) -> Tokens:
    """Beyond loopback, or beside trainees, there is always a token: the user's, or a random one.

    The trainees' is made from it, so that their link lasts as long as it does.
    """
    if given is None and is_loopback(host) and not trainees:
        return Tokens()
    full = secrets.token_urlsafe(24) if given is None else given
    if not re.fullmatch(r"[\w.~+/=-]{16,512}", full, re.ASCII):
        raise InputError(
            "--token: expected 16 to 512 letters, digits or ._~+/=-, "
            f"got {len(full)} characters that do not fit this"
        )
    derived = hmac.new(full.encode(), b"trainee", "sha256").hexdigest()[:32]
    return Tokens(full, derived if trainees else None)


def is_trainee(request: web.Request) -> bool:
    return _offers(request, request.app[TOKENS].trainee)


def _offers(request: web.Request, token: str | None) -> bool:
    offered = request.headers.get("Authorization", "").encode(errors="replace")
    return token is not None and hmac.compare_digest(offered, f"Bearer {token}".encode())


TOKENS = web.AppKey("tokens", Tokens)


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = _check(request, request.app[TOKENS].full)
    return await handler(request) if response is None else response


async def add_headers(_: web.Request, response: Any) -> None:
    """A debrief that the page opens inherits its policy, so that names the debrief's scripts."""
    response.headers.update(HEADERS | {"Content-Security-Policy": POLICY + script_hashes()})


def _check(request: web.Request, token: str | None) -> web.Response | None:
    # A site that points its own name at 127.0.0.1 counts as the same origin (DNS rebinding).
    # Its name shows in Host. With a token any name will do, since that site lacks the token.
    name = re.sub(r":\d+$", "", request.host).strip("[]")
    if token is None and not is_loopback(name):
        return refusal(403, f"without --token the host must be a loopback name, got {name!r}")
    if request.method in ("GET", "HEAD") and (
        request.path in PAGES or request.path.startswith(OPEN)
    ):
        return None
    if _from_another_site(request):
        return refusal(403, "requests from other sites are refused")
    if is_trainee(request):
        if request.path not in FOR_TRAINEES:
            return refusal(403, "that is withheld from trainees")
    elif token and not _offers(request, token):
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
