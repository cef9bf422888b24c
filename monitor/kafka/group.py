"""Membership of a consumer group, which deals a topic's partitions out among its members."""

import asyncio
from contextlib import suppress
from typing import Any, Protocol

from aiokafka.client import CoordinationType
from aiokafka.coordinator.protocol import ConsumerProtocol
from aiokafka.errors import (
    IllegalGenerationError,
    KafkaError,
    MemberIdRequired,
    RebalanceInProgressError,
    UnknownMemberIdError,
)
from aiokafka.protocol import group as requests

from monitor.errors import InputError
from monitor.kafka.cluster import Cluster, error_of

STRATEGY = "roundrobin"
REBALANCE_TIMEOUT_MS = 60_000
REJOIN = (IllegalGenerationError, MemberIdRequired, RebalanceInProgressError, UnknownMemberIdError)


class Listener(Protocol):
    async def pause(self) -> None:
        """The partitions are about to be dealt out again."""

    async def assign(self, numbers: set[int], unbroken: bool) -> None:
        """Unless `unbroken`, others may have had this member's partitions in the meantime."""


class Member:
    """It keeps its partitions while the group's coordinator is away, so the work goes on."""

    def __init__(self, cluster: Cluster, topic: str, group: str, session_s: float) -> None:
        self._cluster, self._topic, self._group, self._session_s = cluster, topic, group, session_s
        self._id, self._generation = "", 0
        self._dealt: int | None = None  # how many partitions it dealt out, if it is the leader
        self._doubts: list[asyncio.Future[None]] = []

    async def run(self, listener: Listener) -> None:
        """Raises InputError if the group will not have it."""
        try:
            while True:
                former = self._generation
                numbers = await self._join()
                await listener.assign(numbers, self._generation - former in (0, 1))
                with suppress(*REJOIN):
                    await self._beat()
                pausing = asyncio.create_task(listener.pause())
                while not (await asyncio.wait([pausing], timeout=self._session_s / 4))[0]:
                    with suppress(*REJOIN):
                        await self._heartbeat()
        except KafkaError as error:
            raise InputError(
                f"cannot join the group {self._group} with a session of {self._session_s:g} s: "
                f"{error}. docs/operations.md lists the rights that each command needs"
            ) from error

    async def confirm(self) -> None:
        """Wait for the coordinator to say, from now on, that the last assignment stands."""
        self._doubts.append(doubt := asyncio.get_running_loop().create_future())
        await doubt

    async def leave(self) -> None:
        with suppress(KafkaError):
            await self._ask(requests.LeaveGroupRequest(self._group, self._id))

    async def _join(self) -> set[int]:
        name, kind = self._cluster.names[self._topic], ConsumerProtocol.PROTOCOL_TYPE
        subscription = ConsumerProtocol.METADATA(0, [name], b"")
        wish = [(STRATEGY, subscription.encode())]
        timeouts = round(1000 * self._session_s), REBALANCE_TIMEOUT_MS
        while True:
            with suppress(*REJOIN):
                request = requests.JoinGroupRequest(
                    self._group, *timeouts, self._id, None, kind, wish
                )
                joined = await self._ask(request)
                shares = self._deal(sorted(member for member, *_ in joined.members))
                us = self._group, joined.generation_id, self._id
                synced = await self._ask(requests.SyncGroupRequest(*us, None, shares))
                self._generation = joined.generation_id
                share = ConsumerProtocol.ASSIGNMENT.decode(synced.member_assignment)
                return {each.partition for each in share.partitions()}

    def _deal(self, members: list[str]) -> list[tuple[str, bytes]]:
        """Only the leader is told the members."""
        name, count = self._cluster.names[self._topic], len(self._cluster.places(self._topic))
        self._dealt = count if members else None
        hands = [[(name, list(range(at, count, len(members))))] for at in range(len(members))]
        shares = [ConsumerProtocol.ASSIGNMENT(0, hand, b"") for hand in hands]
        return [(member, share.encode()) for member, share in zip(members, shares, strict=True)]

    async def _beat(self) -> None:
        while self._dealt in (None, len(self._cluster.places(self._topic))):
            doubts = len(self._doubts)
            await self._heartbeat()
            for doubt in self._doubts[:doubts]:
                if not doubt.done():
                    doubt.set_result(None)
            del self._doubts[:doubts]
            await asyncio.sleep(min(1, self._session_s / 4))

    async def _heartbeat(self) -> None:
        await self._ask(requests.HeartbeatRequest(self._group, self._generation, self._id))

    async def _ask(self, request: Any) -> Any:
        kind = CoordinationType.GROUP
        response = await self._cluster.ask_coordinator(kind, self._group, request, "group")
        self._id = getattr(response, "member_id", "") or self._id
        if response.error_code == UnknownMemberIdError.errno:
            self._id = ""
        if response.error_code:
            raise error_of(response.error_code, self._group)
        return response
