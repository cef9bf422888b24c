"""What a worker stores on Kafka besides the engine's results: checkpoints, claims, rejections."""

from typing import Self, TypeVar

import msgspec
from msgspec import Struct

from monitor.errors import InputError
from monitor.kafka.batches import Record
from monitor.kafka.decoding import Reason, Unusable
from monitor.service.silence import Pulse

FORMAT = 1
PROGRESS_KEY = b"progress"
UNIT_KEY = b"unit/"
EXCERPT_BYTES = 1024


class Stored(Struct, kw_only=True, gc=False):
    format: int = FORMAT


class Progress(Stored, gc=False):
    """How far a partition has come, in offsets of the snapshot topic."""

    resume: int = 0  # the checkpoints cover every record before this one
    settled: int = 0  # every result from before this one is published
    topic: str | None = None  # the id that Kafka gave the snapshot topic


class Claim(Stored, gc=False):
    """A partition's word that it holds a unit. The one with the highest rank stands."""

    since: int  # Kafka's timestamp of the record that brought the unit there
    partition: int
    origin: int  # `since` on the first partition whose state it goes on from

    @property
    def rank(self) -> tuple[int, int]:
        return self.since, self.partition


class Checkpoint(Pulse, kw_only=True, gc=False):
    """One unit. The ledger keeps these in memory too, without the engine's state."""

    offset: int  # of the last record applied
    claim: Claim | None = None  # none once the partition has given the unit up
    new: bool = False  # that record was its first
    state: bytes | None = None
    format: int = FORMAT


Kind = TypeVar("Kind", Progress, Claim, Checkpoint)


def unpack(data: bytes, kind: type[Kind]) -> Kind:
    """Damage raises DecodeError. A newer format must not be overwritten, so it stops the work."""
    if (version := msgspec.msgpack.decode(data, type=Stored).format) > FORMAT:
        raise InputError(f"expected checkpoint format {FORMAT}, got {version}: upgrade Corewatch")
    return msgspec.msgpack.decode(data, type=kind)


class Rejection(Stored, gc=False):
    reason: Reason
    message: str
    partition: int
    offset: int
    key: str | None = None
    excerpt: str | None = None

    @classmethod
    def of(cls, partition: int, record: Record, fault: Unusable) -> Self:
        key, excerpt = (
            None if data is None else data[:EXCERPT_BYTES].decode(errors="replace")
            for data in (record.key, record.value)
        )
        return cls(fault.reason, str(fault), partition, record.offset, key, excerpt)
