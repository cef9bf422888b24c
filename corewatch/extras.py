"""A plain message for a command whose optional libraries are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from monitor.errors import InputError


@contextmanager
def train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, from the train extra: in a clone, pip install '.[train]'"
        ) from error
