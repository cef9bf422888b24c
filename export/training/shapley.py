"""SHAP values of a network over windows, by expected gradients."""

import numpy as np
import shap
import torch


def shap_values(
    module: torch.nn.Module,
    inputs: np.ndarray,
    background: np.ndarray,
    draws: int = 32,
    seed: int = 0,
) -> np.ndarray:
    """Batch x features: each feature's share of the output, summed over the window's steps.

    `module` maps batch x steps x features to one number a sample, and is left in eval mode.
    A row adds up to about that sample's output less the mean output over `background`.
    Each sample costs one forward and one backward pass over `draws` windows.
    """
    column = torch.nn.Sequential(module, torch.nn.Flatten(0), torch.nn.Unflatten(0, (-1, 1)))
    explainer = shap.GradientExplainer(column.eval(), _tensor(background), batch_size=draws)
    values = explainer.shap_values(_tensor(inputs), nsamples=draws, rseed=seed)
    return np.reshape(values, inputs.shape).sum(axis=1)


def importance(values: np.ndarray) -> np.ndarray:
    """Each feature's mean absolute SHAP value."""
    return np.abs(values).mean(axis=0)


def ranking(values: np.ndarray) -> np.ndarray:
    """The features' indices, most important first."""
    return np.argsort(-importance(values), kind="stable")


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32)
