"""A stream in lists of a given length, as `itertools.batched` gives from Python 3.12 on."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], length: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, length)):
        yield batch
