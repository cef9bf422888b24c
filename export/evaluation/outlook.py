"""Figures for the forecasts and the prognosis."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from export.evaluation.diagnosis import Bin, mean, reliability
from export.evaluation.trials import Trial
from monitor.alarms.rules import TRUE
from monitor.messages import Prognosis
from monitor.plant import Condition, Plant

MOMENTS = (6, 30)  # ticks after the onset


class ForecastScores(Struct):
    horizon_s: float
    error_over_persistence: float  # mean absolute errors, as shares of each instrument's range
    coverage: float


class Timing(Struct):
    """Over the runs in which the event does come within the horizon."""

    after_onset_s: float
    runs: int
    median_error: float | None  # as a share of the time left. No prognosis counts as 1
    coverage: float | None


class PrognosisScores(Struct):
    event: str
    timings: list[Timing]
    coverage: float | None  # at every moment
    brier: float | None
    calibration: list[Bin]


class Case(NamedTuple):
    """One moment before an event."""

    age: int
    said: Prognosis | None
    left_s: float | None  # None if the event is not seen within the horizon
    whole: bool  # the run covers the whole horizon, so the moment is not censored


def forecast_scores(plant: Plant, trials: list[Trial]) -> list[ForecastScores]:
    columns = plant.forecast_columns
    spans = np.ptp(plant.stops, axis=0)[columns]
    bands = [_bands(trial) for trial in trials]
    found = []
    for index, horizon_s in enumerate(plant.forecast.horizons_s):
        ahead = round(horizon_s / plant.period_s)
        parts = []
        for trial, band in zip(trials, bands, strict=True):
            now = np.arange(max(trial.onset, 0) + 3, len(trial.clean) - ahead)
            actual = trial.readings[now], trial.truth[now + ahead], trial.readings[now + ahead]
            parts.append([*band[..., index][:, now], *(each[:, columns] for each in actual)])
        median, low, high, last, truth, reading = np.concatenate(parts, axis=1) / spans
        seen = np.isfinite(last + reading)
        if seen.any():
            error = np.abs(median - truth)[seen].mean() / np.abs(last - truth)[seen].mean()
            covered = ((low <= reading) & (reading <= high))[seen].mean()
            found.append(ForecastScores(horizon_s, float(error), float(covered)))
    return found


def _bands(trial: Trial) -> np.ndarray:
    forecasts = (each.forecast for each in trial.assessments)
    rows = [[list(band.values()) for band in (f.median, f.low, f.high)] for f in forecasts]
    return np.array(rows).swapaxes(0, 1)


def prognosis_scores(plant: Plant, event: Condition, trials: list[Trial]) -> PrognosisScores:
    cases = [case for trial in trials for case in _cases(plant, event, trial)]
    # Taking every event, but only the quiet hours that were recorded, would flatter the model.
    answers = [
        (c.said.probability if c.said else 0, c.left_s is not None) for c in cases if c.whole
    ]
    coming = [(c.age, c.said, c.left_s) for c in cases if c.left_s is not None]
    timings = []
    for moment in MOMENTS:
        own = [(said, left) for age, said, left in coming if age == moment]
        errors = [abs(said.seconds - left) / left if said else 1 for said, left in own]
        median = float(np.median(errors)) if own else None
        timings.append(
            Timing(moment * plant.period_s, len(own), median, mean(_holds(*x) for x in own))
        )
    return PrognosisScores(
        event.name,
        timings,
        mean(_holds(said, left) for _, said, left in coming),
        mean((stated - true) ** 2 for stated, true in answers),
        reliability(answers),
    )


def _cases(plant: Plant, event: Condition, trial: Trial) -> Iterator[Case]:
    holds, horizon_s = plant.rule(event.when)(trial.clean) == TRUE, plant.forecast.prognosis_s
    first = int(holds.argmax()) if holds.any() else np.inf
    for row in range(trial.onset + 1, int(min(first, len(holds)))):
        left_s, recorded_s = (first - row) * plant.period_s, (len(holds) - 1 - row) * plant.period_s
        said = trial.assessments[row].prognosis.get(event.name)
        yield Case(
            row - trial.onset,
            said,
            left_s if left_s <= horizon_s else None,
            recorded_s >= horizon_s,
        )


def _holds(said: Prognosis | None, left_s: float) -> bool:
    return said is not None and said.low <= left_s <= said.high
