"""The fast path against pgmpy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from export.training.reference import network_of, posterior
from monitor.engine import Engine
from monitor.models import tuning
from monitor.models.severity import fitting, leaves
from producers.simulation.drills import drill

pytestmark = pytest.mark.long

TICKS, ONSETS = np.array([29.0, 31, 32, 36, 42]), np.array([28, 29.5, 30, 30.75])
GAIN, BASELINE = 0.1, 0.4


@pytest.fixture(scope="module")
def network(bundle):
    return Engine(bundle).models.examiner.tracker.network


@settings(max_examples=6)
@given(
    scenario=st.sampled_from(["LOCA", "SGATR", "LLB", "LR"]),
    lost=st.floats(0, 0.95),
    seed=st.integers(0, 999),
)
def test_the_posterior_matches_under_random_losses(bundle, network, scenario, lost, seed):
    rng, plant, courses = np.random.default_rng(seed), bundle.plant, network.courses
    levels = plant.to_levels(drill(bundle, scenario, rng.uniform(2, 90), seed=seed)).astype("f4")
    present, start = rng.random(len(plant.tags)) > lost, levels[:30].mean(axis=0)
    changes, zeros = levels[TICKS.astype(int)] - start, np.zeros_like(start)
    noise, error = np.ones_like(changes), (1 + (changes / 3) ** 2).astype("f4")
    seen = leaves.Evidence(
        TICKS, changes * present, np.where(present, noise, np.float32("inf")),
        network.stops - start, zeros, start, True,
    )  # fmt: skip
    motion = 0.0, 0, network.normal.modes, network.normal.leftover
    spread = leaves.covariance(
        seen, error, zeros + BASELINE, GAIN, 0.0, zeros, zeros, *motion, float(tuning.DEGREES)
    )
    faults = [(f, place) for f in network.families for place in network.tried[f]]
    labels = np.array([network.labels[family] - 1 for family, _ in faults])
    prior = rng.dirichlet(np.ones(labels.max() + 1))

    fast = np.empty((len(faults), len(ONSETS)))
    expected = np.empty((*fast.shape, *changes.shape), "f4")
    for n, k in np.ndindex(fast.shape):
        hypothesis = np.array(faults[n][:1]), np.array([0, faults[n][1], ONSETS[k]])
        expected[n, k] = fitting.expected(courses, seen, *hypothesis)
        fast[n, k] = fitting.weigh(courses, seen, spread, *hypothesis)[0]
    fast = np.exp(fast - fast.max()) * (prior / np.bincount(labels))[labels, None]

    excess = changes**2 - 9 * (noise + BASELINE**2)
    plain = GAIN * np.where(excess > 0, excess / changes, 0).astype(float)
    covariances = [
        np.diag(1 + own + (y / 5) ** 2) + BASELINE**2 + np.outer(y, y)
        for own, y in zip(error.T, plain.T, strict=True)
    ]
    slow = posterior(network_of(labels, prior, changes - expected, np.array(covariances)), present)
    assert np.abs(fast / fast.sum() - slow).max() < 1e-4
