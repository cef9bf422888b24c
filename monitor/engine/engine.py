"""The engine's front: it keeps the units, and runs each batch through the stages in order.

The models examine a batch, the site's rules are run on it, alarms are raised and cleared, and
assessments are written. The rules need no model, and each model needs only those before it.
"""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain

import numpy as np

from monitor.alarms.catalogue import Alarm, alarms_of
from monitor.alarms.conditions import Conditions
from monitor.alarms.lifecycle import Annunciator
from monitor.alarms.rulebook import Rulebook
from monitor.alarms.scenarios import scenario_text
from monitor.alarms.texts import Texts
from monitor.alarms.timers import Timers
from monitor.batching import batched
from monitor.bundle import Bundle
from monitor.engine.assessments import Assessor
from monitor.engine.batch import Arrival, Batch
from monitor.engine.checkpoint import Checkpoints
from monitor.engine.findings import Findings
from monitor.engine.forecasts import Draft, Form
from monitor.engine.model_state import ModelStates
from monitor.engine.models import Models, NoModels
from monitor.engine.unit import Unit, blank_state
from monitor.engine.units import Units
from monitor.messages import Alert, Assessment, SetAside, Snapshot
from monitor.site import Site, load_site

ROWS = 512  # snapshots that go through the stages together; more would not fit the cache
PIECE = 32  # assessments that are handed on together
RETRY_S = 600  # after which the models are tried again on a unit that they failed on

OnFailure = Callable[[str, Exception], None]
Results = list[Draft | SetAside]


