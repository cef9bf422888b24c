"""Runs the trials, and gathers their figures."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Struct

from export.data.dataset import Run, load_runs
from export.evaluation import diagnosis, trials
from export.evaluation.diagnosis import Bin, Rate, RunScores, Scores
from export.evaluation.outlook import (
    ForecastScores,
    PrognosisScores,
    forecast_scores,
    prognosis_scores,
)
from export.evaluation.trials import Trial
from export.progress import tracked
from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.errors import InputError
from producers.simulation.delivery import DISTURBANCES, SITE

FORMAT = 1
JOINED_LATE = "joined late"  # at which a run that settles has nothing left to show
LOST_SHARES = (0.1, 0.2, 0.35, 0.5)


class LeftOut(Struct):
    """A bundle retrained without one scenario: the shares of snapshots that it tags unknown."""

    scenario: str
    own: float
    others: float


class Evaluation(Struct):
    bundle: str
    seed: int
    conditions: dict[str, Scores]
    lost: dict[float, Scores]  # by the share of instruments lost
    scenarios: dict[str, Scores]  # this and the rest are under the first condition
    confusion: dict[str, dict[str, float]]
    calibration: list[Bin]
    forecast: list[ForecastScores]
    prognosis: list[PrognosisScores]
    left_out: list[LeftOut]
    runs: dict[str, list[RunScores]]  # by condition
    rates: dict[str, dict[str, Rate]]
    format: int = FORMAT


def unseen_runs(bundle: Bundle, runs: list[Run], data: Path) -> list[Run]:
    seen = {checksum for part in bundle.runs.values() for checksum in part.values()}
    unseen = [run for run in runs if run.checksum not in seen]
    if not unseen or (bundle.plant.scenarios and all(run.healthy for run in unseen)):
        raise InputError(
            f"{data}: the bundle was trained on every run with a fault. "
            "List other runs, or mark some in the manifest's test column before training"
        )
    return unseen


def evaluate(
    bundle: Bundle, data: Path, seed: int = 0, leave_out: bool = False, noise: bool | None = None
) -> Evaluation:
    """Noise and a site's disturbances are added where `noise` says so, or the runs have none."""
    plant, engine, rng = bundle.plant, Engine(bundle), np.random.default_rng(seed)
    every = load_runs(data, plant)
    unseen = unseen_runs(bundle, every, data)
    runs = [trials.until_settled(plant, run) for run in unseen]
    noise = trials.needs_noise(plant, runs) if noise is None else noise
    plain = partial(trials.noisy, plant, rng=rng) if noise else trials.as_recorded
    makers: dict[str, Callable[[Run], Trial]] = {"noise" if noise else "as recorded": plain}
    if noise:
        at_a_site = partial(trials.at_a_site, plant, rng=rng)
        makers |= {name: partial(at_a_site, disturbances=[name]) for name in DISTURBANCES}
        makers["site"] = partial(at_a_site, disturbances=SITE)
    makers["one lying instrument"] = lambda run: trials.with_liar(plant, plain(run), rng)
    makers[JOINED_LATE] = lambda run: trials.joined_late(plain(run), rng)

    lasting = [run for run in runs if not trials.settles(plant, run)] or runs
    first: list[Trial] = []
    conditions, each_run = {}, {}
    for name in tracked(list(makers), "Conditions"):
        own = lasting if name == JOINED_LATE else runs
        tried = trials.assessed(engine, list(map(makers[name], own)))
        first, conditions[name] = first or tried, diagnosis.scores(tried, plant.period_s)
        each_run[name] = [diagnosis.run_scores(trial, plant.period_s) for trial in tried]
    lost = {0.0: next(iter(conditions.values()))}
    for share in tracked(LOST_SHARES, "Lost instruments"):
        tried = [trials.with_losses(plant, plain(run), share, rng) for run in runs]
        lost[share] = diagnosis.scores(trials.assessed(engine, tried), plant.period_s)
    left_out = []
    if leave_out:
        from export.evaluation.novelty import left_out_in_turn  # needs the train extra

        left_out = [LeftOut(*each) for each in left_out_in_turn(bundle, every, unseen, seed)]
    groups, forecasts = diagnosis.by_scenario(first).items(), bundle.has("forecaster")
    return Evaluation(
        bundle.id,
        seed,
        conditions,
        lost,
        {name: diagnosis.scores(own, plant.period_s) for name, own in groups},
        diagnosis.confusion(first),
        diagnosis.calibration(first),
        forecast_scores(plant, first) if forecasts else [],
        [prognosis_scores(plant, event, first) for event in plant.events if forecasts],
        left_out,
        each_run,
        {name: diagnosis.rates(own) for name, own in each_run.items()},
    )
