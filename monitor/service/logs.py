"""Logs as one JSON object a line, on standard error."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime

REPEATS = 10  # of one warning or error, in each window
WINDOW_S = 60
STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= {name: value for name, value in vars(record).items() if name not in STANDARD}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class Throttle(logging.Filter):
    """An outage, or a flood of bad records, must not fill the disk."""

    def __init__(self) -> None:
        self._window = 0.0
        self._seen: Counter[str] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created // WINDOW_S != self._window:
            self._window, self._seen = record.created // WINDOW_S, Counter()
        self._seen[str(record.msg)] += 1
        return record.levelno < logging.WARNING or self._seen[str(record.msg)] <= REPEATS


def configure() -> None:
    """The libraries stay at WARNING: below it, aiokafka logs whole requests, passwords included."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    handler.addFilter(Throttle())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("monitor").setLevel(logging.INFO)
    logging.captureWarnings(True)
