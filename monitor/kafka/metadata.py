"""Version 10 of the metadata request, which aiokafka lacks.

It is the first to give a topic's id, the one sure sign that a topic was deleted and made again.
"""

from typing import Any, NamedTuple

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

Address = tuple[str, int]

TEXT = CompactString()
UUID = Schema(("high", Int64), ("low", Int64))
TAGS = ("tags", TaggedFields)
BROKERS = CompactArray(("id", Int32), ("host", TEXT), ("port", Int32), ("rack", TEXT), TAGS)
PARTITIONS = CompactArray(
    ("error_code", Int16),
    ("partition", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    *((name, CompactArray(Int32)) for name in ("replicas", "in_sync", "offline")),
    TAGS,
)
TOPICS = CompactArray(
    ("error_code", Int16),
    ("name", TEXT),
    ("id", UUID),
    ("internal", Boolean),
    ("partitions", PARTITIONS),
    ("operations", Int32),
    TAGS,
)


class Topic(NamedTuple):
    error_code: int
    id: str | None  # brokers before 2.8 give none
    leaders: dict[int, Address | None]  # by partition


class Metadata(NamedTuple):
    brokers: set[Address]
    controller: Address | None
    topics: dict[str, Topic]


class Response10(Response):
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", BROKERS),
        ("cluster_id", TEXT),
        ("controller_id", Int32),
        ("topics", TOPICS),
        ("operations", Int32),
        TAGS,
    )


class Request10(RequestStruct):
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, Response10
    SCHEMA = Schema(
        ("topics", CompactArray(("id", UUID), ("name", TEXT), TAGS)),
        ("create_topics", Boolean),
        ("cluster_operations", Boolean),
        ("topic_operations", Boolean),
        TAGS,
    )


class Describe(Request[MetadataRequest_v4 | Request10]):
    """It forbids the broker to create the topics, which it would do with its own settings."""

    API_KEY = 3

    def __init__(self, names: list[str]) -> None:
        self._names = names

    def build(self, kind: Any) -> Any:
        if kind is Request10:
            return kind([((0, 0), name, {}) for name in self._names], False, False, False, {})
        return kind(self._names, False)


def parse(response: Any) -> Metadata:
    brokers = {node: (host, port) for node, host, port, *_ in response.brokers}
    topics = {}
    for each in response.topics:
        identified = isinstance(response, Response10)
        identity = "{:x}.{:x}".format(*each[2]) if identified and any(each[2]) else None
        partitions = each[4] if identified else each[3]
        leaders = {number: brokers.get(leader) for _, number, leader, *_ in partitions}
        topics[each[1]] = Topic(each[0], identity, leaders)
    return Metadata(set(brokers.values()), brokers.get(response.controller_id), topics)
