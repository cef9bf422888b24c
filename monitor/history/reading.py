"""The past, read from Kafka once, for a command. It only reads, and makes no topic."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from monitor.errors import InputError
from monitor.history.episodes import History
from monitor.history.listing import Listed, listed
from monitor.history.retelling import Choice, retell
from monitor.history.sources import Source, T, Topics, decoded, while_reachable, written_at
from monitor.history.survey import survey
from monitor.kafka.connection import Connection
from monitor.messages import Action, Alert
from monitor.plant import Plant
from monitor.reports.debrief.course import Course
from monitor.site import Site


async def read_episodes(connection: Connection, plant: Plant, choice: Choice) -> list[Listed]:
    async with _past(connection) as (source, history, actions):
        episodes = [history.find(choice.episode)] if choice.episode else history.within(choice)
        await survey(source, episodes)
    still = set(history.within(choice))  # one that seemed open may have ended before the period
    return listed(plant, [each for each in episodes if each in still], actions)


async def read_course(connection: Connection, site: Site, choice: Choice) -> Course:
    async with _past(connection, "snapshots") as (source, history, actions):
        return await retell(source, history, site, choice, actions)


@asynccontextmanager
async def _past(
    connection: Connection, *more: str
) -> AsyncIterator[tuple[Source, History, list[Action]]]:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every lost connection
    async with (
        connection.cluster("alerts", "actions", "assessments", *more) as cluster,
        while_reachable(lambda: cluster.trouble),
    ):
        source, history = Topics(cluster), History()
        if not source.places("alerts"):
            raise InputError(
                f"Kafka at {connection.broker} has no topic {connection.topic('alerts')}. "
                "Has a worker run there, and is --topic-prefix right?"
            )
        alerts = await _all(source, "alerts", Alert)
        for at, partition, alert in sorted(alerts, key=lambda each: each[0]):
            history.take(alert, at, partition)
        actions = {each.id: each for *_, each in await _all(source, "actions", Action)}
        yield source, history, list(actions.values())


async def _all(source: Source, topic: str, kind: type[T]) -> list[tuple[float, int, T]]:
    return [
        (written_at(record), place.partition, message)
        for place in source.places(topic)
        async for records in source.read(place)
        for record in records
        if (message := decoded(record, kind))
    ]
