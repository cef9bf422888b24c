"""Turns a batch's findings into messages."""

from collections.abc import Iterator
from itertools import compress, islice, repeat

import numpy as np

from monitor.alarms.lifecycle import Announced
from monitor.alarms.rulebook import Rulebook, Rulings
from monitor.alarms.status import Statuses
from monitor.engine.findings import Findings
from monitor.messages import (
    UNKNOWN,
    Assessment,
    Forecast,
    Hypothesis,
    Prognosis,
    Scenario,
    Severity,
    Size,
)
from monitor.models.severity.transient import Verdict
from monitor.models.validation import GOOD, MISSING, STATES

RANKED = 3
EXPECTED = 0.05  # the least probability at which an event is reported

Draft = tuple[Assessment, np.ndarray]  # with an empty forecast, and the bands that will fill it


class Assessor:
    def __init__(self, book: Rulebook) -> None:
        self.plant = plant = book.plant
        self._status = Statuses(book).of
        self.labels = np.array([*plant.labels, UNKNOWN], object)
        self._events = [each.name for each in plant.events]
        self._unlisted = np.where(np.isin(plant.tags, book.site.absent), MISSING, GOOD)
        # Values are given to a tenth of their noise, or finer.
        finest = plant.noise * np.where(plant.relative, plant.stops[0], 1)
        self.precision = 10 ** np.maximum(1 - np.floor(np.log10(finest)), 0)
        self._band_precision = self.precision[plant.forecast_columns, None]
        self.horizons = [int(h) if h == int(h) else h for h in plant.forecast.horizons_s]

    def __call__(self, found: Findings, ruled: Rulings, announced: Announced) -> list[Draft]:
        count, horizons = len(found.states), self.horizons if found.outlook else []
        truths, width = ruled.truths.tobytes(), ruled.truths.shape[2]
        rows = zip(
            found.batch.arrivals,
            [self._status(truths[at : at + width]) for at in range(0, len(truths), 2 * width)],
            self._scenarios(found),
            self._severities(found),
            ruled.trusted.tolist(),
            ruled.happened.tolist(),
            announced.changes,
            announced.ids,
            strict=True,
        )
        assessments = [
            Assessment(
                arrival.snapshot.unit,
                arrival.unit.run,
                arrival.snapshot.time,
                scenario,
                severity,
                Forecast(horizons, {}, {}, {}, trusted),
                {},
                {},
                {},
                status.safety.copy(),
                status.stage,
                alerts,
                standing,
                arrival.snapshot.last,
                barriers=status.barriers.copy(),
                happened=[*compress(self._events, happened)],
                caveats=status.caveats.copy(),
                date=arrival.snapshot.date,
            )
            for arrival, status, scenario, severity, trusted, happened, alerts, standing in rows
        ]
        self._add_sensors(assessments, found)
        if not found.outlook:
            return list(zip(assessments, np.empty((count, 0)), strict=True))
        self._add_prognoses(assessments, found, ruled)
        bands = np.rint(found.outlook.bands * self._band_precision) / self._band_precision
        return list(zip(assessments, bands.reshape(count, -1, len(horizons)), strict=True))

    def finished(self, assessment: Assessment, bands: np.ndarray) -> Assessment:
        forecast, tags, series = assessment.forecast, self.plant.forecast.tags, iter(bands.tolist())
        for table in forecast.median, forecast.low, forecast.high:
            table.update(zip(tags, series))  # noqa: B905 (each takes its share of the series)
        return assessment

    def _scenarios(self, found: Findings) -> Iterator[Scenario]:
        if not found.diagnosis:
            yield from (Scenario(UNKNOWN, 1, [Hypothesis(UNKNOWN, 1)], None) for _ in found.labels)
            return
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
        if not found.diagnosis:
            yield from repeat(None, len(found.labels))
            return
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

    def _add_prognoses(
        self, assessments: list[Assessment], found: Findings, ruled: Rulings
    ) -> None:
        outlook, diagnosis = found.outlook, found.diagnosis
        if not (outlook and diagnosis and found.abnormal.any()):
            return
        expected = (outlook.chances >= EXPECTED) & ~(ruled.happened | found.implied)
        expected &= (found.abnormal & ~diagnosis.blind)[:, None]
        chances = outlook.chances[expected].round(3).tolist()
        seconds = outlook.seconds[expected].round(1).tolist()
        rows, events = (each.tolist() for each in expected.nonzero())
        for row, event, chance, times in zip(rows, events, chances, seconds, strict=True):
            assessments[row].prognosis[self._events[event]] = Prognosis(chance, *times)

    def _add_sensors(self, assessments: list[Assessment], found: Findings) -> None:
        if not np.count_nonzero(found.states):
            return
        bad = (found.states != GOOD) & (found.states != self._unlisted)
        rounded = (np.rint(found.estimates * self.precision) / self.precision)[bad].tolist()
        rows, columns = (each.tolist() for each in bad.nonzero())
        cells = zip(rows, columns, found.states[bad].tolist(), rounded, strict=True)
        for row, column, state, estimate in cells:
            assessment, tag = assessments[row], self.plant.tags[column]
            assessment.sensors[tag] = STATES[state]
            if estimate == estimate:
                assessment.estimates[tag] = estimate
