import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from export.training.screening import pearson, permutation_scores, spearman
from export.training.shapley import ranking, shap_values

pytestmark = pytest.mark.long


@given(st.integers(0, 1000))
def test_correlations_agree_with_scipy_despite_ties(seed):
    rows = np.random.default_rng(seed).integers(0, 6, (40, 3)).astype(float)
    assert pearson(rows)[0, 1] == pytest.approx(stats.pearsonr(*rows.T[:2]).statistic)
    assert spearman(rows) == pytest.approx(stats.spearmanr(rows).statistic)


def test_a_constant_has_no_correlation():
    rows = np.column_stack([np.arange(7.0), np.full(7, 0.1)])
    assert np.isnan(pearson(rows)).tolist() == [[False, True], [True, True]]


def test_only_a_feature_that_is_used_has_a_permutation_score():
    inputs = np.random.default_rng(0).standard_normal((2000, 4, 3))
    before, truth = inputs.copy(), inputs[:, -1, 1].copy()
    scores = permutation_scores(lambda x: np.mean((x[:, -1, 1] - truth) ** 2), inputs)
    assert scores == pytest.approx([0, 2, 0], abs=0.2)
    assert (inputs == before).all()


class Linear(torch.nn.Module):
    def forward(self, windows):
        return windows.sum(1) @ torch.tensor([1.0, 0.0, -3.0])


def test_shap_values_of_a_linear_model_are_its_terms():
    inputs = np.random.default_rng(0).standard_normal((5, 4, 3))
    values = shap_values(Linear(), inputs, np.zeros((2, 4, 3)))
    assert values == pytest.approx(inputs.sum(1) * [1, 0, -3], abs=1e-4)
    assert ranking(values).tolist() == [2, 0, 1]


def test_shap_values_follow_the_seed():
    inputs = np.random.default_rng(0).standard_normal((5, 4, 3))
    first, again, other = (shap_values(Linear(), inputs, inputs, seed=s) for s in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()
