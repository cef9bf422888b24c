"""Is a transient that was never trained called unknown? Leave each scenario out in turn and see."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from export.data.dataset import Run
from export.evaluation.diagnosis import scores
from export.evaluation.trials import assessed, at_a_site, until_settled
from export.training.normal import fit_scaling
from export.training.train import QUICK, train_diagnosis, with_scenarios
from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.errors import InputError


def left_out_in_turn(
    bundle: Bundle, runs: list[Run], unseen: list[Run], seed: int
) -> Iterator[tuple[str, float, float]]:
    """The models that have a say in the tag are retrained at quick effort. Units have offsets."""
    training = [run for run in runs if run not in unseen]
    names = {run.scenario for run in training if not run.healthy}
    if len(names) < 2:
        raise InputError("--leave-out needs the bundle's training runs, of two scenarios or more")
    rng = np.random.default_rng(seed)
    for name in (label for label in bundle.plant.labels if label in names):
        plant = with_scenarios(bundle.plant, names - {name})
        rest = [run for run in training if run.scenario != name]
        files = train_diagnosis(plant, rest, fit_scaling(plant, rest), QUICK, seed)
        engine = Engine(replace(bundle, plant=plant, files=files, objects={}))
        # A scenario of one run has no test run, but left out, its training run is unseen too.
        own = [r for r in unseen if r.scenario == name] or [r for r in runs if r.scenario == name]
        others = [run for run in unseen if run.scenario != name]
        groups = ([until_settled(bundle.plant, run) for run in each] for each in (own, others))
        trials = (
            each and assessed(engine, [at_a_site(plant, run, rng, ["offsets"]) for run in each])
            for each in groups
        )
        shares = [scores(each, plant.period_s).unknown if each else np.nan for each in trials]
        yield name, shares[0], shares[1]
