"""A record's bytes to a snapshot, or to the reason why they are none."""

import json
import math
import re
import reprlib
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import msgspec

from monitor.messages import Snapshot
from monitor.plant import Plant

MAX_BYTES = 256 << 10
MAX_DEPTH = 8
MAX_TAGS = 5000
MAX_NAME = 256
NAME = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{0,{MAX_NAME}}}")


class Reason(StrEnum):
    TOMBSTONE = "tombstone"
    TOO_LARGE = "too-large"
    NOT_JSON = "not-json"
    TOO_DEEP = "too-deep"
    NOT_A_SNAPSHOT = "not-a-snapshot"
    BAD_NAME = "bad-name"
    WRONG_KEY = "wrong-key"
    TOO_MANY_TAGS = "too-many-tags"
    NO_KNOWN_TAG = "no-known-tag"
    TOO_MANY_UNITS = "too-many-units"
    NOT_SECONDS = "not-seconds"
    FAILED = "failed"
    EXPIRED = "expired"


class Unusable(Exception):
    def __init__(self, reason: Reason, expected: str, got: object) -> None:
        super().__init__(f"expected {expected}, got {got}")
        self.reason = reason


class Decoder:
    def __init__(self, plant: Plant, on_lost: Callable[[int], None] = lambda count: None) -> None:
        """`on_lost` is told how many of a snapshot's readings were neither a number nor null."""
        self._tags, self._known, self._on_lost = plant.tags, frozenset(plant.tags), on_lost
        self._strict = msgspec.json.Decoder(Snapshot)

    def __call__(self, key: bytes | None, value: bytes | None) -> Snapshot:
        if value is None:
            raise Unusable(Reason.TOMBSTONE, "a snapshot", "a record with no value")
        if len(value) > MAX_BYTES:
            raise Unusable(Reason.TOO_LARGE, f"at most {MAX_BYTES} bytes", len(value))
        snapshot = self._parse(value)
        _check_identity(snapshot, key)
        if not snapshot.values.keys() <= self._known:
            snapshot.values = self._without_strangers(snapshot.values)
        return snapshot

    def _parse(self, value: bytes) -> Snapshot:
        if value.count(b"{") + value.count(b"[") <= MAX_DEPTH:
            try:
                return self._strict.decode(value)
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass
        return self._salvage(_load(value))

    def _salvage(self, fields: Any) -> Snapshot:
        """The slow way, on which a bad value costs only its own reading."""
        values = fields.get("values") if isinstance(fields, dict) else None
        if isinstance(values, dict):
            fields["values"] = {}
        try:
            snapshot = msgspec.convert(fields, Snapshot)
        except (msgspec.ValidationError, UnicodeEncodeError) as error:
            expected = "an object with unit, time and values"
            raise Unusable(Reason.NOT_A_SNAPSHOT, expected, f"this fault: {error}") from error
        assert isinstance(values, dict)
        bad = {tag for tag, each in values.items() if each is not None and not _is_number(each)}
        self._on_lost(len(bad & self._known))
        snapshot.values = values | dict.fromkeys(bad)
        return snapshot

    def _without_strangers(self, values: dict[str, float | None]) -> dict[str, float | None]:
        if len(values) > MAX_TAGS:
            raise Unusable(Reason.TOO_MANY_TAGS, f"at most {MAX_TAGS} tags", len(values))
        if known := {tag: values[tag] for tag in self._tags if tag in values}:
            return known
        expected = f"some of the plant's tags {reprlib.repr(list(self._tags))}"
        raise Unusable(Reason.NO_KNOWN_TAG, expected, reprlib.repr(list(values)))


def _is_number(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _load(value: bytes) -> Any:
    """Unlike msgspec, json takes the NaN and Infinity that Python and others write."""
    too_deep = Unusable(Reason.TOO_DEEP, f"at most {MAX_DEPTH} levels of nesting", "more")
    try:
        fields = json.loads(value, parse_int=float)
    except ValueError as error:
        raise Unusable(Reason.NOT_JSON, "JSON in UTF-8", f"this fault: {error}") from error
    except RecursionError:
        raise too_deep from None
    if _is_deeper(fields, MAX_DEPTH):
        raise too_deep
    return fields


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in inner)


def _check_identity(snapshot: Snapshot, key: bytes | None) -> None:
    unit, run = snapshot.unit, snapshot.run or ""
    if not (unit and NAME.fullmatch(unit) and NAME.fullmatch(run)):
        expected = f"names of 1 to {MAX_NAME} characters, and no control character"
        raise Unusable(Reason.BAD_NAME, expected, reprlib.repr({"unit": unit, "run": run}))
    if not math.isfinite(snapshot.time):
        raise Unusable(Reason.NOT_A_SNAPSHOT, "a finite time", snapshot.time)
    # Records without a key are scattered over the partitions, where their order is lost.
    if key != unit.encode():
        got = "no key" if key is None else reprlib.repr(key.decode(errors="replace"))
        raise Unusable(Reason.WRONG_KEY, f"the unit's name {unit!r} as the key", got)
