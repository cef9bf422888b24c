"""The records in the bytes that a fetch returns."""

import struct
from collections.abc import Iterator
from typing import Any, Protocol

from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy

LENGTH = struct.Struct(">8xi")  # a batch opens with its first offset, and the length of the rest


class Record(Protocol):
    offset: int
    timestamp: int  # in milliseconds
    key: bytes | None
    value: bytes | None


def committed(
    data: bytes, start: int, aborted: list[tuple[int, int]] | None
) -> tuple[list[Record], int]:
    """The committed records from offset `start` on, and the offset to fetch next.

    `aborted` has the producer and the first offset of each transaction that was rolled back.
    """
    records: list[Record] = []
    coming, aborting, position = sorted(aborted or (), key=lambda each: -each[1]), set(), start
    for piece in _pieces(data):
        batch: Any = DefaultRecordBatch(piece)
        if not batch.validate_crc():
            raise CorruptRecordException(f"the batch at offset {batch.base_offset} is damaged")
        while coming and coming[-1][1] <= batch.base_offset:
            aborting.add(coming.pop()[0])
        position = max(position, batch.next_offset)
        if batch.is_control_batch:
            if any(ControlRecord.parse(each.key) == ABORT_MARKER for each in batch):
                aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            try:
                records += list(batch)
            except UnicodeDecodeError:
                records += _despite_headers(piece)
    if records and records[0].offset < start:
        records = [each for each in records if each.offset >= start]
    return records, position


def _pieces(data: bytes) -> Iterator[bytes]:
    """The last batch may be cut short, and comes again with the next fetch."""
    start = 0
    while start + LENGTH.size <= len(data):
        stop = start + LENGTH.size + LENGTH.unpack_from(data, start)[0]
        if stop > len(data):
            return
        yield data[start:stop]
        start = stop


class _Lenient(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _Lenient(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


def _despite_headers(piece: bytes) -> list[Record]:
    """Brokers accept a header whose name is not UTF-8, and aiokafka's fast reader does not."""
    batch: Any = _DefaultRecordBatchPy(piece)
    batch._maybe_uncompress()
    batch._buffer = _Lenient(batch._buffer)
    return list(batch)
