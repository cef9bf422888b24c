"""Compare what the workers published with what the engine gives offline."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple, Self

import msgspec

from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.kafka.connection import Connection
from monitor.messages import Alert, Assessment, Snapshot
from monitor.service.records import Rejection
from tools.traffic import records_of


class Tally(NamedTuple):
    """A record that differs in one byte counts as both missing and unexpected."""

    expected: int
    missing: int
    unexpected: int
    repeats: int

    @classmethod
    def of(cls, expected: Iterable[Hashable], published: Iterable[Hashable]) -> Self:
        wanted, got = Counter(expected), Counter(published)
        strangers = sum(count for each, count in got.items() if each not in wanted)
        repeats = (got - wanted).total() - strangers
        return cls(wanted.total(), (wanted - got).total(), strangers, repeats)


@dataclass
class Audit:
    assessments: Tally
    alerts: Tally
    alerts_uncommitted: Tally  # as a consumer sees them that also reads what was rolled back
    rejections: Tally
    alerts_in_order: bool

    @property
    def passed(self) -> bool:
        tallies = (self.assessments, self.alerts, self.alerts_uncommitted, self.rejections)
        complete = not any(each.missing or each.unexpected for each in tallies)
        once = not (self.alerts.repeats or self.rejections.repeats)
        return complete and once and self.alerts_in_order

    def __str__(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in vars(self).items())


async def audit(
    connection: Connection,
    bundle: Bundle,
    sent: list[Snapshot],
    broken: Iterable[tuple[int, int]] = (),
) -> Audit:
    """`broken` gives the partition and offset of each record that should have been rejected."""
    assessments, alerts = _offline(bundle, sent)
    published = [hash(each.value) async for each in records_of(connection, "assessments")]
    committed = await _alerts(connection, committed=True)
    rejections = [
        msgspec.json.decode(each.value, type=Rejection)
        async for each in records_of(connection, "rejected")
    ]
    return Audit(
        Tally.of(assessments, published),
        Tally.of(_encoded(alerts), _encoded(chain(*committed))),
        Tally.of(_encoded(alerts), _encoded(chain(*await _alerts(connection, committed=False)))),
        Tally.of(broken, [(each.partition, each.offset) for each in rejections]),
        all(_in_order(each, alerts) for each in committed),
    )


def _offline(bundle: Bundle, sent: list[Snapshot]) -> tuple[list[int], list[Alert]]:
    engine, assessments, alerts = Engine(bundle), [], []
    for start, end in pairwise(range(0, len(sent) + 2000, 2000)):
        for result in engine.assess(sent[start:end]):
            if isinstance(result, Assessment):
                assessments.append(hash(msgspec.json.encode(result)))
                alerts += result.alerts
    return assessments, alerts


async def _alerts(connection: Connection, committed: bool) -> list[list[Alert]]:
    """Each partition's. Those about the feed are in no assessment, so they are left out."""
    partitions: dict[int, list[Alert]] = {}
    async for record in records_of(connection, "alerts", committed):
        if (alert := msgspec.json.decode(record.value, type=Alert)).kind != "feed":
            partitions.setdefault(record.partition, []).append(alert)
    return list(partitions.values())


def _encoded(alerts: Iterable[Alert]) -> list[bytes]:
    return [msgspec.json.encode(each) for each in alerts]


def _in_order(some: list[Alert], expected: list[Alert]) -> bool:
    some, expected = (sorted(each, key=lambda alert: alert.unit) for each in (some, expected))
    coming = iter(expected)
    return all(each in coming for each in some)
