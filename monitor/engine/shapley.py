"""Shapley values of a function of which instruments are present."""

from collections.abc import Callable
from math import comb

import numpy as np

EXACT_UP_TO = 11  # instruments; with more, orders are sampled
COALITIONS = 4300

Game = Callable[[np.ndarray], np.ndarray]  # coalitions x instruments, boolean -> a value each


def shapley_values(game: Game, players: int) -> np.ndarray:
    """They add up to the value of all the players less that of none, sampled or not."""
    return _exact(game, players) if players <= EXACT_UP_TO else _sampled(game, players)


def _exact(game: Game, players: int) -> np.ndarray:
    coalitions = (np.arange(2**players)[:, None] >> np.arange(players)) & 1 == 1
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    weights = np.array([1 / (players * comb(players - 1, k)) for k in range(players)])[others]
    return game(coalitions) @ np.where(coalitions, weights, -weights)


def _sampled(game: Game, players: int) -> np.ndarray:
    """Random orders and their reverses, in which each player comes first or last about equally."""
    rng, pairs = np.random.default_rng(0), max(COALITIONS // (2 * players), 4)
    noise = rng.random((pairs, players))
    ends = rng.permutation(players)[np.arange(2 * pairs) % players].reshape(2, pairs)
    noise[np.arange(pairs), ends] = [[-1], [2]]
    ranks = noise.argsort(axis=1).argsort(axis=1)
    ranks = np.vstack([ranks, players - 1 - ranks])
    coalitions = ranks[:, None, :] < np.arange(players + 1)[:, None]
    values = game(coalitions.reshape(-1, players)).reshape(len(ranks), players + 1)
    return np.take_along_axis(np.diff(values, axis=1), ranks, axis=1).mean(axis=0)
