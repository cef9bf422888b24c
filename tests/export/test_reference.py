"""The fast path against pgmpy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from export.reference import posterior, time_slice
from monitor.engine.beam import Beam
from monitor.engine.network import Network, Slice, normalised
from producers.drills import drill

AGES = np.array([0.5, 1, 2, 3.25, 6, 12, 40])


@pytest.fixture(scope="module")
def network(bundle):
    return Network(bundle.arrays("network"))


@settings(max_examples=10)
@given(
    scenario=st.sampled_from(["LOCA", "SGATR", "LLB", "LR"]),
    lost=st.floats(0, 0.95),
    seed=st.integers(0, 999),
)
def test_the_posterior_matches_under_random_losses(bundle, network, scenario, lost, seed):
    rng, plant = np.random.default_rng(seed), bundle.plant
    levels = plant.to_levels(drill(bundle, scenario, rng.uniform(2, 90), seed=seed))
    present = rng.random(len(plant.tags)) > lost
    seen = Slice(
        np.array(0.0),
        np.where(present, levels[30 + rng.choice([1, 2, 6, 12])], np.nan),
        present * 1,
    )
    reference = network.reference(
        levels[:30].mean(axis=0).astype("f4"), 30.0 * (rng.random(len(present)) > 0.2)
    )
    prior = rng.dirichlet(np.ones(len(plant.labels)))

    faults = np.repeat(np.arange(len(network.label)), len(AGES))
    log_prior = np.log(prior)[network.label[faults]] + network.log_prior[faults]
    beam = Beam(faults, -np.resize(AGES, len(faults)), log_prior, np.zeros(len(faults)))
    error = beam.shared_error(network, seen, 1)
    beam.log_likelihood = beam.fits(network, seen, reference, error)

    expected = posterior(time_slice(network, prior, AGES, seen, reference, error), seen)
    assert np.abs(normalised(beam.scores(1)) - expected.ravel()).max() < 1e-6
