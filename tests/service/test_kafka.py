import asyncio
import socket
import subprocess
from dataclasses import replace

import pytest
from aiokafka.admin import NewTopic

from monitor.errors import InputError
from monitor.kafka.connection import Connection
from monitor.kafka.topics import TOPICS
from tests.kafka import USERS
from tests.needs import program
from tools.workers import until

[(USER, PASSWORD)] = USERS.items()


@pytest.fixture
def secure(kafka, connection):
    settings = {"tls_ca": kafka.certificate, "sasl_username": USER, "sasl_password": PASSWORD}
    return replace(connection, broker=kafka.secure_address, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"broker": "localhost"}, "expected host:port, got 'localhost'"),
        ({"broker": "localhost:9092,"}, "expected host:port, got ''"),
        ({"broker": "localhost:99999"}, "expected host:port"),
        ({"broker": "me:hunter2@localhost:9092"}, "got credentials"),
        ({"topic_prefix": "my plant"}, "got 'my plant'"),
        ({"sasl_mechanism": "MD5"}, "got 'MD5'"),
        ({"sasl_username": "me"}, "COREWATCH_SASL_PASSWORD"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message) as raised:
        Connection(**{"broker": "localhost:9092"} | settings)
    assert "hunter2" not in str(raised.value)


def test_a_password_turns_tls_on_and_stays_out_of_the_repr():
    connection = Connection("localhost:9092", sasl_username="me", sasl_password="hunter2")
    assert connection.security["security_protocol"] == "SASL_SSL"
    assert replace(connection, tls=False).security["security_protocol"] == "SASL_PLAINTEXT"
    assert "hunter2" not in repr(connection)


def test_an_unreachable_broker_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot reach Kafka at {address}"):
            asyncio.run(Connection(address).create_topics())


def test_every_topic_gets_as_many_partitions_as_the_snapshots(connection):
    async def sizes():
        async with connection.admin() as admin:
            made = {"snapshots": 3, "alerts": 1}
            await admin.create_topics([NewTopic(connection.topic(t), made[t], 1) for t in made])

            async def shown():
                return set(map(connection.topic, made)) <= set(await admin.list_topics())

            await until(shown, "the broker to show the topics")
            assert await asyncio.gather(*(connection.create_topics() for _ in "ab")) == [3, 3]
            topics = await admin.describe_topics(list(map(connection.topic, TOPICS)))
        return [len(topic["partitions"]) for topic in topics]

    assert asyncio.run(sizes()) == [3] * len(TOPICS)


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_another_clients_records_are_read_whatever_their_headers(connection, codec):
    asyncio.run(connection.create_topics())
    kcat = [program("kcat"), "-P", "-b", connection.broker, "-t", connection.topic("snapshots")]
    lines = [b"%d" % number * 200 for number in range(12)]
    for start, name in enumerate([b"plain", b"gr\xfcn", b"\xff", b"plain"]):
        sent = b"\n".join(lines[3 * start : 3 * start + 3])
        subprocess.run([*kcat, "-p0", "-z", codec, "-H", name + b"=1"], input=sent, check=True)

    async def read(start):
        batches = connection.read("snapshots", 0, start)
        return [each.value async for records in batches for each in records]

    assert asyncio.run(read(0)) == lines
    assert asyncio.run(read(4)) == lines[4:]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_over_tls(secure, mechanism):
    connection = replace(secure, sasl_mechanism=mechanism)

    async def round_trip():
        await connection.create_topics()
        async with connection.producer() as producer:
            await producer.send_and_wait(connection.topic("alerts"), b"hello", partition=2)
        return [each.value async for records in connection.read("alerts", 2) for each in records]

    assert asyncio.run(round_trip()) == [b"hello"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"sasl_password": "mistyped"}, "Invalid username or password"),
        ({"tls_ca": None}, "certificate verify failed"),
        ({"tls": False}, "over SASL_PLAINTEXT"),
    ],
)
def test_a_refusal_gives_its_cause(secure, mistake, message):
    with pytest.raises(InputError, match=message):
        asyncio.run(replace(secure, **mistake).check())


@pytest.mark.parametrize("identity", ["none", "a stranger's"])
def test_a_broker_that_wants_a_client_certificate_is_not_taken_for_reachable(kafka, identity):
    connection = Connection(kafka.mutual_address, tls_ca=kafka.certificate)
    if identity != "none":
        connection = replace(connection, tls_cert=kafka.folder / "broker.pem")
    with pytest.raises(InputError, match=r"cannot reach Kafka .* over SSL: .*client certificate"):
        asyncio.run(connection.create_topics())
