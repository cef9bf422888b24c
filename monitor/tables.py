"""TOML files as typed tables, with errors that name the line."""

import re
import tomllib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from monitor.errors import InputError, describe

MAX_BYTES = 1 << 20

Keys = tuple[str | int, ...]  # the way from the top of a file to one value
Shape = TypeVar("Shape")


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a file. A misspelt key is an error."""


class Mistake(ValueError):
    """Something wrong with the value at `keys`."""

    def __init__(self, keys: Keys, message: str) -> None:
        super().__init__(message)
        self.keys = keys


@contextmanager
def at(*keys: str | int) -> Iterator[None]:
    """Puts a ValueError down to the value at these keys."""
    try:
        yield
    except ValueError as error:
        raise Mistake(keys, str(error)) from error


def refuse_repeats(what: str, names: Sequence[tuple[str, Keys]]) -> None:
    seen: Counter[str] = Counter()
    for name, keys in names:
        if seen[name]:
            raise Mistake(keys, f"the {what} {name!r} is used twice, or is reserved")
        seen[name] += 1


@contextmanager
def reading(path: Path, shape: type[Shape]) -> Iterator[Shape]:
    """The file as a `shape`. A Mistake, in it or in the block, becomes an InputError."""
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{path}: expected at most {MAX_BYTES} bytes, got {size}")
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise InputError(describe(error)) from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    try:
        yield _converted(document, shape)
    except Mistake as error:
        line = _line(text, error.keys)
        raise InputError(f"{path}{f', line {line}' if line else ''}: {error}") from error


def read_toml(path: Path, shape: type[Shape]) -> Shape:
    with reading(path, shape) as table:
        return table


def _converted(document: dict[str, Any], shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, Mistake):
            raise error.__cause__ from None
        raise Mistake(_keys(str(error), document, shape), str(error)) from error


def _keys(message: str, document: dict[str, Any], shape: type) -> Keys:
    """From msgspec's "... - at `$.limits[1].when`", which has `[...]` for the key of a mapping."""
    what, _, where = message.partition(" - at `$")
    keys: Keys = ()
    for name, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", where):
        if index != "...":
            keys += (name or int(index),)
        elif len(keys) == 1:
            keys += (_culprit(document, str(keys[0]), shape, message),)
    return keys + tuple(re.findall(r"unknown field `(.*)`", what))


def _culprit(document: dict[str, Any], table: str, shape: type, message: str) -> str:
    for key, value in document[table].items():
        try:
            msgspec.convert(document | {table: {key: value}}, shape)
        except msgspec.ValidationError as error:
            if str(error) == message:
                return key
    return ""


def _line(text: str, keys: Keys) -> int | None:
    """The parser keeps no positions, so this finds the fewest lines that hold the value."""
    lines = text.split("\n")

    def holds(count: int) -> bool:
        for stop in range(count, len(lines) + 1):
            for closing in ("", "]"):
                with suppress(tomllib.TOMLDecodeError):
                    return _has(tomllib.loads("\n".join([*lines[:stop], closing])), keys)
        return False

    count = bisect_left(range(len(lines) + 1), True, key=holds)
    return count if 0 < count <= len(lines) else None


def _has(value: Any, keys: Keys) -> bool:
    with suppress(LookupError, TypeError):
        for key in keys:
            value = value[key]
        return True
    return False
