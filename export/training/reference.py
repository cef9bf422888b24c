"""One time slice of the severity network in pgmpy: the reference that the fast path must match.

pgmpy's nodes are discrete, so each continuous leaf is a yes-or-no child of the fault and its age,
whose chance of yes is in proportion to the reading's density. That is virtual evidence.
"""

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from scipy.stats import t

from monitor.models.severity.network import DEGREES, Network


def time_slice(
    network: Network,
    scenario_prior: np.ndarray,
    ages: np.ndarray,
    changes: np.ndarray,
    variance: np.ndarray,
) -> DiscreteBayesianNetwork:
    """scenario -> fault (a size within a family of runs); fault and age -> each instrument.

    `changes` are the readings less each family's start, and `variance` is each leaf's.
    """
    scenarios, faults = len(scenario_prior), np.arange(len(network.label))
    members = network.label[:, None] == np.arange(scenarios)
    cpds = [
        TabularCPD("scenario", scenarios, scenario_prior[:, None]),
        TabularCPD("fault", len(faults), members / members.sum(axis=0), ["scenario"], [scenarios]),
        TabularCPD("age", len(ages), np.full((len(ages), 1), 1 / len(ages))),
    ]
    expected = network.change(faults[:, None], ages).astype(float)
    densities = t.pdf(
        np.nan_to_num(changes[network.family, None]), DEGREES, expected, variance**0.5
    )
    for column, density in enumerate(densities.reshape(-1, len(variance)).T):
        yes = density / density.max()
        cpds.append(
            TabularCPD(
                f"leaf {column}", 2, [1 - yes, yes], ["fault", "age"], [len(faults), len(ages)]
            )
        )
    model = DiscreteBayesianNetwork(
        [(parent, cpd.variable) for cpd in cpds for parent in cpd.variables[1:]]
    )
    model.add_cpds(*cpds)
    return model


def posterior(model: DiscreteBayesianNetwork, present: np.ndarray) -> np.ndarray:
    """Faults x ages. The leaves of lost instruments are unobserved, and summed out."""
    evidence = {f"leaf {column}": 1 for column in np.flatnonzero(present)}
    joint = VariableElimination(model).query(["fault", "age"], evidence, show_progress=False)
    return joint.values if joint.variables[0] == "fault" else joint.values.T
