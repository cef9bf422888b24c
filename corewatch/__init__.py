"""Corewatch: a streaming monitor for nuclear plant transients."""

from typing import TYPE_CHECKING, Any

from monitor.errors import InputError

if TYPE_CHECKING:
    from corewatch.api import assess, evaluate, read

__all__ = ["InputError", "assess", "evaluate", "read"]


def __getattr__(name: str) -> Any:
    """The API loads on first use: every command imports this package, and must start at once."""
    if name not in __all__:
        raise AttributeError(f"module 'corewatch' has no attribute {name!r}")
    from corewatch import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
