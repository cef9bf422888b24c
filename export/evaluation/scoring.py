"""Runs the trials, and gathers their figures."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from export.data.dataset import Run, load_runs
from export.evaluation.diagnosis import Bin, Scores, by_scenario, calibration, confusion, scores
from export.evaluation.outlook import (
    ForecastScores,
    PrognosisScores,
    forecast_scores,
    prognosis_scores,
)
from export.evaluation.trials import Trial, assessed, joined_late, noisy, with_liar, with_losses
from export.progress import tracked
from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.errors import InputError

FORMAT = 1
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
    scenarios: dict[str, Scores]  # this and the rest are with noise alone
    confusion: dict[str, dict[str, float]]
    calibration: list[Bin]
    forecast: list[ForecastScores]
    prognosis: list[PrognosisScores]
    left_out: list[LeftOut]
    format: int = FORMAT


def unseen_runs(bundle: Bundle, runs: list[Run], data: Path) -> list[Run]:
    seen = {checksum for part in bundle.runs.values() for checksum in part.values()}
    unseen = [run for run in runs if run.checksum not in seen]
    if all(run.healthy for run in unseen):
        raise InputError(
            f"{data}: the bundle was trained on every run with a fault. "
            "List other runs, or mark some in the manifest's test column before training"
        )
    return unseen


def evaluate(bundle: Bundle, data: Path, seed: int = 0, leave_out: bool = False) -> Evaluation:
    plant, engine, rng = bundle.plant, Engine(bundle), np.random.default_rng(seed)
    every = load_runs(data, plant)
    runs = unseen_runs(bundle, every, data)

    def fresh() -> list[Trial]:
        return [noisy(plant, run, rng) for run in runs]

    def tried(title: str, trials: list[Trial]) -> list[Trial]:
        return [assessed(engine, trial) for trial in tracked(trials, title)]

    def scored(title: str, trials: list[Trial]) -> Scores:
        return scores(tried(title, trials), plant.period_s)

    plain = tried("With noise", fresh())
    conditions = {
        "noise": scores(plain, plant.period_s),
        "one lying instrument": scored("With a liar", [with_liar(plant, t, rng) for t in fresh()]),
        "joined late": scored("Joined late", [joined_late(t, rng) for t in fresh()]),
    }
    lost = {0.0: conditions["noise"]}
    for share in LOST_SHARES:
        trials = [with_losses(plant, trial, share, rng) for trial in fresh()]
        lost[share] = scored(f"With {share:.0%} lost", trials)
    left_out = []
    if leave_out:
        from export.evaluation.novelty import left_out_in_turn  # needs the train extra

        left_out = [LeftOut(*each) for each in left_out_in_turn(bundle, every, runs, seed)]
    return Evaluation(
        bundle.id,
        seed,
        conditions,
        lost,
        {name: scores(own, plant.period_s) for name, own in by_scenario(plain).items()},
        confusion(plain),
        calibration(plain),
        forecast_scores(plant, plain),
        [prognosis_scores(plant, event, plain) for event in plant.events],
        left_out,
    )
