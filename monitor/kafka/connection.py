"""How every client reaches the broker."""

import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from aiokafka.conn import AIOKafkaConnection, create_conn

from monitor.errors import InputError
from monitor.kafka import headers, topics
from monitor.kafka.cluster import Cluster
from monitor.kafka.metadata import Address
from monitor.kafka.tokens import Tokens

headers.forgive()

REQUEST_TIMEOUT_MS = 10_000
OAUTH = "OAUTHBEARER"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", OAUTH)


@dataclass(frozen=True)
class Connection:
    broker: str  # host:port, or several with commas between
    topic_prefix: str = "corewatch"
    tls: bool | None = None  # by default, on when there is a certificate or a password
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    sasl_mechanism: str = "PLAIN"
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    sasl_token_file: Path | None = None
    sasl_token_url: str | None = None  # the username and the password are then the client's
    sasl_scope: str | None = None
    sasl_extensions: str | None = None  # name=value, with commas between

    def __post_init__(self) -> None:
        if "@" in self.broker:
            raise InputError("--broker: expected host:port, got credentials; use --sasl-username")
        for server in self.servers:
            match = re.fullmatch(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[\da-fA-F:]+]):(\d+)", server)
            if not match or not 0 < int(match[1]) < 65536:
                raise InputError(f"--broker: expected host:port, got {server!r}")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.topic_prefix):
            raise InputError(
                "--topic-prefix: expected 1 to 200 letters, digits, dots, dashes or underscores, "
                f"got {self.topic_prefix!r}"
            )
        if self.tls_key and not self.tls_cert:
            raise InputError("--tls-key needs --tls-cert")
        self._check_login()

    def _check_login(self) -> None:
        if self.sasl_mechanism not in MECHANISMS:
            raise InputError(
                f"--sasl-mechanism: expected {' or '.join(MECHANISMS)}, got {self.sasl_mechanism!r}"
            )
        if bool(self.sasl_username) != bool(self.sasl_password):
            raise InputError("SASL needs both --sasl-username and COREWATCH_SASL_PASSWORD")
        if bool(self.sasl_token_file) + bool(self.sasl_token_url) != (self.sasl_mechanism == OAUTH):
            raise InputError(
                f"--sasl-mechanism {OAUTH} goes with one of --sasl-token-file and --sasl-token-url"
            )
        if url := self.sasl_token_url:
            if not self.sasl_username:
                raise InputError("--sasl-token-url needs the client's id as --sasl-username")
            schemes = ("https://", "http://") if self.tls is False else "https://"
            if "@" in url or not url.startswith(schemes):
                raise InputError("--sasl-token-url: expected https://, and no credentials")
        extension = r"[A-Za-z]+=[!-+\--~]+"
        if not re.fullmatch(f"({extension}(,{extension})*)?", self.sasl_extensions or ""):
            raise InputError(
                f"--sasl-extensions: expected name=value,name=value, got {self.sasl_extensions!r}"
            )

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.broker.split(",")]

    def topic(self, name: str) -> str:
        """The full name of one of `topics.TOPICS`."""
        return f"{self.topic_prefix}.{name}"

    @cached_property
    def ssl_context(self) -> ssl.SSLContext | None:
        implied = self.tls_ca or self.tls_cert or self.sasl_password or self.sasl_token_file
        if not (implied if self.tls is None else self.tls):
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            files = ", ".join(map(str, filter(None, (self.tls_ca, self.tls_cert, self.tls_key))))
            raise InputError(f"{files}: expected unencrypted PEM, got {error}") from error
        return context

    @cached_property
    def _tokens(self) -> Tokens | None:
        if self.sasl_mechanism != OAUTH:
            return None
        client = self.sasl_username or "", self.sasl_password or ""
        pairs = dict(re.findall(r"(\w+)=([^,]+)", self.sasl_extensions or ""))
        source = self.sasl_token_file, self.sasl_token_url
        return Tokens(*source, client, self.sasl_scope, pairs, self.tls_ca)

    @property
    def security(self) -> dict[str, Any]:
        protocol = "SSL" if self.ssl_context else "PLAINTEXT"
        sasl = self.sasl_username or self._tokens
        return {
            "security_protocol": f"SASL_{protocol}" if sasl else protocol,
            "ssl_context": self.ssl_context,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password,
            "sasl_oauth_token_provider": self._tokens,
        }

    async def connect(self, address: Address) -> AIOKafkaConnection:
        return await create_conn(
            *address, client_id="corewatch", request_timeout_ms=REQUEST_TIMEOUT_MS, **self.security
        )

    def unreachable(self, cause: str) -> str:
        text = f"cannot reach Kafka at {self.broker} over {self.security['security_protocol']}: "
        text += f"{cause}. Check that it runs there, and the TLS and SASL settings."
        if self._tokens:
            return f"{text} Has the token expired, or is it for another audience?"
        if self.ssl_context:
            text += (
                " A broker hangs up if it wants a client certificate that it trusts (--tls-cert)."
            )
        return text

    def cluster(self, *names: str) -> Cluster:
        """The way to these topics, which needs rights to no other. Open it with `async with`."""
        return Cluster(self, names)

    async def create_topics(self, partitions: int = topics.PARTITIONS) -> int:
        """Give every topic as many partitions as the snapshots have, and return that number."""
        async with self.cluster(*topics.TOPICS) as cluster:
            return await topics.provide(cluster, partitions, level=True)
