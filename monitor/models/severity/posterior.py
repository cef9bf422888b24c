"""From beams to verdicts: the posterior over the scenario, and then over its size and onset."""

import numpy as np

from monitor.models.severity.beam import Beams
from monitor.models.severity.network import Network, normalised
from monitor.models.severity.sight import Sight
from monitor.models.severity.sizes import information, size_estimates
from monitor.models.severity.transient import Verdict

HUMILITY = 0.002  # the share of belief that is left to the trees alone
WANDER = 4  # nats for a healthy plant within its envelope, where it is never quite steady


def judge(
    network: Network, sights: list[Sight], beams: Beams, evidence: np.ndarray
) -> list[Verdict]:
    """One for each transient. The trees' `evidence` enters as virtual evidence on the scenario."""
    odds = scenario_odds(sights, evidence)
    cells = beams.owners * odds.shape[1] + network.label[beams.faults]
    tempers = np.array([sight.transient.temper() for sight in sights])
    weights = beams.weights(beams.scores(tempers) + odds.take(cells))
    shares = np.bincount(cells, weights, odds.size).reshape(odds.shape)
    probabilities = calibrated(sights, shares, np.array([sight.evidence for sight in sights]))

    labels = probabilities.argmax(axis=1)
    weights *= network.label[beams.faults] == labels[beams.owners]
    best = beams.best(weights, 1, 1)

    tempers = np.array([sight.transient.size_temper() for sight in sights])
    sizes = size_estimates(network, beams, weights, best.faults, tempers)
    lacking = np.isnan([sight.window[-1] for sight in sights]).any(axis=1)
    lacking &= network.size_step[best.faults] > 0
    gains = np.zeros((len(sights), network.starts.shape[1]))
    if lacking.any():
        ticks = np.array([sight.tick for sight in sights])
        gains[lacking] = information(network, beams, weights, ticks)[lacking]

    leaders = labels.tolist(), best.faults.tolist(), best.onsets.tolist()
    return list(map(Verdict, copied_rows(probabilities), *leaders, sizes, copied_rows(gains)))


def scenario_odds(sights: list[Sight], evidence: np.ndarray) -> np.ndarray:
    odds = evidence * [[sight.transient.tree_weight()] for sight in sights]
    odds[:, 0] += [WANDER * sight.usual for sight in sights]
    return odds


def calibrated(sights: list[Sight], shares: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Probabilities by label, from each label's share of the posterior."""
    steady = shares[:, :1]
    faults = shares[:, 1:] ** np.array([[sight.transient.sharpness()] for sight in sights])
    faults *= np.maximum(1 - steady, 0) / (faults.sum(axis=1, keepdims=True) + 1e-300)
    shares = np.concatenate([steady, faults], axis=1)
    return (1 - HUMILITY) * shares + HUMILITY * normalised(evidence)


def copied_rows(table: np.ndarray) -> list[np.ndarray]:
    """For units to keep, where a view would keep the whole batch in memory."""
    return [row.copy() for row in table]
