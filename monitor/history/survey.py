"""Reads the assessments that episodes want, and skips the stretches between them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import aclosing

from monitor.history.episodes import Episode
from monitor.history.sources import Source, decoded, written_at
from monitor.kafka.cluster import Place
from monitor.messages import Assessment

Ending = Callable[[Assessment, float], object]  # told of each run's last assessment


async def survey(source: Source, episodes: Iterable[Episode], ending: Ending | None = None) -> None:
    """Each partition is read once at most, and a later survey goes on where this one stops."""
    by_partition: dict[int, list[Episode]] = defaultdict(list)
    for episode in episodes:
        if episode.wants_reading:
            by_partition[episode.partition].append(episode)
    for place in source.places("assessments"):
        waiting = sorted(by_partition[place.partition], key=lambda each: -each.read_to)
        while waiting and await _read_on(source, place, waiting, ending):
            pass


async def _read_on(
    source: Source, place: Place, waiting: list[Episode], ending: Ending | None
) -> bool:
    """From the earliest episode, until none is under way. False at the partition's end."""
    earliest = waiting.pop()
    active = {earliest: earliest.read_to}  # each with how far it has been read
    async with aclosing(source.read(place, earliest.read_to)) as batches:
        async for records in batches:
            reached = written_at(records[-1])
            while waiting and waiting[-1].read_to <= reached:
                episode = waiting.pop()
                active[episode] = episode.read_to
            by_key: dict[bytes | None, list[Episode]] = defaultdict(list)
            for episode in active:
                by_key[episode.first.unit.encode()].append(episode)
                episode.unseen += len(records)
            for record in records:
                if record.key in by_key and (said := decoded(record, Assessment)):
                    for episode in by_key[record.key]:
                        episode.see(said, written_at(record))
                    if said.last and ending:
                        ending(said, written_at(record))
            # One that a late alert has set back waits for the next survey.
            moved = [each for each, read_to in active.items() if each.read_to == read_to]
            for episode in moved:
                episode.read_to = reached
            active = {each: reached for each in moved if each.wants_reading}
            if not active:
                return True
    return False
