"""The severity network in pgmpy: the reference that the fast path must match.

pgmpy's nodes are discrete, so each continuous leaf is a yes-or-no child of the fault and its onset,
whose chance of yes is in proportion to the readings' density. That is virtual evidence.
"""

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from scipy.stats import multivariate_t

from monitor.models.tuning import DEGREES


def network_of(
    labels: np.ndarray,
    scenario_prior: np.ndarray,
    residuals: np.ndarray,
    covariances: np.ndarray,
) -> DiscreteBayesianNetwork:
    """scenario -> fault (a size within a family of runs); fault and onset -> each instrument.

    `residuals` are faults x onsets x slices x instruments, and each instrument has a covariance.
    """
    scenarios, (faults, onsets, *_) = len(scenario_prior), residuals.shape
    members = labels[:, None] == np.arange(scenarios)
    cpds = [
        TabularCPD("scenario", scenarios, scenario_prior[:, None]),
        TabularCPD("fault", faults, members / members.sum(axis=0), ["scenario"], [scenarios]),
        TabularCPD("onset", onsets, np.full((onsets, 1), 1 / onsets)),
    ]
    for column, covariance in enumerate(covariances):
        fits = multivariate_t(shape=covariance, df=DEGREES).logpdf(residuals[..., column]).ravel()
        yes = np.exp(fits - fits.max())
        parents = ["fault", "onset"], [faults, onsets]
        cpds.append(TabularCPD(f"leaf {column}", 2, [1 - yes, yes], *parents))
    edges = [(parent, cpd.variable) for cpd in cpds for parent in cpd.variables[1:]]
    model = DiscreteBayesianNetwork(edges)
    model.add_cpds(*cpds)
    return model


def posterior(model: DiscreteBayesianNetwork, present: np.ndarray) -> np.ndarray:
    """Faults x onsets. The leaves of lost instruments are unobserved, and summed out."""
    evidence = {f"leaf {column}": 1 for column in np.flatnonzero(present)}
    joint = VariableElimination(model).query(["fault", "onset"], evidence, show_progress=False)
    return joint.values if joint.variables[0] == "fault" else joint.values.T
