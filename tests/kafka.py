"""One real broker for the whole session. Each test keeps to a topic prefix of its own."""

import uuid

import pytest

from tests.needs import program
from tools.broker import Broker

USERS = {"operator": "not-a-real-secret"}


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The running Broker, with its TLS listeners."""
    program("java")
    program("mvn")
    program("openssl")
    with Broker(tmp_path_factory.mktemp("kafka"), users=USERS) as running:
        yield running


@pytest.fixture(scope="session")
def broker(kafka):
    return kafka.address


@pytest.fixture
def connection(broker):
    from monitor.kafka.connection import Connection

    return Connection(broker, f"test-{uuid.uuid4().hex[:8]}")
