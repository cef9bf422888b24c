"""Turns a batch's findings into messages."""

from collections.abc import Iterator
from itertools import compress, islice, repeat

import numpy as np

from monitor.alarms.lifecycle import Announced
from monitor.alarms.rulebook import Rulebook, Rulings
from monitor.alarms.scenarios import leading_signs
from monitor.alarms.status import Statuses
from monitor.engine.findings import Findings
from monitor.engine.forecasts import Draft, Forecasts
from monitor.messages import (
    NORMAL,
    UNKNOWN,
    Assessment,
    Calibration,
    Departure,
    Estimate,
    Fault,
    Forecast,
    Hypothesis,
    Learnt,
    Prognosis,
    Scenario,
    Severity,
    Size,
)
from monitor.models import calibration, tuning
from monitor.models.validation import GOOD, MISSING, STATES
from monitor.models.verdict import Finding, Verdict

RANKED = 3
EXPECTED = 0.05  # the least probability at which an event is reported
CALIBRATION_EVERY_S = 600


class Assessor:
    def __init__(self, book: Rulebook) -> None:
        self.plant = plant = book.plant
        self._status = Statuses(book).of
        self.labels = [*plant.labels, UNKNOWN]
        self._events = [each.name for each in plant.events]
        self._quantities = [each.name for each in plant.inferred]
        self._unlisted = np.where(np.isin(plant.tags, book.site.absent), MISSING, GOOD)
        # Values are given to their noise's first digit, or finer.
        finest = plant.noise * np.where(plant.relative, plant.stops[0], 1)
        self.precision = 10 ** np.maximum(np.ceil(-np.log10(finest / 3)), 0)
        self.forecasts = Forecasts(plant, self.precision)

    def __call__(self, found: Findings, ruled: Rulings, announced: Announced) -> list[Draft]:
        count, horizons = len(found.states), self.forecasts.horizons if found.outlook else []
        truths, width = ruled.truths.tobytes(), ruled.truths.shape[2]
        rows = zip(
            found.batch.arrivals,
            [self._status(truths[2 * at * width : (2 * at + 1) * width]) for at in range(count)],
            ruled.trusted.tolist(),
            announced.changes,
            announced.ids,
            self._inferred(found),
            self._calibrations(found),
            repeat(None) if found.scores is None else map(Departure, _rounded(found.scores, 100)),
            strict=False,
        )
        assessments = [
            Assessment(
                arrival.snapshot.unit,
                arrival.unit.run,
                arrival.snapshot.time,
                Scenario(
                    NORMAL, tuning.UNDISTURBED, [Hypothesis(NORMAL, tuning.UNDISTURBED)], None
                ),
                None,
                Forecast(horizons, {}, {}, {}, trusted),
                {},
                {},
                {},
                status.safety.copy(),
                status.stage,
                alerts,
                standing,
                arrival.snapshot.last,
                inferred=inferred,
                barriers=status.barriers.copy(),
                calibration=learnt,
                departure=departure,
                caveats=status.caveats.copy(),
                date=arrival.snapshot.date,
            )
            for arrival, status, trusted, alerts, standing, inferred, learnt, departure in rows
        ]
        for row, event in zip(*(each.tolist() for each in ruled.happened.nonzero()), strict=True):
            assessments[row].happened.append(self._events[event])
        self._add_verdicts(assessments, found)
        self._add_sensors(assessments, found)
        if not found.outlook:
            return list(zip(assessments, np.empty((count, 0)), strict=True))
        self._add_prognoses(assessments, found, ruled)
        return list(zip(assessments, self.forecasts.rounded(found.outlook.bands), strict=True))

    def _inferred(self, found: Findings) -> Iterator[dict[str, Estimate]]:
        if found.inferred is None:
            yield from ({} for _ in found.blind)
            return
        numbers = iter(_rounded(found.inferred.ravel(), 10))
        estimates = map(Estimate, numbers, numbers, numbers)
        for blind in found.blind.tolist():
            own = dict(zip(self._quantities, estimates))  # noqa: B905 (each takes its share)
            yield {} if blind else own

    def _calibrations(self, found: Findings) -> Iterator[Calibration | None]:
        if found.learnt is None:
            yield from repeat(None)
            return
        every = max(CALIBRATION_EVERY_S // self.plant.period_s, 1)
        shares = _rounded(calibration.progress(found.learnt), 100)
        for row, (arrival, share) in enumerate(zip(found.batch.arrivals, shares, strict=True)):
            due = arrival.tick % every < arrival.elapsed and arrival.tick
            yield Calibration(share, self._instruments(found.learnt[row]) if due else None)

    def _instruments(self, table: np.ndarray) -> dict[str, Learnt]:
        plant = self.plant
        sizes = np.array([table[calibration.OFFSET], calibration.scatter(table)]) * plant.noise
        sizes[0, plant.relative] = np.expm1(sizes[0, plant.relative])
        offsets, scatters = _rounded(sizes, 10 * np.where(plant.relative, 100, self.precision))
        times_s = _rounded(calibration.correlation_readings(table) * plant.period_s, 1)
        learnt = zip(plant.tags, map(Learnt, offsets, scatters, times_s), strict=True)
        return dict(compress(learnt, table[calibration.READINGS].tolist()))

    def _add_verdicts(self, assessments: list[Assessment], found: Findings) -> None:
        for row, (verdict, assessment) in enumerate(zip(found.verdicts, assessments, strict=True)):
            if verdict:
                self._describe(assessment, verdict, found.batch.arrivals[row].tick)
        for row in found.unexplained.nonzero()[0].tolist():
            assessment = assessments[row]
            if found.blind[row]:
                assessment.scenario = Scenario(UNKNOWN, 1, [Hypothesis(UNKNOWN, 1)], None)
            elif assessment.departure and found.normal is not None:
                normal = _rounded(self.plant.from_levels(found.normal[row]), self.precision)
                expected = {self.plant.tags[at]: normal[at] for at in leading_signs(found, row)}
                assessment.unexplained, assessment.departure.expected = True, expected

    def _describe(self, assessment: Assessment, verdict: Verdict, tick: int) -> None:
        def on_clock(onset: float) -> float:
            return round(10 * (assessment.time - (tick - onset) * self.plant.period_s)) / 10

        labels, shares = self.labels, verdict.shares
        assessment.scenario = Scenario(
            labels[verdict.label],
            shares[verdict.label],
            [Hypothesis(labels[each], shares[each]) for each in islice(shares, RANKED)],
            on_clock(verdict.onset) if verdict.label else None,
        )
        assessment.faults = [
            Fault(labels[f.label], shares[f.label], on_clock(f.onset), self._severity(f))
            for f in verdict.faults
        ]
        assessment.severity = assessment.faults[0].severity if verdict.faults else None

    def _severity(self, fault: Finding) -> Severity | None:
        if not fault.size:
            return None
        kind, (mean, low, high) = self.plant.scenarios[fault.label - 1], fault.size
        scale, unit = kind.size_per_point, kind.size_unit
        physical = Size(mean * scale, low * scale, high * scale, unit) if unit else None
        restore = None if fault.restore is None else self.plant.tags[fault.restore]
        return Severity(mean, low, high, physical, restore)

    def _add_prognoses(
        self, assessments: list[Assessment], found: Findings, ruled: Rulings
    ) -> None:
        if not (found.outlook and np.count_nonzero(found.abnormal)):
            return
        expected = (found.outlook.chances >= EXPECTED) & ~(ruled.happened | found.implied)
        expected &= (found.abnormal & ~found.blind)[:, None]
        chances = _rounded(found.outlook.chances[expected], 1000)
        seconds = _rounded(found.outlook.seconds[expected], 10)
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


def _rounded(values: np.ndarray, precision: np.ndarray | float) -> list:
    return (np.rint(values * precision, dtype=float) / precision + 0.0).tolist()
