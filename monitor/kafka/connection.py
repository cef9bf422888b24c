"""How every client reaches the broker."""

import asyncio
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError

from monitor.errors import InputError
from monitor.kafka import headers, topics
from monitor.service.settings import Settings

headers.forgive()

CONNECT_TIMEOUT_MS = 10_000
SETUP_TIMEOUT_S = 60
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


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
        if self.sasl_mechanism not in MECHANISMS:
            raise InputError(
                f"--sasl-mechanism: expected {' or '.join(MECHANISMS)}, got {self.sasl_mechanism!r}"
            )
        if bool(self.sasl_username) != bool(self.sasl_password):
            raise InputError("SASL needs both --sasl-username and COREWATCH_SASL_PASSWORD")
        if self.tls_key and not self.tls_cert:
            raise InputError("--tls-key needs --tls-cert")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.broker.split(",")]

    def topic(self, name: str) -> str:
        """The full name of one of `topics.TOPICS`."""
        return f"{self.topic_prefix}.{name}"

    @cached_property
    def ssl_context(self) -> ssl.SSLContext | None:
        implied = self.tls_ca or self.tls_cert or self.sasl_password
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

    @property
    def security(self) -> dict[str, Any]:
        protocol = "SSL" if self.ssl_context else "PLAINTEXT"
        return {
            "security_protocol": f"SASL_{protocol}" if self.sasl_username else protocol,
            "ssl_context": self.ssl_context,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password,
        }

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that any aiokafka client needs."""
        return {"bootstrap_servers": self.servers, "client_id": "corewatch", **self.security}

    def producer(self, **settings: Any) -> AIOKafkaProducer:
        """A producer whose retries neither repeat nor reorder. Start it with `async with`."""
        defaults = {"enable_idempotence": True, "max_batch_size": 512 << 10}
        return AIOKafkaProducer(**self.arguments | defaults | settings)

    def consumer(self, *names: str, committed: bool = True, **settings: Any) -> AIOKafkaConsumer:
        """A consumer that starts at the beginning, and sees no alert that was rolled back."""
        isolation = "read_committed" if committed else "read_uncommitted"
        defaults = {"isolation_level": isolation, "auto_offset_reset": "earliest"}
        return AIOKafkaConsumer(*map(self.topic, names), **self.arguments | defaults | settings)

    async def check(self) -> None:
        """Raise InputError unless a broker lets us in. The clients' own error omits the cause."""
        causes = []
        for host, port, _ in collect_hosts(self.servers, randomize=False):
            try:
                link = await create_conn(
                    host, port, request_timeout_ms=CONNECT_TIMEOUT_MS, **self.security
                )
            except (OSError, KafkaError) as error:
                causes.append(str(error) or "no answer")
            else:
                link.close()
                return
        hint = " A broker hangs up if it wants a client certificate that it trusts (--tls-cert)."
        raise InputError(
            f"cannot reach Kafka at {self.broker} over {self.security['security_protocol']}: "
            f"{'; '.join(causes)}. Check that it runs there, and the TLS and SASL settings."
            + (hint if self.ssl_context else "")
        )

    async def create_topics(self, partitions: int = Settings.partitions) -> int:
        """Give every topic as many partitions as the snapshots have, and return that number."""
        await self.check()
        async with self.admin() as admin, asyncio.timeout(SETUP_TIMEOUT_S):
            return await topics.provide(admin, self.topic, partitions)

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(**self.arguments)
        try:
            await admin.start()
            yield admin
        except (KafkaError, TimeoutError) as error:
            cause = str(error) or "no answer"
            raise InputError(f"cannot set up the topics at {self.broker}: {cause}") from error
        finally:
            await admin.close()

    async def extent(self, topic: str, partition: int) -> tuple[int, int]:
        """A partition's first offset and its end, which lies past any open transaction."""
        place = TopicPartition(self.topic(topic), partition)
        async with self.consumer(committed=False) as consumer:
            starts = await consumer.beginning_offsets([place])
            return starts[place], (await consumer.end_offsets([place]))[place]

    async def read(
        self, topic: str, partition: int, start: int = 0, end: int | None = None, **settings: Any
    ) -> AsyncGenerator[list[ConsumerRecord], None]:
        """One partition's records from offset `start` to before `end`, or else the present end."""
        place = TopicPartition(self.topic(topic), partition)
        if end is None:
            _, end = await self.extent(topic, partition)
        if start >= end:
            return
        async with self.consumer(fetch_max_wait_ms=50, **settings) as consumer:
            consumer.assign([place])
            consumer.seek(place, start)
            while await consumer.position(place) < end:
                fetched = await consumer.getmany(timeout_ms=50, max_records=1000)
                if records := [each for each in fetched.get(place, ()) if each.offset < end]:
                    yield records
