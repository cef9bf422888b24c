"""What the user may say of a file, where the file itself leaves it open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from zoneinfo import available_timezones

from monitor.errors import InputError

MAX_HOLD_S = 86_400


@dataclass(frozen=True)
class Hints:
    time_column: str | None = None
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    header_row: int | None = None
    names: Sequence[str] = ()
    good: Sequence[str] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    zone: str | None = None
    hold_s: float | None = None

    def __post_init__(self) -> None:
        if self.hold_s is not None and not 0 <= self.hold_s <= MAX_HOLD_S:
            raise InputError(f"expected a hold of 0 to {MAX_HOLD_S} s, got {self.hold_s}")
        if self.zone and self.zone not in available_timezones():
            raise InputError(f"expected a zone such as Europe/Paris, got {self.zone!r}")


NO_HINTS = Hints()
