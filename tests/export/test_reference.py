"""The fast path against pgmpy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from export.training.reference import posterior, time_slice
from monitor.models.severity.beam import Beam, Beams
from monitor.models.severity.network import Network
from producers.simulation.drills import drill

pytestmark = pytest.mark.long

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
    now = np.where(present, levels[30 + rng.choice([1, 2, 6, 12])], np.nan)
    baseline, counts = levels[:30].mean(axis=0), 30.0 * (rng.random(len(present)) > 0.2)
    seen = network.slices(
        np.zeros((1, 1)), now[None, None], 1.0 * present[None, None], baseline[None], counts[None]
    )
    prior = rng.dirichlet(np.ones(len(plant.labels)))

    faults = np.repeat(np.arange(len(network.label)), len(AGES))
    log_prior = np.log(prior)[network.label[faults]] + network.log_prior[faults]
    beams = Beams.of([Beam(faults, -np.resize(AGES, len(faults)), log_prior, 0.0 * faults)])
    error = beams.shared_error(network, seen, np.ones(1))
    fast = beams.weights(log_prior + beams.fits(network, seen, error))

    changes = now - np.where(counts > 0, baseline, network.starts)
    variance = error[0, 0] + (1 + 1 / np.maximum(counts, 1))
    expected = posterior(time_slice(network, prior, AGES, changes, variance), present)
    assert np.abs(fast - expected.ravel()).max() < 1e-6
