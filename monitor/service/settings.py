"""What an operator can tune in a worker. docs/operations.md explains each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    partitions: int = 6
    max_units: int = 20_000
    detailed_units: int = 50
    checkpoint_s: float = 30
    session_s: float = 10
    silence_s: float | None = None  # by default it follows each unit's pace
    forget_s: float = 86_400
    stall_s: float = 120
