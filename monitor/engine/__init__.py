"""The pure engine: snapshots in, assessments out. It touches no socket, file or clock."""

from monitor.engine.engine import Engine

__all__ = ["Engine"]
