"""The past as a running board offers it: the history, kept surveyed in the background."""

import asyncio

from msgspec import Struct

from monitor.board.fleet import Fleet
from monitor.history.episodes import History, Period
from monitor.history.listing import Listed, listed
from monitor.history.retelling import Choice, retell
from monitor.history.sources import Source, while_reachable
from monitor.history.survey import survey
from monitor.reports.debrief.course import Course

PATIENCE_S = 0.7  # a listing waits this long for its peak sizes
FIRST_PAGE = 100


class Listing(Struct):
    total: int
    reading: bool  # sizes and durations may yet grow
    episodes: list[Listed]


class Archive:
    def __init__(self, fleet: Fleet, source: Source) -> None:
        self.fleet, self.source, self.history = fleet, source, History()
        self._survey: asyncio.Task[None] | None = None

    def refresh(self) -> asyncio.Task[None]:
        if self._survey is None or self._survey.done():
            self._survey = asyncio.create_task(self._survey_all())
        return self._survey

    async def _survey_all(self) -> None:
        episodes = self.history.within(Period())
        for part in (episodes[:FIRST_PAGE], episodes[FIRST_PAGE:]):
            await survey(self.source, part, self.fleet.take_ending)

    async def listing(self, period: Period, limit: int) -> Listing:
        reading = True
        if not self.fleet.trouble:
            done, _ = await asyncio.wait([self.refresh()], timeout=PATIENCE_S)
            reading = not done
            await asyncio.gather(*done)
        episodes = self.history.within(period)
        shown = listed(self.fleet.plant, episodes[:limit], self.fleet.actions)
        return Listing(len(episodes), reading, shown)

    async def retell(self, choice: Choice) -> Course:
        fleet = self.fleet
        if fleet.trouble:
            raise ConnectionError(fleet.trouble)
        async with while_reachable(lambda: fleet.trouble):
            return await retell(self.source, self.history, fleet.site, choice, fleet.actions)
