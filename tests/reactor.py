"""A synthetic research reactor: start-ups, power changes, shutdowns and scrams, once a second.

Point kinetics with one delayed group. It is for tests of behaviour, never for accuracy figures.
"""

import numpy as np

TAGS = (
    *("counts", "log_power", "power", "flux", "change_rate", "shim_1", "shim_2", "regulating"),
    *("shim_moving", "regulating_moving", "pool_temperature", "pool_radiation", "conductivity"),
)
RODS = [TAGS.index(tag) for tag in ("shim_1", "shim_2", "regulating")]
POWERS = [TAGS.index(tag) for tag in ("counts", "log_power", "power", "flux", "change_rate")]
SOURCE = 1e-4


def cycle(rng, scram):
    """The readings from one start-up to after its shutdown, and the row at which that begins."""
    rows, rods, precursors, power = [], np.zeros(3), 1e-5, 1e-5
    targets, hold = list(10 ** rng.uniform(0.5, 2, 2)), rng.integers(150, 400)
    pool, critical = 22 + rng.normal(0, 1), rng.normal(30, 1)
    idle, end = rng.integers(20, 80), None
    while end is None or len(rows) < end + 300:
        move = np.zeros(3)
        if end is not None:
            move = -rods if scram else -np.minimum(rods, 0.3)
        elif len(rows) > idle and rods[1] < 60:
            move[int(rods[0] >= 60)] = 0.5
        elif len(rows) > idle:
            wanted = critical + np.clip(25 * np.log(targets[0] / power), -15, 20)
            move[2] = np.clip(wanted - rods[2], -0.5, 0.5) * (abs(wanted - rods[2]) > 0.4)
            hold -= abs(np.log(targets[0] / power)) < 0.05
            if not hold:
                targets, hold = targets[1:], rng.integers(150, 400)
                end = None if targets else len(rows) + 1
        rods += move
        dollars = (rods[:2].sum() - 120) / 20 + (rods[2] - critical) / 80
        before, power = power, (precursors + SOURCE) / (1 - dollars)
        precursors += 0.08 * (power - precursors)
        pool += 2e-5 * power + rng.normal(0, 0.002)
        noise = rng.standard_normal(7)
        rows.append(
            [
                rng.poisson(min(5 + 2e4 * power, 1e5)),
                power * np.exp(0.02 * noise[0]),
                round(power * (1 + 0.004 * noise[1]), 2),
                1.03 * power + 0.1 * noise[2],
                np.clip(100 * np.log(power / before), -30, 30) + 0.1 * noise[3],
                *rods.round(2),
                move[:2].any() and not (scram and end),
                bool(move[2]) and not (scram and end),
                round(pool + 0.02 * noise[4], 2),
                (0.05 + 0.1 * power) * np.exp(0.1 * noise[5]),
                rows[-1][-1] if len(rows) % 30 else 1.2 + 0.05 * noise[6],
            ]
        )
    return np.array(rows, float), end


def falsified(readings, start, columns):
    """From a row on, some instruments play back what they read before it."""
    false = readings.copy()
    false[start:, columns] = np.resize(readings[start - 60 : start], false[start:].shape)[
        :, columns
    ]
    return false
