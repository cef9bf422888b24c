"""ARIMAX(2, 1, 1), with the other features' last readings and changes as exogenous inputs."""

import warnings

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.tools.sm_exceptions import ModelWarning
from statsmodels.tsa.statespace.sarimax import SARIMAX

from export.studies.forecast.windows import Windows

ARMA = (2, 0, 1)  # of the target's change
GAP = 50  # empty rows between two runs, in which the filter forgets the first


def forecast(windows: Windows) -> np.ndarray:
    """One step ahead, for each test row.

    A regression with ARMA errors, fitted in those two stages. One likelihood over all the
    coefficients takes minutes, and near-twin inputs such as two loops' flows make it singular.
    """
    rows = np.sort(np.concatenate([windows.training, windows.validation, windows.test]))
    trained = np.isin(rows, windows.training)
    change, constant = windows.changes(rows)[:, 0], np.ones((len(rows), 1))
    drivers = np.hstack([constant, windows.tape[rows - 1, 1:], windows.changes(rows - 1)[:, 1:]])
    # An input that hardly moved in training has a huge coefficient, and must not jump.
    drivers = drivers.clip(drivers[trained].min(axis=0), drivers[trained].max(axis=0))
    regression = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 6, 10)))
    explained = regression.fit(drivers[trained], change[trained]).predict(drivers)
    scale = np.std((change - explained)[trained]) or 1.0
    places = rows + GAP * windows.owner[rows]

    def errors(known: np.ndarray) -> SARIMAX:
        series = np.full(places[-1] + 1, np.nan)
        series[places[known]] = (change - explained)[known] / scale
        return SARIMAX(series, order=ARMA)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ModelWarning)  # the errors on the test rows are the judge
        fitted = errors(trained).fit([0, 0, 0, 1], disp=False, return_params=True, maxiter=30)
    expected = errors(np.ones(len(rows), bool)).filter(fitted, cov_type="none").fittedvalues
    tested = np.searchsorted(rows, windows.test)
    return windows.truth(windows.test - 1) + explained[tested] + scale * expected[places[tested]]
