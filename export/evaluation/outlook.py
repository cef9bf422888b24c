"""Figures for the forecasts and the prognosis."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from export.evaluation.diagnosis import Bin, mean, reliability
from export.evaluation.trials import Trial
from monitor.messages import Prognosis
from monitor.plant import Condition, Plant
from monitor.rules import TRUE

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


def forecast_scores(plant: Plant, trials: list[Trial]) -> list[ForecastScores]:
    columns = [plant.tags.index(tag) for tag in plant.forecast.tags]
    spans = np.ptp(plant.stops, axis=0)[columns]
    bands = [_bands(trial) for trial in trials]
    found = []
    for index, horizon_s in enumerate(plant.forecast.horizons_s):
        ahead = round(horizon_s / plant.period_s)
        parts = []
        for trial, band in zip(trials, bands, strict=True):
            now = np.arange(max(trial.onset, 0) + 3, len(trial.clean) - ahead)
            actual = trial.readings[now], trial.truth[now + ahead], trial.readings[now + ahead]
            parts.append([*band[:, now, :, index], *(each[:, columns] for each in actual)])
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
    answers = [(said.probability if said else 0, left is not None) for _, said, left in cases]
    coming = [(age, said, left) for age, said, left in cases if left is not None]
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


def _cases(
    plant: Plant, event: Condition, trial: Trial
) -> Iterator[tuple[int, Prognosis | None, float | None]]:
    """Age, prognosis, and the seconds that were left, or None if the event did not come in time.

    A moment is left out, as censored, when the run ends too soon to tell.
    """
    holds = plant.rule(event.when)(trial.clean) == TRUE
    end = int(holds.argmax()) if holds.any() else len(holds) - 1
    for row in range(trial.onset + 1, end):
        left_s, said = (
            (end - row) * plant.period_s,
            trial.assessments[row].prognosis.get(event.name),
        )
        if left_s > plant.forecast.prognosis_s:
            yield row - trial.onset, said, None
        elif holds.any():
            yield row - trial.onset, said, left_s


def _holds(said: Prognosis | None, left_s: float) -> bool:
    return said is not None and said.low <= left_s <= said.high
