"""What a worker's ledgers share: one engine, so that they make one batch, and a limit on units."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from monitor.engine import Engine
from monitor.kafka.batches import Record
from monitor.messages import Snapshot
from monitor.service.claims import Claims
from monitor.service.metrics import WorkerMetrics
from monitor.service.settings import Settings

if TYPE_CHECKING:
    from monitor.service.ledger import Ledger

TURNED_AWAY = 200_000  # names that are remembered
SURVEY_S = 1  # a full worker looks for units that can give way this often at most

log = logging.getLogger(__name__)


class Entry(Struct, gc=False):
    ledger: "Ledger"
    record: Record
    snapshot: Snapshot


class Room:
    def __init__(self, engine: Engine, settings: Settings, metrics: WorkerMetrics) -> None:
        self.settings, self.metrics, self.claims = settings, metrics, Claims()
        self.engine = engine.fresh(on_failure=self._failed)
        self.ledgers: list[Ledger] = []
        self._turned_away: dict[int, None] = {}  # their hashes, oldest first
        self._spare: list[tuple[Any, Ledger, str]] = []
        self._surveyed_at = float("-inf")

    def fresh_engine(self) -> Engine:
        return self.engine.fresh(on_failure=self._failed)

    def _failed(self, unit: str, error: Exception) -> None:
        log.error("a unit's assessment failed", extra={"unit": unit}, exc_info=error)
        self.metrics.unit_failures.inc()

    def holders(self, unit: str) -> Iterator["Ledger"]:
        """There are two while a unit moves between this worker's partitions."""
        return (ledger for ledger in self.ledgers if unit in ledger.units)

    def apply(self, batches: Sequence[tuple["Ledger", Sequence[Record]]], now: float) -> None:
        """Assess each ledger's records. The results are left in its outbox and its journal."""
        groups: dict[Engine, list[Entry]] = {}
        for ledger, records in batches:
            for entry in ledger.admit(records, now):
                groups.setdefault(ledger.engine_of(entry.snapshot.unit), []).append(entry)
        for engine, entries in groups.items():
            waiting = iter(entries)
            for results in engine.pieces([each.snapshot for each in entries], "json"):
                piece = list(islice(waiting, len(results)))
                encoded = self.metrics.observe([each.snapshot for each in piece], results)
                for entry, result, data in zip(piece, results, encoded, strict=True):
                    entry.ledger.note(entry.record, entry.snapshot, result, data, now)
            ledgers = {each.snapshot.unit: each.ledger for each in entries}
            for alert in engine.feed_alerts:
                ledgers[alert.unit].announce([alert])
            ending = {each.snapshot.unit for each in entries if each.snapshot.last}
            for unit in [unit for unit in ledgers if unit in ending or unit not in engine.units]:
                ledgers[unit].settle(unit)

    def make_way(self, unit: str, now: float) -> bool:
        """Whether there is room for a new unit.

        Ended and silent units give way to it. So do those that have sent only once, when it sends
        again. Had they done so at its first try, a fleet that is too large would never settle.
        """
        if sum(len(ledger.units) for ledger in self.ledgers) < self.settings.max_units:
            return True
        if now - self._surveyed_at >= SURVEY_S:
            self._surveyed_at = now
            held = ((each, name) for each in self.ledgers for name in each.units)
            found = [(need, each, name) for each, name in held if (need := each.need(name))]
            self._spare = sorted(found, key=lambda each: each[0], reverse=True)
        returning = hash(unit) in self._turned_away
        while self._spare:
            need, ledger, name = self._spare[-1]
            if name in ledger.units and ledger.need(name) == need:
                if need.fresh and not returning:
                    break
                ledger.forget(name)
                return True
            self._spare.pop()
        self._turned_away[hash(unit)] = None
        if len(self._turned_away) > TURNED_AWAY:
            self._turned_away = dict.fromkeys(islice(self._turned_away, TURNED_AWAY // 2, None))
        return False
