"""Quantiles of a histogram whose mass lies evenly within each cell."""

import numpy as np


def quantiles(totals: np.ndarray, shares: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The cell that each share of the mass reaches, and how far into it.

    `totals` holds, on its last axis, the mass below each edge of the cells, starting from 0.
    """
    flat = totals.reshape(-1, totals.shape[-1])
    marks = flat[:, -1:] * shares
    cell = np.maximum((flat[:, None] < marks[..., None]).sum(axis=2) - 1, 0)
    rows = np.arange(len(flat))[:, None]
    before, after = flat[rows, cell], flat[rows, cell + 1]
    within = (marks - before) / np.maximum(after - before, 1e-300)
    shape = *totals.shape[:-1], len(shares)
    return cell.reshape(shape), within.reshape(shape)
