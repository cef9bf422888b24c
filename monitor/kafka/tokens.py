"""Where the token for a SASL OAUTHBEARER login comes from. Each new socket asks for one."""

import ssl
import time
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote_plus

import msgspec
from aiokafka.abc import AbstractTokenProvider

TIMEOUT_S = 10


class Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


@dataclass
class Tokens(AbstractTokenProvider):
    """A file that another program keeps fresh, or OAuth 2.0's client credentials grant."""

    file: Path | None
    url: str | None
    client: tuple[str, str] = field(repr=False)  # its id and its secret
    scope: str | None
    pairs: dict[str, str]
    authority: Path | None  # trusted at the URL, besides the system's
    _latest: tuple[str, float] = field(default=("", 0), repr=False)  # and when to replace it

    def extensions(self) -> dict[str, str]:
        return self.pairs

    async def token(self) -> str:
        """Raises OSError, as any other failure to connect does."""
        if self.file:
            return self.file.read_text(errors="replace").strip()
        if time.time() >= self._latest[1]:
            grant = await self._request()
            self._latest = grant.access_token, time.time() + grant.expires_in / 2
        return self._latest[0]

    async def _request(self) -> Grant:
        import aiohttp  # here, since it takes a command that has no use for it 0.1 s

        form = {"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {})
        login = b64encode(":".join(map(quote_plus, self.client)).encode()).decode()
        context = ssl.create_default_context()
        if self.authority:
            context.load_verify_locations(self.authority)
        try:
            async with aiohttp.request(
                "POST",
                str(self.url),
                data=form,
                ssl=context,
                headers={"Authorization": f"Basic {login}"},
                allow_redirects=False,
                raise_for_status=True,
                timeout=aiohttp.ClientTimeout(TIMEOUT_S),
            ) as response:
                return msgspec.json.decode(await response.read(), type=Grant, strict=False)
        except (aiohttp.ClientError, msgspec.DecodeError, TimeoutError) as error:
            raise OSError(f"no token from {self.url}: {str(error) or 'no answer'}") from error
