"""`corewatch serve` as a process, on a real broker."""

import asyncio
import dataclasses
import functools
import json
import random
import signal
from collections import Counter

import msgspec
import pytest
from aiokafka.admin import NewPartitions, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from msgspec.structs import replace

from monitor.bundle import PROFILE, load_bundle, save_bundle
from monitor.engine import Engine
from monitor.kafka.connection import Connection
from monitor.kafka.topics import TOPICS
from monitor.kafka.transactions import Transactions
from tests.kafka import USERS
from tests.service.spoilers import LARGE, SMALL
from tools import clients, traffic
from tools.audit import audit
from tools.broker import free_port, three_brokers
from tools.fault_run import fault_run, fleet
from tools.soak import soak
from tools.workers import Worker, until

pytestmark = pytest.mark.long


def in_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@pytest.fixture(scope="module")
def accident(bundle):
    return traffic.transient(bundle, "a", 60, random.Random(1), "LOCA")


async def send(connection, snapshots, **settings):
    await connection.create_topics()
    async with clients.producer(connection, **settings) as producer:
        return await traffic.publish(producer, connection, map(traffic.keyed, snapshots))


async def read(connection, topic, **wanted):
    records = [json.loads(each.value) async for each in traffic.records_of(connection, topic)]
    return [each for each in records if wanted.items() <= each.items()]


async def assessed(worker, count):
    async def reached():
        return await worker.total("corewatch_latency_seconds_count") >= count

    await until(reached, f"{count} assessments")


def test_kills_a_frozen_broker_transactions_and_new_partitions_lose_nothing(kafka, tmp_path):
    with three_brokers(tmp_path) as brokers:
        result, _ = asyncio.run(fault_run(brokers, 24, 6000, kills=2, session_s=3, seed=0))
    assert result.passed, str(result)
    assert result.assessments.expected > 5900 and result.alerts.expected > 24


@in_loop
async def test_units_that_come_and_go_leave_nothing_behind(connection):
    result = await soak(connection, snapshots=20_000, units=50, seed=0)
    assert result.assessed == 20_000 and result.forgotten > 0
    assert result.checkpoints_left == 0


@in_loop
async def test_ten_thousand_bad_records_change_nothing_and_each_is_reported(connection, bundle):
    rng = random.Random(0)
    good = fleet(bundle, 10, 100, rng)
    spoilers = [*LARGE * 10, *rng.choices(SMALL, k=10_000 - 10 * len(LARGE))]
    bad = [
        (reason, spoil(msgspec.to_builtins(rng.choice(good)), rng)) for reason, spoil in spoilers
    ]

    slots = [*bad, *[None] * len(good)]
    rng.shuffle(slots)
    goods = map(traffic.keyed, good)
    with Worker(connection, checkpoint_s=1) as worker:
        await worker.ready()
        async with clients.producer(connection) as producer:
            records = [slot[1] if slot else next(goods) for slot in slots]
            receipts = await traffic.publish(producer, connection, records)
        await traffic.drained(connection)
        counted = await worker.series("corewatch_rejected_total")
        assert len(worker.output.splitlines()) < 200
    places = [(each.partition, each.offset) for each in receipts]
    reasons = {place: slot[0] for place, slot in zip(places, slots, strict=True) if slot}
    result = await audit(connection, bundle, good, list(reasons))
    assert result.passed and result.rejections.expected == 10_000, str(result)
    rejected = await read(connection, "rejected")
    assert {(each["partition"], each["offset"]): each["reason"] for each in rejected} == reasons
    assert Counter(counted) == Counter(f'{{reason="{each}"}}' for each in reasons.values())


@in_loop
async def test_sasl_over_tls_and_a_log_without_secrets(kafka, connection, bundle, accident):
    [(user, password)] = USERS.items()
    login = {"tls_ca": kafka.certificate, "sasl_username": user, "sasl_password": password}
    login |= {"broker": kafka.secure_address, "sasl_mechanism": "SCRAM-SHA-512"}
    with Worker(connection, **login) as worker:
        await send(dataclasses.replace(connection, **login), accident, compression_type="zstd")
        await assessed(worker, len(accident))
        assert await worker.stop() == 0
        assert password not in worker.output
        lines = [json.loads(line) for line in worker.output.splitlines()]
        assert [each for each in lines if each["level"] == "error" or "[^" in each["message"]] == []
    assert (await audit(connection, bundle, accident)).passed
    with Worker(connection, **login | {"sasl_password": "mistyped"}) as worker:
        assert await worker.exit_status() == 2
        assert "Authentication failed" in worker.output and "mistyped" not in worker.output


