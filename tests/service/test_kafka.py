"""The Kafka client, on a real broker."""

import asyncio
import base64
import json
import socket
import ssl
import subprocess
import time
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from aiokafka.admin import NewTopic

from monitor.errors import InputError
from monitor.kafka import topics
from monitor.kafka.cluster import Place
from monitor.kafka.connection import Connection
from monitor.kafka.publishing import Publisher
from monitor.kafka.reading import Fetcher, offset_at, read
from monitor.kafka.topics import TOPICS
from monitor.kafka.transactions import Transactions
from monitor.messages import Snapshot
from tests.kafka import USERS
from tests.needs import program
from tests.service.kafka_tools import in_loop, login, token, values
from tools import clients
from tools.workers import until

FIRST = Place("snapshots", 0)
[(USER, PASSWORD)] = USERS.items()


async def provide(connection, *names):
    async with connection.cluster(*names) as cluster:
        await topics.provide(cluster, partitions=1)


async def publish(connection, count):
    async with Publisher(connection) as publisher:
        for number in range(count):
            await publisher.send(Snapshot("a", number, {"P": 155.0}))
    return publisher.sent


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
        ({"sasl_mechanism": "OAUTHBEARER"}, "one of --sasl-token-file and --sasl-token-url"),
        ({"sasl_extensions": "a=b\x01c"}, "expected name=value"),
        (
            {"sasl_username": "me", "sasl_password": "hunter2"}
            | {"sasl_mechanism": "OAUTHBEARER", "sasl_token_url": "http://127.0.0.1/token"},
            "expected https://",
        ),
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
        async with clients.admin(connection) as admin:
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
    asyncio.run(provide(connection, "snapshots"))
    kcat = [program("kcat"), "-P", "-b", connection.broker, "-t", connection.topic("snapshots")]
    lines = [b"%d" % number * 200 for number in range(12)]
    for start, name in enumerate([b"plain", b"gr\xfcn", b"\xff", b"plain"]):
        sent = b"\n".join(lines[3 * start : 3 * start + 3])
        subprocess.run([*kcat, "-p0", "-z", codec, "-H", name + b"=1"], input=sent, check=True)

    async def read_from(start):
        async with connection.cluster("snapshots") as cluster:
            return [each.value async for records in read(cluster, FIRST, start) for each in records]

    assert asyncio.run(read_from(0)) == lines
    assert asyncio.run(read_from(4)) == lines[4:]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_over_tls(secure, mechanism):
    connection = replace(secure, sasl_mechanism=mechanism)

    async def round_trip():
        await publish(connection, 1)
        return await values(connection, "snapshots")

    assert [json.loads(each)["time"] for each in asyncio.run(round_trip())] == [0]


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
        asyncio.run(replace(secure, **mistake).create_topics())


@pytest.mark.parametrize("identity", ["none", "a stranger's"])
def test_a_broker_that_wants_a_client_certificate_is_not_taken_for_reachable(kafka, identity):
    connection = Connection(kafka.mutual_address, tls_ca=kafka.certificate)
    if identity != "none":
        connection = replace(connection, tls_cert=kafka.folder / "broker.pem")
    with pytest.raises(InputError, match=r"cannot reach Kafka .* over SSL: .*client certificate"):
        asyncio.run(connection.create_topics())


@in_loop
async def test_a_publisher_keeps_the_order_and_the_partition_that_java_would(connection):
    assert await publish(connection, 30_000) == 30_000
    assert [json.loads(v)["time"] for v in await values(connection, "snapshots")] == [
        *range(30_000)
    ]
    kcat = [program("kcat"), "-b", connection.broker, "-t", connection.topic("snapshots")]
    java = ["-P", "-K:", "-X", "partitioner=murmur2_random"]
    subprocess.run([*kcat, *java], input=b"a:kcat", check=True)
    async with connection.cluster("snapshots", "alerts") as cluster:
        fetched = await Fetcher(cluster).fetch(dict.fromkeys(cluster.places("snapshots"), 0))
        assert max(each.end for each in fetched) == 30_001
        assert cluster.places("alerts") == []


