"""The search takes short cuts, which must not cost it the answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from monitor.models.severity.beam import Beams
from monitor.models.severity.search import Search, candidates

from monitor.models.quantiles import quantiles
from producers.simulation.drills import drill
from tests.monitor.feeds import ONSET


@settings(max_examples=20)
@given(
    scenario=st.sampled_from(["LOCA", "SGBTR", "SLBIC", "LLB", "LR"]),
    size=st.floats(5, 95),
    seed=st.integers(0, 999),
)
def test_it_keeps_the_best_of_all_hypotheses(bundle, engine, scenario, size, seed):
    network, plant = engine.tagger.network, bundle.plant
    levels = plant.to_levels(drill(bundle, scenario, size, duration_s=400, seed=seed)).astype("f4")
    ticks, counts = np.arange(ONSET + 5, ONSET, -1), np.ones((1, 5, len(plant.tags)), "f4")
    baseline = levels[:ONSET].mean(axis=0)[None]
    seen = network.slices(ticks[None], levels[None, ticks], counts, baseline, ONSET * counts[0, :1])
    onsets, anytime = ONSET + np.arange(-10, 20) / 10, np.full(len(plant.labels), -np.inf)

    search = Search(network)
    shortlist = search.shortlist(onsets, anytime, seen.newest(1))
    found, error = search.narrow(Beams.of([shortlist]), seen)

    every = Beams.of([candidates(network, np.arange(len(network.label)), onsets, anytime)])
    best = every.fits(network, seen, error).max()
    assert found.log_likelihood.max() == pytest.approx(best, abs=1e-3)


@given(masses=st.lists(st.floats(0.01, 1), min_size=1, max_size=9), share=st.floats(0.01, 0.99))
def test_quantiles_interpolate_within_a_cell(masses, share):
    totals = np.cumsum([0, *masses])
    expected = np.interp(share * totals[-1], totals, np.arange(len(totals)))
    assert sum(quantiles(totals, (share,))) == pytest.approx([expected])
