"""A plain message for a command whose optional libraries are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from monitor.errors import InputError


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, from the {name} extra: in a clone, pip install '.[{name}]'"
        ) from error
