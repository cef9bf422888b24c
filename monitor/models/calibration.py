"""A unit's baseline: the running mean of its calm readings, which cancels calibration bias."""

import numpy as np

LAG = 10  # ticks; the newest readings may hold the first signs of a fault
MEMORY_TICKS = 200
SHORTEST = 4  # readings
MOVED = 5  # deviations; an instrument that settles this far away starts again


def learn_baseline(state: np.ndarray, windows: np.ndarray, calm: np.ndarray) -> None:
    """One tick, for many units."""
    state["calm_ticks"] = (state["calm_ticks"] + 1) * calm
    settled = state["calm_ticks"] > LAG
    if settled.any():
        baseline, counts = state["baseline"], state["baseline_count"]
        step = windows[:, -1 - LAG] - baseline
        usable = (step == step) & settled[:, None]
        grown = np.minimum(counts * (np.abs(step) < MOVED) + 1, MEMORY_TICKS)
        np.copyto(baseline, baseline + step / grown, where=usable)
        np.copyto(counts, grown, where=usable)


def baseline_at_onset(
    state: np.void, window: np.ndarray, usual: bool
) -> tuple[np.ndarray, np.ndarray]:
    """One unit's baseline, and the number of readings behind each of its levels."""
    baseline, counts = state["baseline"], state["baseline_count"]
    # A fault that came abruptly has not touched the lag, and a short lead-in cannot spare it.
    if not usual or counts.max() < LAG:
        rows = window[-1 - min(int(state["calm_ticks"]), LAG) : -2]
        counts += np.isfinite(rows).sum(axis=0)
        baseline += np.nansum(rows - baseline, axis=0) / np.maximum(counts, 1)
        state["calm_ticks"] = 0  # those rows are in, whether or not the transient lasts
    return baseline.copy(), counts * (counts.max() >= SHORTEST)
