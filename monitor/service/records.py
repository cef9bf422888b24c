"""What a worker stores on Kafka besides the engine's results: checkpoints and rejections."""

from typing import Self, TypeVar

import msgspec
from aiokafka import ConsumerRecord
from msgspec import Struct

from monitor.errors import InputError
from monitor.kafka.decoding import Reason, Unusable
from monitor.messages import Alert

FORMAT = 1
PROGRESS_KEY = b"progress"
UNIT_KEY = b"unit/"
EXCERPT_BYTES = 1024

Keyed = tuple[bytes | None, bytes | None]


class Stored(Struct, kw_only=True, gc=False):
    format: int = FORMAT


class Progress(Stored, gc=False):
    """How far a partition has come, in offsets of the snapshot topic."""

    resume: int = 0  # the checkpoints cover every record before this one
    settled: int = 0  # every alert and rejection from before this one is published


class Checkpoint(Stored, gc=False):
    """One unit. The ledger keeps these in memory too, without the engine's state."""

    offset: int  # of the last record applied
    heard_at: float  # when it was last assessed, on the wall clock
    run: str | None = None
    time: float = 0.0  # of that assessment, on the plant's clock
    feed_alert: Alert | None = None
    silent_since: float = 0.0
    state: bytes | None = None  # none once the unit has ended


Kind = TypeVar("Kind", bound=Stored)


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
    key: str | None
    excerpt: str | None

    @classmethod
    def of(cls, record: ConsumerRecord, fault: Unusable) -> Self:
        key, excerpt = (
            None if data is None else data[:EXCERPT_BYTES].decode(errors="replace")
            for data in (record.key, record.value)
        )
        return cls(fault.reason, str(fault), record.partition, record.offset, key, excerpt)
