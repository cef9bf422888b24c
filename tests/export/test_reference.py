"""The fast path against pgmpy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from export.training.reference import network_of, posterior
from monitor.engine import Engine
from monitor.models import tuning
from monitor.models.severity import fitting
from monitor.models.severity.covariance import SIMILAR
from monitor.models.severity.evidence import Evidence
from monitor.models.severity.network import trace
from producers.simulation.drills import drill

pytestmark = pytest.mark.long

TICKS, ONSETS = np.array([29.0, 31, 32, 36, 42]), np.array([28, 29.5, 30, 30.75])
GAIN, LAG, BASELINE = tuning.SIMILAR.gain, tuning.SIMILAR.lag, 0.4


@pytest.fixture(scope="module")
def network(bundle):
    return Engine(bundle).models.examiner.network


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
    noise = (2 + (changes / 3) ** 2).astype("f4")
    seen = Evidence(
        TICKS, changes * present, np.where(present, noise, np.float32("inf")),
        network.stops - start, zeros, start, zeros + BASELINE, zeros, True, 0, 0,
    )  # fmt: skip
    traits = network.traits._replace(growth=zeros)
    faults = [(f, place) for f in network.families for place in network.tried[f] if place == place]
    labels = np.array([network.labels[family] - 1 for family, _ in faults])
    prior = rng.dirichlet(np.ones(labels.max() + 1))

    hypotheses, shape = np.zeros((1 + len(faults) * len(ONSETS), fitting.WIDTH)), (len(faults), -1)
    hypotheses[1:, :7] = [
        (SIMILAR, 1, family, 0, 0, place, onset) for family, place in faults for onset in ONSETS
    ]
    known = (*courses,), (*traits,), (*seen,)
    fast = -fitting.costs(known, hypotheses).sum(axis=1).reshape(shape)
    expected = np.empty((fast.size, 1, *changes.shape), "f4")
    for hypothesis, out in zip(hypotheses[1:], expected, strict=True):
        trace(courses, courses.means, *fitting.parts(hypothesis), TICKS, out, False)
    expected = expected.reshape(*fast.shape, *changes.shape).clip(*seen.stops)
    fast = np.exp((fast - fast.max()) / tuning.TEMPER) * (prior / np.bincount(labels))[labels, None]

    excess = changes**2 - 9 * (noise + BASELINE**2)
    plain = np.where(excess > 0, excess / changes, 0).astype(float)
    rates = LAG * np.abs(np.diff(plain, axis=0)) / np.diff(TICKS)[:, None]
    slips = np.maximum(np.vstack([zeros, rates]), np.vstack([rates, zeros]) / 2)
    covariances = [
        np.diag(own + (y / 5) ** 2) + BASELINE**2 + np.outer(y, y)
        for own, y in zip((noise + slips**2).T, GAIN * plain.T, strict=True)
    ]
    slow = posterior(network_of(labels, prior, changes - expected, np.array(covariances)), present)
    assert np.abs(fast / fast.sum() - slow).max() < 1e-4
