"""Which broker leads which partition, and the sockets on which requests reach them.

No request waits for a broker that the cluster has given up. The metadata is asked for every two
seconds, of whichever broker answers first, and sockets to those that have left it are closed.
"""

import asyncio
import random
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeVar

from aiokafka.client import CoordinationType
from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.errors import KafkaConnectionError, KafkaError, for_code
from aiokafka.protocol.coordination import FindCoordinatorRequest

from monitor.errors import InputError
from monitor.kafka.metadata import Address, Describe, Metadata, Topic, parse

if TYPE_CHECKING:
    from monitor.kafka.connection import Connection

REFRESH_S = 2
HEAD_START_S = 0.5  # of the broker that is asked for the metadata first
RETRY_S = 0.1
NOT_AUTHORIZED = 29
NOT_ATTEMPTED = 55
PASSING = {51, 74, 75, 78, 89}  # errors that Kafka wants retried, though aiokafka does not

# A broker answers a socket's requests in order, so those that may wait have sockets of their own.
Lane = Literal["metadata", "fetch", "watch", "write", "group", "read", "other"]
T = TypeVar("T")


class Place(NamedTuple):
    """A partition of a topic, which is named without its prefix."""

    topic: str
    partition: int


def is_passing(code: int) -> bool:
    return code in PASSING or for_code(code).retriable


