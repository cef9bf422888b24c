"""The Faust application: group membership, fetching, and the agent that feeds the worker.

Faust commits nothing here. Its acknowledgements can pass a record that was never processed, so
offsets are committed by each partition's own transactions.
"""

import dataclasses
import logging
import sys
from pathlib import Path
from typing import Any

import faust
from faust.transport.drivers.aiokafka import Consumer

from monitor.kafka.connection import Connection
from monitor.service.inbox import BATCH
from monitor.service.settings import Settings
from monitor.service.worker import Worker


class Undecoded(faust.Schema):
    """The worker decodes for itself, since one undecodable record would stall the stream."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> Any:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


def build_app(connection: Connection, settings: Settings, worker: Worker, folder: Path) -> Any:
    class BatchConsumer(Consumer):
        """Makes each partition's fetch one event.

        Faust's own `take` pays its cost of an event for every record, and waits on a timer.
        The event's offset is out of reach of Faust's filter for repeats: the ledger has its own.
        """

        logger = logging.getLogger("faust")  # or its chatter would pass for this module's

        async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
            await worker.room()
            fetched = await super()._getmany(active_partitions, timeout)
            return {
                place: [dataclasses.replace(records[-1], value=records, offset=sys.maxsize)]
                for place, records in fetched.items()
                if records
            }

    app: Any = faust.App(
        connection.topic_prefix,
        broker=[f"kafka://{server}" for server in connection.servers],
        broker_client_id="corewatch",
        broker_credentials=_credentials(connection),
        broker_session_timeout=settings.session_s,
        broker_heartbeat_interval=min(1, settings.session_s / 4),
        broker_max_poll_records=BATCH,
        consumer_metadata_max_age_ms=5000,  # how soon new partitions are noticed
        datadir=folder,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.transport.Consumer = BatchConsumer

    @app.agent(app.topic(connection.topic("snapshots"), schema=Undecoded(), acks=False))
    async def assess(batches: Any) -> None:
        async for records in batches:
            worker.offer(records[0].partition, records)

    @app.on_partitions_revoked.connect
    async def revoked(*_: Any, **__: Any) -> None:
        await worker.pause()

    @app.on_partitions_assigned.connect
    async def assigned(_: Any, places: Any, **__: Any) -> None:
        await worker.assign({place.partition for place in places}, app.consumer_generation_id)

    return app


def _credentials(connection: Connection) -> Any:
    if connection.sasl_username:
        return faust.SASLCredentials(
            username=connection.sasl_username,
            password=connection.sasl_password,
            mechanism=connection.sasl_mechanism,
            ssl_context=connection.ssl_context,
        )
    return faust.SSLCredentials(connection.ssl_context) if connection.ssl_context else None
