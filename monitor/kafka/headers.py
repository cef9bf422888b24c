"""Lets aiokafka 0.14 read past a header whose name is not UTF-8.

Brokers accept such a record, and aiokafka then raises on every fetch of it, so that one record
would stop every consumer for good. Its batch is read again here, by the pure Python reader.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy


class _Forgiving(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _Forgiving(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Fetched(MemoryRecords):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._data = data

    def reread(self, offset: int) -> Iterator[Any]:
        """The rest of the batch that was being read, from this offset on."""
        batches: Any = _MemoryRecordsPy(self._data)
        while (batch := _DefaultRecordBatchPy(batches._next_slice)).next_offset <= offset:
            batches.next_batch()
        batch._maybe_uncompress()
        batch._buffer = _Forgiving(batch._buffer)
        return (record for record in batch if record.offset >= offset)


class _Records(fetcher.PartitionRecords):
    next_fetch_offset: int

    def _unpack_records(self) -> Iterator[Any]:
        while self._records.has_next():
            try:
                yield from super()._unpack_records()
            except UnicodeDecodeError:
                for record in self._records.reread(self.next_fetch_offset):
                    self.next_fetch_offset = record.offset + 1
                    yield self._consumer_record(self._tp, record)


def forgive() -> None:
    """For the whole process, since Faust builds its own consumer."""
    vars(fetcher).update(MemoryRecords=_Fetched, PartitionRecords=_Records)
