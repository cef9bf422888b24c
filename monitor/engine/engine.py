"""The engine's front: it keeps the units, and runs each batch through the stages in order."""

import copy
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

import numpy as np

from monitor.alarms.conditions import Conditions
from monitor.alarms.lifecycle import Annunciator, alarms_of
from monitor.alarms.rules import TRUE, Rules
from monitor.alarms.safety import Safety
from monitor.alarms.texts import Wording
from monitor.batching import batched
from monitor.bundle import Bundle
from monitor.engine.assessments import Assessor, Draft
from monitor.engine.batch import Arrival, Batch
from monitor.engine.checkpoint import Checkpoints
from monitor.engine.diagnosis import Tagger
from monitor.engine.findings import Findings
from monitor.engine.unit import Unit, blank_state, state_type
from monitor.engine.units import Roster
from monitor.messages import Alert, Assessment, SetAside, Snapshot
from monitor.models.forecast.forecaster import Forecaster
from monitor.models.validation import GOOD, Validator
from monitor.models.windows import Scaling
from monitor.site import Site, load_site

ROWS = 512  # snapshots that go through the stages together; more would not fit the cache
PIECE = 128  # assessments that are handed on together


class Engine:
    """Gives the same results however the snapshots are grouped into calls, or units interleaved."""

    def __init__(self, bundle: Bundle, site: Site | None = None) -> None:
        self.site = site = site or load_site(None, bundle.plant)
        self.plant = plant = site.plant
        normal = bundle.arrays("normal")
        self.scaling = Scaling(normal["centre"], normal["spread"])
        self.validator = Validator(bundle, self.scaling)
        self.tagger = Tagger(bundle)
        self.forecaster = Forecaster(bundle)
        self._safety = Safety(plant)
        self._events = Rules([plant.rule(event.when) for event in plant.events])
        alarms = alarms_of(plant)
        self._annunciator = Annunciator(alarms)
        self._conditions = Conditions(plant, self._safety)
        self._assessor = Assessor(plant, self._safety)
        self._state_type = state_type(plant, len(alarms))
        self._checkpoints = Checkpoints(bundle, alarms, self._state_type)
        self._roster = Roster(plant.period_s, blank_state(self._state_type).tobytes())

    def fresh(self) -> "Engine":
        """An engine with no units, which shares this one's models."""
        twin = copy.copy(self)
        twin._roster = Roster(self.plant.period_s, self._roster.blank)
        return twin

    @property
    def units(self) -> Collection[str]:
        return self._roster.units.keys()

    def assess(self, snapshots: Sequence[Snapshot]) -> list[Assessment | SetAside]:
        """One result for each snapshot, in the same order."""
        return list(chain.from_iterable(self.pieces(snapshots)))

    def pieces(self, snapshots: Sequence[Snapshot]) -> Iterator[list[Assessment | SetAside]]:
        """The same in pieces. All snapshots are applied now, but forecasts are spelt out as taken.

        They are four fifths of an assessment, so a taker that drops each piece stays in the cache.
        """
        results: dict[int, Draft | SetAside] = {}
        arrivals: list[tuple[int, Arrival]] = []
        turns: Counter[str] = Counter()
        for place, snapshot in enumerate(snapshots):
            unit = self._roster.admit(snapshot)
            if isinstance(unit, SetAside):
                results[place] = unit
            else:
                turns[snapshot.unit] += 1
                arrivals.append((turns[snapshot.unit], Arrival(unit, snapshot, unit.tick, place)))
        arrivals.sort(key=lambda each: each[0])  # units side by side share each step's overhead
        for chunk in _chunks([arrival for _, arrival in arrivals]):
            batch = Batch(chunk, self._state_type)
            places = (arrival.place for arrival in batch.arrivals)
            results.update(zip(places, self._report(self._examine(batch)), strict=True))
        ordered, finish = map(results.pop, range(len(snapshots))), self._assessor.finished
        done = (each if isinstance(each, SetAside) else finish(*each) for each in ordered)
        return batched(done, PIECE)

    def standing(self, unit: str) -> list[Alert]:
        return list(self._roster.units[unit].standing.values()) if unit in self.units else []

    def forget(self, unit: str) -> None:
        self._roster.units.pop(unit, None)

    def save(self, unit: str) -> bytes:
        return self._checkpoints.encode(self._roster.units[unit])

    def restore(self, unit: str, data: bytes) -> None:
        self._roster.units[unit] = self._checkpoints.decode(data)

    def _examine(self, batch: Batch) -> Findings:
        tags = self.plant.tags
        readings = chain.from_iterable(map(a.snapshot.values.get, tags) for a in batch.arrivals)
        values = np.fromiter(readings, float).reshape(-1, len(tags))
        windows, features, states = self.validator(batch, values)
        values[states != GOOD] = np.nan
        diagnosis = self.tagger.diagnose(batch, windows, features.table)

        features = self.validator.filled(features)
        estimates = np.clip(self.plant.from_levels(features.latest), *self.plant.stops)
        estimates[diagnosis.blind] = np.nan
        labels = diagnosis.probabilities.argmax(axis=1)
        happened = self._happened(batch, values, labels == 0)
        implied = self._events(np.where(np.isnan(values), estimates, values)) == TRUE
        return Findings(
            batch=batch,
            windows=windows,
            values=values,
            states=states,
            estimates=estimates,
            diagnosis=diagnosis,
            labels=labels,
            outlook=self.forecaster(features),
            happened=happened,
            presumed=happened | implied,
            safety=self._safety.truths(values),
        )

    def _happened(self, batch: Batch, values: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """An event has happened from when its rule is seen to hold until the plant is normal."""
        happened, lasting = self._events(values) == TRUE, ~normal[:, None]
        for rows, state in batch.rounds():
            happened[rows] |= state["happened"] & lasting[rows]
            state["happened"] = happened[rows]
        return happened

    def _report(self, found: Findings) -> Iterator[Draft]:
        wording = Wording(self.plant, self.tagger.network, found)
        alerts = self._annunciator(found.batch, *self._conditions(found), wording)
        found.batch.store()
        return self._assessor(found, *alerts)


def _chunks(arrivals: list[Arrival]) -> Iterator[list[Arrival]]:
    """A new run must not share a batch with the one that it replaces, whose alarms it clears."""
    chunk: list[Arrival] = []
    units: set[Unit] = set()
    for arrival in arrivals:
        if len(chunk) == ROWS or arrival.unit.former in units:
            yield chunk
            chunk, units = [], set()
        chunk.append(arrival)
        units.add(arrival.unit)
    if chunk:
        yield chunk