class Engine:
    """Gives the same results however the snapshots are grouped into calls, or units interleaved."""

    def __init__(self, bundle: Bundle, site: Site | None = None) -> None:
        self.site = site = site or load_site(None, bundle.plant)
        self.plant = plant = site.plant
        self.models, self._no_models = Models(bundle), NoModels(plant)
        self._blank_state = blank_state(self.models.examiner.fields)
        timers, alarms = Timers(), alarms_of(site)
        self._rulebook = Rulebook(site, timers, bundle.models)
        self._conditions = Conditions(self._rulebook)
        self._annunciator = Annunciator(alarms, timers)
        self._assessor = Assessor(self._rulebook)
        self._checkpoints = Checkpoints(
            ModelStates(bundle, self.models.examiner), site, alarms, timers
        )
        self._blank = Unit(None, self._blank_state.tobytes(), timers.row({}))
        self._units = Units(site, self._blank)
        self._on_failure: OnFailure | None = None

    def fresh(self, on_failure: OnFailure | None = None) -> "Engine":
        """An engine with no units, which shares this one's models.

        With `on_failure`, an exception costs only the unit that caused it, which gets an alert.
        """
        twin = copy.copy(self)
        twin._units, twin._on_failure = Units(self.site, self._blank), on_failure
        return twin

    def rehearse(self) -> None:
        """Compile or load the loops now, and not when a live unit has its first accident."""
        middle = self.plant.from_levels(self.plant.to_levels(self.plant.stops).mean(axis=0))
        values = dict(zip(self.plant.tags[1:], middle[1:].tolist(), strict=True))
        snapshots = [Snapshot("", self.plant.period_s * tick, values) for tick in range(3)]
        for batch in snapshots[:1], snapshots:  # one row and several are laid out differently
            list(self.fresh(lambda *_: None).pieces(batch, "json"))

    @property
    def units(self) -> Collection[str]:
        """Those that have a live run."""
        return self._units.live.keys()

    @property
    def feed_alerts(self) -> list[Alert]:
        """Those that the last snapshots raised or cleared. They are in no assessment."""
        return self._units.feed_alerts

    def assess(self, snapshots: Sequence[Snapshot]) -> list[Assessment | SetAside]:
        """One result for each snapshot, in the same order."""
        return list(chain.from_iterable(self.pieces(snapshots)))

    def pieces(
        self, snapshots: Sequence[Snapshot], forecasts: Form = "lists"
    ) -> Iterator[list[Assessment | SetAside]]:
        """The same in pieces. All snapshots are applied now, but forecasts are spelt out as taken.

        So a taker that drops each piece stays in the cache.
        """
        self._units.feed_alerts = []
        results: Results = [SetAside.FAILED] * len(snapshots)
        rounds: list[list[Arrival]] = []  # units side by side share each step's overhead
        turns: dict[str, int] = {}
        for place, snapshot in enumerate(snapshots):
            arrival = self._units.admit(snapshot, place)
            if isinstance(arrival, Arrival):
                turn = turns[snapshot.unit] = turns.get(snapshot.unit, -1) + 1
                if turn == len(rounds):
                    rounds.append([])
                rounds[turn].append(arrival)
            else:
                results[place] = arrival
        for chunk in _chunks(chain.from_iterable(rounds)):
            if self._on_failure:
                self._isolating(chunk, results, self._on_failure)
            else:
                self._assess(chunk, results)
        return self._finished(results, forecasts)

    def _finished(self, results: Results, form: Form) -> Iterator[list[Assessment | SetAside]]:
        results.reverse()  # so that each is let go as it is taken
        for piece in batched((results.pop() for _ in range(len(results))), PIECE):
            self._assessor.forecasts.fill([x for x in piece if isinstance(x, tuple)], form)
            yield [each[0] if isinstance(each, tuple) else each for each in piece]

    def standing(self, unit: str) -> list[Alert]:
        return self._units.live[unit].alerts if unit in self.units else []

    def forget(self, unit: str) -> None:
        self._units.forget(unit)

    def save(self, unit: str) -> bytes | None:
        """Of a unit whose runs have ended too, for as long as it is remembered."""
        watch = self._units.get(unit)
        return self._checkpoints.encode(watch) if watch else None

    def restore(self, unit: str, data: bytes) -> None:
        self._units.put(unit, self._checkpoints.decode(data))

    def _assess(self, arrivals: list[Arrival], results: Results, by_rules: bool = False) -> None:
        """If this raises, all that it has changed of the units is their transients."""
        for arrival in arrivals:
            if arrival.former:
                arrival.unit.timers = self._annunciator.inherited(arrival.former)
            if arrival.calibrated and "learnt" in self.models.examiner.fields:
                state = self._blank_state.copy()
                state["learnt"] = np.frombuffer(arrival.calibrated.state, state.dtype)["learnt"]
                arrival.unit.state = state.tobytes()
        batch = Batch(arrivals, self._blank_state.dtype, self.plant.period_s)
        found = self._no_models(batch) if by_rules else self.models(batch)
        for arrival, draft in zip(batch.arrivals, self._report(found), strict=True):
            results[arrival.place] = draft

    def _report(self, found: Findings) -> list[Draft]:
        ruled = self._rulebook(found)

        def wording(row: int, alarm: Alarm) -> str:
            if alarm.kind == "scenario":
                return scenario_text(self.plant, found, row, alarm)
            return Texts(self._rulebook, found, ruled)(row, alarm)

        conditions = self._conditions(found, ruled)
        announced = self._annunciator(found.batch, conditions, wording)
        drafts = self._assessor(found, ruled, announced)
        found.batch.store()
        for unit, standing in announced.standing.items():
            unit.standing, unit.orphans = standing, []
        return drafts

    def _isolating(self, arrivals: list[Arrival], results: Results, tell: OnFailure) -> None:
        """Try the units together, then each alone. One that fails alone goes on by the rules."""
        sound = [each for each in arrivals if each.unit.retry_tick is None]
        alone = [each for each in arrivals if each.unit.retry_tick is not None]
        try:
            if sound:
                self._assess(sound, results)
        except Exception:
            alone = arrivals
            for arrival in sound:  # it may have been left half way, and is found again
                arrival.unit.transient = None
        for arrival in alone:
            unit = arrival.unit
            for by_rules in (False, True)[arrival.tick < (unit.retry_tick or 0) :]:
                try:
                    self._assess([arrival], results, by_rules)
                except Exception as error:
                    tell(arrival.snapshot.unit, error)
                    self._units.fail(arrival, error)
                    unit.state, unit.transient = self._blank.state, None
                    unit.retry_tick = arrival.tick + round(RETRY_S / self.plant.period_s) + 1
                else:
                    unit.retry_tick = unit.retry_tick if by_rules else None
                    break


def _chunks(arrivals: Iterator[Arrival]) -> Iterator[list[Arrival]]:
    """Two runs of one unit must not share a batch, since each reads the other's alarms."""
    chunk: list[Arrival] = []
    units: dict[str, Unit] = {}
    for arrival in arrivals:
        name = arrival.snapshot.unit
        if units.setdefault(name, arrival.unit) is not arrival.unit or len(chunk) == ROWS:
            yield chunk
            chunk, units = [], {name: arrival.unit}
        chunk.append(arrival)
    if chunk:
        yield chunk
