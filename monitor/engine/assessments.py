"""Turns a batch's findings into messages."""

from collections.abc import Iterator
from itertools import islice, repeat

import numpy as np

from monitor.alarms.safety import STATUSES, Safety, statuses
from monitor.engine.findings import Findings
from monitor.messages import (
    UNKNOWN,
    Alert,
    Assessment,
    Forecast,
    Hypothesis,
    Prognosis,
    SafetyStatus,
    Scenario,
    SensorState,
    Severity,
    Size,
)
from monitor.models.severity.transient import Verdict
from monitor.models.validation import GOOD, STATES
from monitor.plant import Plant

RANKED = 3
EXPECTED = 0.05  # the least probability at which an event is reported

Draft = tuple[Assessment, np.ndarray]  # with an empty forecast, and the bands that will fill it


class Assessor:
    def __init__(self, plant: Plant, safety: Safety) -> None:
        self.plant, self.safety = plant, safety
        self.labels = np.array([*plant.labels, UNKNOWN], object)
        self.functions = [each.name for each in plant.safety_functions]
        # Values are given to a tenth of their noise, or finer.
        finest = plant.noise * np.where(plant.relative, plant.stops[0], 1)
        self.precision = 10 ** np.maximum(1 - np.floor(np.log10(finest)), 0)
        self.horizons = [int(h) if h == int(h) else h for h in plant.forecast.horizons_s]

    def __call__(
        self, found: Findings, alerts: list[list[Alert]], standing: list[list[str]]
    ) -> Iterator[Draft]:
        snapshots = [arrival.snapshot for arrival in found.batch.arrivals]
        made = map(
            Assessment,
            [snapshot.unit for snapshot in snapshots],
            [arrival.unit.run for arrival in found.batch.arrivals],
            [snapshot.time for snapshot in snapshots],
            self._scenarios(found),
            self._severities(found),
            [Forecast(self.horizons, {}, {}, {}, each) for each in found.trusted.tolist()],
            self._prognoses(found),
            *self._sensors(found),
            self._safety(found),
            self.safety.stages(found.values),
            alerts,
            standing,
            [snapshot.last for snapshot in snapshots],
        )
        assessments = list(made)
        for assessment, snapshot in zip(assessments, snapshots, strict=True):
            assessment.date = snapshot.date
        precision = self.precision[self.plant.forecast_columns, None]
        bands = np.rint(found.outlook.bands * precision) / precision
        return zip(assessments, bands.reshape(len(bands), -1, len(self.horizons)), strict=True)

    def finished(self, assessment: Assessment, bands: np.ndarray) -> Assessment:
        forecast, tags, series = assessment.forecast, self.plant.forecast.tags, iter(bands.tolist())
        for table in forecast.median, forecast.low, forecast.high:
            table.update(zip(tags, series))  # noqa: B905 (each takes its share of the series)
        return assessment

    def _safety(self, found: Findings) -> Iterator[dict[str, SafetyStatus]]:
        colours = np.array(STATUSES, object)[statuses(found.safety)].tolist()
        return map(dict, map(zip, repeat(self.functions), colours))

    def _scenarios(self, found: Findings) -> Iterator[Scenario]:
        probabilities = found.diagnosis.probabilities
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :RANKED]
        shares = np.take_along_axis(probabilities, order, axis=1).round(4)
        best = map(Hypothesis, self.labels[order].flat, shares.ravel().tolist())
        rows = zip(order[:, 0].tolist(), found.diagnosis.verdicts, strict=True)
        for row, (label, verdict) in enumerate(rows):
            ranked = [each for each in islice(best, order.shape[1]) if each.probability]
            onset = None
            if verdict and verdict.label == label and label:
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

    def _prognoses(self, found: Findings) -> list[dict[str, Prognosis]]:
        outlook = found.outlook
        expected = (outlook.chances >= EXPECTED) & ~found.presumed & (found.labels[:, None] > 0)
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
