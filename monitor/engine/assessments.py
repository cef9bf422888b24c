"""Turns a batch's findings into messages."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from monitor.engine.findings import Findings
from monitor.engine.safety import STATUSES, Safety, statuses
from monitor.engine.sensors import GOOD, STATES
from monitor.engine.transient import Verdict
from monitor.messages import (
    UNKNOWN,
    Alert,
    Assessment,
    Forecast,
    Hypothesis,
    Prognosis,
    Scenario,
    SensorState,
    Severity,
    Size,
)
from monitor.plant import Plant

RANKED = 3
EXPECTED = 0.05  # the least probability at which an event is reported


class Assessor:
    def __init__(self, plant: Plant, safety: Safety) -> None:
        self.plant, self.safety = plant, safety
        self.labels = [*plant.labels, UNKNOWN]
        self.functions = [each.name for each in plant.safety_functions]
        # Values are given to a tenth of their noise, or finer.
        finest = plant.noise * np.where(plant.relative, plant.stops[0], 1)
        self.precision = 10 ** np.maximum(1 - np.floor(np.log10(finest)), 0)
        self.horizons = [int(h) if h == int(h) else h for h in plant.forecast.horizons_s]

    def __call__(
        self, found: Findings, alerts: list[list[Alert]], standing: list[list[str]]
    ) -> Iterator[Assessment]:
        colours = statuses(found.safety).tolist()
        parts = zip(
            found.batch.arrivals,
            self._scenarios(found),
            self._severities(found),
            self._forecasts(found),
            self._prognoses(found),
            *self._sensors(found),
            [
                dict(zip(self.functions, map(STATUSES.__getitem__, row), strict=True))
                for row in colours
            ],
            self.safety.stages(found.values),
            alerts,
            standing,
            strict=True,
        )
        for arrival, *fields in parts:
            snapshot = arrival.snapshot
            yield Assessment(snapshot.unit, arrival.unit.run, snapshot.time, *fields, snapshot.last)  # type: ignore[misc]

    def _scenarios(self, found: Findings) -> Iterator[Scenario]:
        probabilities = found.diagnosis.probabilities
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :RANKED]
        shares = np.take_along_axis(probabilities, order, axis=1).round(4).tolist()
        rows = zip(order.tolist(), shares, found.diagnosis.verdicts, strict=True)
        for row, (labels, chances, verdict) in enumerate(rows):
            ranked = [
                Hypothesis(self.labels[a], b) for a, b in zip(labels, chances, strict=True) if b
            ]
            onset = None
            if verdict and verdict.label == labels[0] and verdict.label:
                arrival = found.batch.arrivals[row]
                age_s = (arrival.tick - verdict.onset) * self.plant.period_s
                onset = round(arrival.snapshot.time - age_s, 3)
            yield Scenario(ranked[0].label, ranked[0].probability, ranked, onset)

    def _severities(self, found: Findings) -> Iterator[Severity | None]:
        troubled = set(np.flatnonzero(found.states.any(axis=1)).tolist())
        rows = zip(found.diagnosis.verdicts, found.labels.tolist(), strict=True)
        for row, (verdict, label) in enumerate(rows):
            if verdict is None or verdict.size is None or verdict.label != label:
                yield None
                continue
            kind, (mean, low, high) = self.plant.scenarios[label - 1], verdict.size
            physical = None
            if kind.size_unit:
                scale = kind.size_per_point
                physical = Size(mean * scale, low * scale, high * scale, kind.size_unit)
            restore = self._most_missed(verdict, found.states[row]) if row in troubled else None
            yield Severity(mean, low, high, physical, restore)

    def _most_missed(self, verdict: Verdict, states: np.ndarray) -> str | None:
        gains = verdict.information * (states != GOOD)
        return self.plant.tags[gains.argmax()] if gains.any() else None

    def _forecasts(self, found: Findings) -> Iterator[Forecast]:
        precision = self.precision[self.plant.forecast_columns, None]
        bands = np.rint(found.outlook.bands * precision) / precision
        series = iter(bands.reshape(-1, len(self.horizons)).tolist())
        tables = map(dict, map(zip, repeat(self.plant.forecast.tags), repeat(series)))
        for trusted in found.trusted.tolist():
            yield Forecast(self.horizons, next(tables), next(tables), next(tables), trusted)

    def _prognoses(self, found: Findings) -> list[dict[str, Prognosis]]:
        outlook = found.outlook
        expected = (outlook.chances >= EXPECTED) & ~found.happened & (found.labels[:, None] > 0)
        expected &= ~found.diagnosis.blind[:, None]
        prognoses: list[dict[str, Prognosis]] = [{} for _ in expected]
        chances = outlook.chances[expected].round(3).tolist()
        seconds = outlook.seconds[expected].round(1).tolist()
        places = np.argwhere(expected).tolist()
        for (row, event), chance, times in zip(places, chances, seconds, strict=True):
            prognoses[row][self.plant.events[event].name] = Prognosis(chance, *times)
        return prognoses

    def _sensors(
        self, found: Findings
    ) -> tuple[list[dict[str, SensorState]], list[dict[str, float]]]:
        states: list[dict[str, SensorState]] = [{} for _ in found.states]
        estimates: list[dict[str, float]] = [{} for _ in found.states]
        bad = found.states != GOOD
        rounded = (np.rint(found.estimates * self.precision) / self.precision)[bad].tolist()
        cells = zip(np.argwhere(bad).tolist(), found.states[bad].tolist(), rounded, strict=True)
        for (row, column), state, estimate in cells:
            states[row][self.plant.tags[column]] = STATES[state]
            if estimate == estimate:
                estimates[row][self.plant.tags[column]] = estimate
        return states, estimates