@in_loop
async def test_a_client_certificate(kafka, connection, bundle, accident):
    login = {"broker": kafka.mutual_address, "tls_ca": kafka.certificate}
    login |= {"tls_cert": kafka.client_certificate, "tls_key": kafka.client_key}
    with Worker(connection, **login) as worker:
        await send(dataclasses.replace(connection, **login), accident)
        await assessed(worker, len(accident))
        assert await worker.stop() == 0
    assert (await audit(connection, bundle, accident)).passed


@in_loop
async def test_an_unreachable_broker_gets_one_line():
    address = f"127.0.0.1:{free_port()}"
    with Worker(Connection(address)) as worker:
        assert await worker.exit_status() == 2
        [line] = worker.output.splitlines()
        assert line.startswith(f"corewatch: cannot reach Kafka at {address}")


@in_loop
async def test_sigterm_repeats_nothing_and_another_bundle_carries_on(
    connection, bundle, accident, tmp_path
):
    files = bundle.files | {PROFILE: bundle.files[PROFILE] + b"\n# revised\n"}
    save_bundle(dataclasses.replace(bundle, files=files), tmp_path)
    assert load_bundle(tmp_path).id != bundle.id
    for part, options in ((accident[:55], {}), (accident[55:], {"bundle": tmp_path})):
        with Worker(connection, checkpoint_s=3600, **options) as worker:
            await send(connection, part)
            await assessed(worker, len(part))
            standing = await worker.series("corewatch_alert_standing")
            assert any('kind="scenario"' in labels for labels in standing)
            assert await worker.stop() == 0

    published = await read(connection, "assessments")
    expected = json.loads(msgspec.json.encode(Engine(bundle).assess(accident)))
    assert published[:55] == expected[:55]
    assert {each["scenario"]["label"] for each in published[50:]} == {"LOCA"}
    assert await read(connection, "alerts", kind="scenario") == [
        alert for each in expected[:55] for alert in each["alerts"] if alert["kind"] == "scenario"
    ]


@in_loop
async def test_a_fenced_worker_reloads_and_misses_nothing(connection, bundle, accident):
    with Worker(connection, checkpoint_s=0) as worker:
        [receipt] = await send(connection, accident[:1])
        await traffic.drained(connection)
        name = (
            f"{connection.topic_prefix}-{receipt.partition}"  # as a former owner might, on waking
        )
        async with connection.cluster("alerts") as cluster, Transactions(cluster, name):
            pass
        await send(connection, accident[1:])
        await traffic.drained(connection)
        assert await worker.total("corewatch_partition_failures_total") >= 1
    assert (await audit(connection, bundle, accident)).passed


@in_loop
async def test_silence_raises_a_feed_alert_but_a_backlog_does_not(connection, accident):
    """Unit b has 15,000 records between its two, which take longer to read than the limit."""
    with Worker(connection, silence_s=1) as worker:
        [receipt] = await send(connection, accident[:1])
        await until(lambda: read(connection, "alerts", kind="feed"), "the feed alert")
        assert await worker.stop() == 0

    b = [replace(each, unit="b") for each in accident[:2]]
    b[-1].last = True
    crowd = [replace(accident[0], unit=f"c{n}", last=True) for n in range(15_000)]
    async with clients.producer(connection) as producer:
        for key, value in map(traffic.keyed, [b[0], *crowd, b[1], replace(accident[1], last=True)]):
            await producer.send(connection.topic("snapshots"), value, key, receipt.partition)
    with Worker(connection, silence_s=1, checkpoint_s=0):
        await traffic.drained(connection)
    alerts = await read(connection, "alerts", kind="feed")
    assert [(each["unit"], each["state"]) for each in alerts] == [("a", "raised"), ("a", "cleared")]