@in_loop
async def test_only_committed_records_are_read(connection):
    await provide(connection, "snapshots")
    async with clients.producer(connection, transactional_id=connection.topic_prefix) as producer:
        for value, end in [(b"1", "commit"), (b"2", "abort"), (b"3", "commit"), (b"4", None)]:
            await producer.begin_transaction()
            await producer.send_and_wait(connection.topic("snapshots"), value)
            if end:
                await getattr(producer, f"{end}_transaction")()
        assert await values(connection, "snapshots") == [b"1", b"3"]
        await producer.abort_transaction()


@in_loop
async def test_a_new_owner_of_a_transactional_id_fences_the_former(connection):
    await provide(connection, "snapshots")
    name = connection.topic_prefix
    async with connection.cluster("snapshots") as cluster, Transactions(cluster, name) as former:
        await former.commit({FIRST: [(b"a", b"1")]}, name, {FIRST: 1})
        async with Transactions(cluster, name) as owner:
            with pytest.raises(Exception, match="InvalidProducerEpoch"):
                await former.commit({FIRST: [(b"a", b"2")]}, name, {FIRST: 2})
            await owner.commit({FIRST: [(b"a", b"3")]}, name, {FIRST: 3})

    async def both():
        return await values(connection, "snapshots") == [b"1", b"3"]

    await until(both, "the commit to show")


@in_loop
async def test_an_offset_is_found_by_its_time(connection):
    await provide(connection, "snapshots")
    now = int(time.time())
    async with clients.producer(connection) as producer, connection.cluster("snapshots") as cluster:
        for age_s in (30, 20, 10):
            stamp = 1000 * (now - age_s)
            await producer.send_and_wait(connection.topic("snapshots"), b"x", timestamp_ms=stamp)
        assert [await offset_at(cluster, FIRST, now - age) for age in (99, 25, 5)] == [0, 1, 3]


@pytest.mark.parametrize(("topic", "policy"), [("snapshots", "compact"), ("checkpoints", "delete")])
@in_loop
async def test_a_topic_that_would_lose_records_is_refused(connection, topic, policy):
    async with clients.admin(connection) as admin:
        made = NewTopic(connection.topic(topic), 1, 1, topic_configs={"cleanup.policy": policy})
        await admin.create_topics([made])
    with pytest.raises(InputError, match=rf"\.{topic}: expected cleanup.policy=\w+, got {policy}"):
        await provide(connection, topic)


@in_loop
async def test_a_publisher_needs_only_to_write_snapshots(kafka, connection, tmp_path):
    writer = await login(kafka, connection, tmp_path, ("write", "topic", ".snapshots"))
    with pytest.raises(InputError, match=r"not allow this client to create the topic .*snapshots"):
        await publish(replace(connection, **writer), 1)
    await provide(connection, "snapshots")
    assert await publish(replace(connection, **writer), 3) == 3
    with pytest.raises(InputError, match="not allow this client to read"):
        await values(replace(connection, **writer), "snapshots")
    with pytest.raises(InputError, match=r"not allow this client to describe the topic .*alerts"):
        await values(replace(connection, **writer), "alerts")


@in_loop
async def test_a_token_is_fetched_once_and_a_refused_one_is_named(kafka, connection):
    asked, lasts_s = [], 3600

    async def grant(request):
        asked.append((request.headers["Authorization"], dict(await request.post())))
        return web.json_response({"access_token": token(USER, lasts_s), "expires_in": 3600})

    server = web.Application()
    server.router.add_post("/token", grant)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(kafka.folder / "broker.pem")
    running = TestServer(server, host="127.0.0.1")
    await running.start_server(ssl=context)
    async with running:
        port = running.port
        oauth = replace(connection, broker=kafka.secure_address, tls_ca=kafka.certificate)
        oauth = replace(
            oauth,
            sasl_mechanism="OAUTHBEARER",
            sasl_token_url=f"https://127.0.0.1:{port}/token",
            sasl_username="id",
            sasl_password="hunter2",
            sasl_scope="kafka",
            sasl_extensions="logicalCluster=lkc-1",
        )
        assert await publish(oauth, 1) == 1
        form = {"grant_type": "client_credentials", "scope": "kafka"}
        assert asked == [("Basic " + base64.b64encode(b"id:hunter2").decode(), form)]
        lasts_s = -60
        with pytest.raises(InputError, match=r"cannot reach Kafka .*token"):
            await publish(replace(oauth), 1)
        with pytest.raises(InputError, match=r"no token from .*404"):
            await publish(replace(oauth, sasl_token_url=f"https://127.0.0.1:{port}/other"), 1)
