"""Progress bars on standard error."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def tracked(items: Sequence[Item], title: str) -> Iterable[Item]:
    return track(items, f"{title:<28}", console=Console(stderr=True), update_period=0.5)