class Cluster:
    def __init__(self, connection: "Connection", topics: Iterable[str]) -> None:
        self.connection = connection
        self.names = {topic: connection.topic(topic) for topic in topics}
        self.trouble: str | None = None  # why no broker answers
        self.metadata = Metadata(set(), None, {})
        self._topics = {name: topic for topic, name in self.names.items()}
        self._seeds = {(host, port) for host, port, _ in collect_hosts(connection.servers)}
        self._links: dict[tuple[Address, Lane], asyncio.Task[AIOKafkaConnection]] = {}
        self._coordinators: dict[tuple[CoordinationType, str], Address] = {}
        self._tasks: set[asyncio.Task] = set()
        self._refreshing: asyncio.Task | None = None

    async def __aenter__(self) -> Self:
        """Raises InputError unless a broker lets us in, and shows us the topics."""
        try:
            await self.refresh()
            if self.trouble:
                raise InputError(self.trouble)
            for topic in self.names:
                if self.topic(topic).error_code == NOT_AUTHORIZED:
                    raise self.refusal("describe", topic)
        except BaseException:
            await self.__aexit__()
            raise
        self.spawn(self._keep_fresh())
        return self

    async def __aexit__(self, *_: object) -> None:
        for key in list(self._links):
            self._hang_up(key)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that ends with the cluster. Its error matters only to those who await it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()

    def topic(self, topic: str) -> Topic:
        return self.metadata.topics.get(self.names[topic]) or Topic(0, None, {})

    def places(self, *topics: str) -> list[Place]:
        return [Place(topic, n) for topic in topics for n in sorted(self.topic(topic).leaders)]

    def by_leader(self, places: Iterable[Place]) -> dict[Address | None, list[Place]]:
        groups: dict[Address | None, list[Place]] = {}
        for place in places:
            leader = self.topic(place.topic).leaders.get(place.partition)
            groups.setdefault(leader, []).append(place)
        return groups

    def by_topic(self, parts: Mapping[Place, tuple]) -> list[tuple[str, list[tuple]]]:
        """As requests list them: each topic with its partitions, and what is asked of each."""
        topics: dict[str, list[tuple]] = {}
        for place, part in parts.items():
            topics.setdefault(self.names[place.topic], []).append((place.partition, *part))
        return list(topics.items())

    def by_place(self, topics: Iterable[tuple[str, list[tuple]]]) -> dict[Place, tuple]:
        """The reverse, for responses. Each answer begins with its error code."""
        return {
            Place(self._topics[name], each[0]): each[1:] for name, parts in topics for each in parts
        }

    def refusal(self, deed: str, topic: str) -> InputError:
        return InputError(
            f"Kafka at {self.connection.broker} does not allow this client to {deed} the topic "
            f"{self.names[topic]}. docs/operations.md lists the rights that each command needs"
        )

    async def ask(self, address: Address | None, request: Any, lane: Lane = "other") -> Any:
        """One try. Every failure to get an answer is a KafkaConnectionError."""
        if address is None:
            raise KafkaConnectionError("no broker is in charge")
        key = address, lane
        link = self._links.get(key)
        if not link or (link.done() and not _is_open(link)):
            link = self._links[key] = self.spawn(self.connection.connect(address))
        try:
            if not link.done():
                await asyncio.wait([link])
            if link.cancelled():
                raise KafkaConnectionError("the broker has left the cluster")
            return await link.result().send(request)
        except (KafkaError, OSError) as error:
            if self._links.get(key) is link:
                self._hang_up(key)
            raise KafkaConnectionError(str(error) or "no answer") from error

    async def ask_anyone(self, request: Any) -> Any:
        """The first answer. The other brokers are asked only if a random one fails or is slow."""
        first = random.choice(list(self.metadata.brokers or self._seeds))
        tasks, causes = {self.spawn(self.ask(first, request, "metadata"))}, set()
        others = (self.metadata.brokers | self._seeds) - {first}
        while tasks:
            done, tasks = await asyncio.wait(
                tasks, timeout=HEAD_START_S if others else None, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                try:
                    return task.result()
                except KafkaConnectionError as error:
                    causes.add(error.args[0].removeprefix("KafkaConnectionError: "))
            tasks |= {self.spawn(self.ask(each, request, "metadata")) for each in others}
            others = set()
        raise KafkaConnectionError("; ".join(sorted(causes)))

    async def ask_coordinator(
        self, kind: CoordinationType, name: str, request: Any, lane: Lane = "other"
    ) -> Any:
        """Ask the broker that is in charge of a group or a transactional id, until it answers."""

        async def attempt() -> Any:
            if not (address := self._coordinators.pop((kind, name), None)):
                found = await self.ask_anyone(FindCoordinatorRequest(name, kind))
                if found.error_code:
                    raise error_of(found.error_code, name)
                address = found.host, found.port
            response = await self.ask(address, request, lane)
            if passing := [code for code in error_codes(response) if is_passing(code)]:
                raise error_of(passing[0], name)
            self._coordinators[kind, name] = address
            return response

        return await self.insist(attempt)

    async def insist(self, attempt: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Try until it works, or fails in a way that will not pass."""
        while True:
            try:
                return await attempt()
            except KafkaError as error:
                if not (error.retriable or getattr(error, "errno", 0) in PASSING):
                    raise
            await self.recover()

    async def recover(self) -> None:
        """What comes between a failure and the next try."""
        await asyncio.sleep(1 if self.trouble else RETRY_S)
        await self.refresh()

    async def refresh(self) -> None:
        if not self._refreshing or self._refreshing.done():
            self._refreshing = self.spawn(self._describe())
        await asyncio.shield(self._refreshing)

    async def _describe(self) -> None:
        try:
            metadata = parse(await self.ask_anyone(Describe(list(self.names.values()))))
            if not metadata.brokers:  # how a broker answers once it has refused a token
                raise KafkaConnectionError("it names no broker")
        except KafkaConnectionError as error:
            self.trouble = self.connection.unreachable(error.args[0])
            return
        departed = self.metadata.brokers - metadata.brokers
        self.metadata, self.trouble = metadata, None
        self._coordinators = {k: at for k, at in self._coordinators.items() if at not in departed}
        for key in [key for key in self._links if key[0] in departed]:
            self._hang_up(key)

    async def _keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_S)
            await self.refresh()

    def _hang_up(self, key: tuple[Address, Lane]) -> None:
        link = self._links.pop(key)
        if not link.cancel() and _is_open(link):
            link.result().close()


def _is_open(link: asyncio.Task[AIOKafkaConnection]) -> bool:
    return not link.cancelled() and not link.exception() and link.result().connected()


def error_codes(response: Any) -> list[int]:
    """A coordinator's, for the whole request or for its partitions."""
    codes = [code for _, parts in getattr(response, "errors", ()) for _, code in parts]
    codes.append(getattr(response, "error_code", 0))
    return [code for code in codes if code not in (0, NOT_ATTEMPTED)]  # that comes with another


def error_of(code: int, subject: object) -> KafkaError:
    """aiokafka's error for a code. Those that it does not know keep their number."""
    error = for_code(code)(subject)
    error.errno = code
    return error