@in_loop
async def test_a_worker_that_cannot_publish_exits(connection, bundle, accident):
    async def limit_size(limit):
        topic, setting = connection.topic("assessments"), {"max.message.bytes": str(limit)}
        async with clients.admin(connection) as admin:
            await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, setting)])

    await connection.create_topics()
    await limit_size(100)
    await send(connection, accident)
    with Worker(connection, checkpoint_s=0, stall_s=12) as worker:
        await until(lambda: "MessageSizeTooLarge" in worker.output, "the refusal")
        assert await worker.exit_status() == 1
        assert "has saved nothing for 12 s" in worker.logged("cannot go on")[0]["cause"]
    assert await read(connection, "alerts") == []

    await limit_size(1 << 20)
    with Worker(connection, checkpoint_s=0):
        await traffic.drained(connection)
    assert (await audit(connection, bundle, accident)).passed


@in_loop
async def test_a_worker_outlives_its_topics(connection, bundle, accident):
    """As when a developer's broker comes back empty."""
    with Worker(connection, checkpoint_s=0) as worker:
        await send(connection, accident)
        await traffic.drained(connection)
        worker.process.send_signal(signal.SIGSTOP)
        async with clients.admin(connection) as admin:
            await admin.delete_topics(list(map(connection.topic, TOPICS)))
        worker.process.send_signal(signal.SIGCONT)
        await until(lambda: len(worker.logged("partition restored")) > 6, "the reload")
        await send(connection, accident[:30])
        await traffic.drained(connection)
    assert (await audit(connection, bundle, accident[:30])).passed


@in_loop
async def test_a_topic_made_anew_while_no_worker_ran_is_read_from_its_start(connection, accident):
    with Worker(connection) as worker:
        await send(connection, accident[:20])
        await assessed(worker, 20)
        assert await worker.stop() == 0
    async with clients.admin(connection) as admin:
        await admin.delete_topics([connection.topic("snapshots")])
    await asyncio.sleep(1)
    await send(connection, accident[20:])
    with Worker(connection) as worker:
        await assessed(worker, 40)
    assert [each["time"] for each in await read(connection, "assessments")] == [*range(0, 600, 10)]


@in_loop
async def test_records_that_expire_unread_are_reported(connection, accident):
    with Worker(connection, checkpoint_s=0) as worker:
        [receipt] = await send(connection, accident[:1])
        await traffic.drained(connection)
        worker.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(1)  # its pending fetch comes back empty
        await send(connection, accident[1:])
        async with clients.admin(connection) as admin:
            await admin.delete_records({receipt.topic_partition: RecordsToDelete(30)})
        worker.process.send_signal(signal.SIGCONT)
        [lost] = await until(lambda: read(connection, "rejected"), "the report")
        assert (lost["reason"], lost["offset"]) == ("expired", 1)
        assert await worker.total("corewatch_rejected_total") == 29
        assert worker.logged("snapshots are lost")


@in_loop
async def test_a_unit_that_moves_keeps_its_alarms(connection, bundle, accident):
    """As when partitions are added, or two clients choose them differently."""
    topic = connection.topic("snapshots")
    with Worker(connection, checkpoint_s=0) as worker:
        await send(connection, accident[:40])
        await traffic.drained(connection)
        async with clients.admin(connection) as admin:
            await admin.create_partitions({topic: NewPartitions(8)})
        async with clients.producer(connection) as producer:
            for key, value in map(traffic.keyed, accident[40:]):
                await producer.send(topic, value, key, 7)
        await traffic.drained(connection)
        standing = await worker.series("corewatch_alert_standing")
        assert any('subject="LOCA"' in labels for labels in standing)
    assert (await audit(connection, bundle, accident)).passed


@in_loop
async def test_other_programs_variables_and_a_sites_own_threshold(
    connection, accident, tmp_path, monkeypatch
):
    monkeypatch.setenv("BROKER_URL", f"kafka://127.0.0.1:{free_port()}")
    monkeypatch.setenv("APP_VERSION", "1.4.2")
    (site := tmp_path / "site.toml").write_text(
        'format = 1\nlimits = [{ name = "high_level", when = "LVPZ > 50" }]'
    )
    with Worker(connection, site=site):
        await send(connection, accident[:5])
        await until(lambda: read(connection, "alerts", subject="high_level"), "the site's alarm")
