"""Healthy recordings that are easily taken for faults. Training runs, under fresh noise."""

import numpy as np
import pytest

from producers.files.recordings import read
from producers.simulation.faults import with_noise
from tests.monitor.feeds import assess, changes, labels


def delivered(nppad, plant, name, seed, rows=None):
    values = read(nppad / "Operation_csv_data" / name, plant).values[:rows]
    values = np.vstack([np.repeat(values[:1], 60, axis=0), values])
    return with_noise(plant, values, np.random.default_rng(seed)) if seed else values


@pytest.mark.parametrize("seed", range(8))
def test_the_planned_power_reduction_raises_no_alarm(nppad, engine, plant, seed):
    results = assess(engine, delivered(nppad, plant, "Normal/1.csv", seed))
    assert changes(results, "scenario") == []
    assert not [alert for each in results for alert in each.alerts if alert.priority == "high"]
    assert labels(results).count("normal") > 0.9 * len(results)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", ["SLBIC/5.csv", "RI/-5.csv", "LOCA/5.csv"])
def test_a_runs_own_initial_state_does_not_give_it_away(nppad, engine, plant, name, seed):
    results = assess(engine, delivered(nppad, plant, name, seed, rows=11))
    assert set(labels(results)) == {"normal"}
    assert not any(each.alerts or each.prognosis for each in results)
