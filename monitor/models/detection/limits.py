"""Sets each check's tolerance from its z on data that was held back."""

import numpy as np

from monitor.models.detection.kernels import (
    CEILING,
    CHECKS,
    CLIP,
    LEARNING,
    LEVEL,
    MEMORY,
    energies,
)

TAIL = 0.2  # the share of the energies from which the rest of their tail is judged
FEWEST_EXCURSIONS = 0.5
OF_A_WALK = 4  # the independent samples that a random walk of any length seems to hold
TIGHTEST = 1.5  # deviations. White noise passes this in one snapshot of 500
BETWEEN = 6.0  # times the spread between recordings: wide, since they are few
WIDENING = 1.25
SAMPLE = 10_000  # energies are enough to judge a tail by
MARGIN = 6.0  # deviations of the streams' highest scores, beyond their mean
BURST = 5.0  # deviations
OUTLYING = 9.0  # times a usual fold's highest energy, so thrice its error


def running(z: np.ndarray, clip: float = np.inf, ceiling: float = np.inf) -> np.ndarray:
    start = np.zeros((1, z.shape[1]), np.float32)
    return energies(start, np.zeros(len(z), int), z, clip, ceiling)


def outlying(
    z: np.ndarray, stream: np.ndarray, folds: np.ndarray
) -> list[tuple[slice, np.ndarray]]:
    """The stretches in which some checks are far beyond all else that they show, and those checks.

    What happens twice is no outlier, however rare: the limits must allow for it.
    """
    energy = running(z)
    peaks = [energy[folds == fold].max(axis=0) for fold in np.unique(folds)]
    usual = np.maximum(np.median(peaks, axis=0), 1)
    odd = (energy > OUTLYING * usual) & (z * z > usual)
    found = []
    for span in _spans(odd.any(axis=1), stream):
        checks = np.flatnonzero(odd[span].any(axis=0))
        elsewhere = running(np.delete(z.take(checks, axis=1), span, axis=0)).max(axis=0)
        times = energy[span, checks].max(axis=0) / np.maximum(elsewhere, 1)
        if unique := np.count_nonzero(times > OUTLYING):
            found.append((span, checks[np.argsort(-times)[:unique]]))
    return found


def _spans(odd: np.ndarray, stream: np.ndarray) -> list[slice]:
    """Odd rows, joined with those near them in the same stream."""
    rows = np.flatnonzero(odd)
    breaks = (np.diff(rows) > 2 * MEMORY) | (np.diff(stream[rows]) > 0)
    groups = np.split(rows, np.flatnonzero(breaks) + 1)
    return [slice(each[0], each[-1] + 1) for each in groups if len(each)]


def tolerances(z: np.ndarray, stream: np.ndarray, rate: float) -> np.ndarray:
    """Each check's own limit, and wider where the streams differ or all together pass the rate."""
    samples = 1 / (1 / independent_samples(z, stream) + MEMORY / len(z)) - OF_A_WALK
    samples[LEVEL * (len(samples) // len(CHECKS)) :] = len(z)  # these bound what may wander
    energy = running(z, BURST**2)[MEMORY :: 1 + len(z) // SAMPLE]
    own = _extrapolated(energy, np.maximum(TAIL * samples, FEWEST_EXCURSIONS), rate)
    between = np.sqrt(np.average(_means(z, stream) ** 2, axis=0, weights=np.bincount(stream)))
    least = np.maximum(np.maximum(own, BETWEEN * between), TIGHTEST)
    found = _widened(least.astype(np.float32), z, rate)
    # The next recording may well go further than any of a few did.
    firsts = np.flatnonzero(np.diff(stream, prepend=-1))
    peaks = np.sqrt(np.maximum.reduceat(running(z / found, CLIP, 1), firsts))
    return found * np.maximum(peaks.mean(axis=0) + MARGIN * peaks.std(axis=0), 1)


def _extrapolated(energy: np.ndarray, excursions: np.ndarray, rate: float) -> np.ndarray:
    """The predictive quantile of an exponential tail, of which so many excursions were seen."""
    start = np.quantile(energy, 1 - TAIL, axis=0)
    excess = np.maximum(energy - start, 0).mean(axis=0) / TAIL
    return np.sqrt(start + excess * excursions * ((TAIL / rate) ** (1 / excursions) - 1))


def _widened(tolerances: np.ndarray, z: np.ndarray, rate: float) -> np.ndarray:
    """For the worst offenders, until all together keep to the rate. Bursts have long tails."""
    over = _over(z, tolerances).T.copy()
    while over.any(axis=0).mean() > rate:
        counts = np.count_nonzero(over, axis=1)
        worst = np.flatnonzero(counts >= counts.max() / 2)
        tolerances[worst] *= WIDENING
        over[worst] = _over(z.take(worst, axis=1), tolerances[worst]).T
    return tolerances


def _over(z: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    return running(z / tolerances, CLIP, CEILING) > 1


def wander(errors: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """The deviation of a mean of LEARNING errors from that of its whole stream."""
    blocks = _means(errors - _means(errors, stream)[stream], np.arange(len(errors)) // LEARNING)
    return np.sqrt(np.mean(blocks**2, axis=0), dtype=np.float32)


def _means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Of what is known in each group of rows. Groups are numbered in order, with none empty."""
    firsts = np.flatnonzero(np.diff(group, prepend=-1))
    counts = np.add.reduceat(np.isfinite(values), firsts, dtype=int)
    return np.add.reduceat(np.nan_to_num(values), firsts, dtype=float) / np.maximum(counts, 1)


def independent_samples(values: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """How many each column holds, by its correlation in time within the streams."""
    found, size = [], 1 << (3 * len(values) // 2).bit_length()
    for column in values.T:
        known = np.isfinite(column)
        sums = np.bincount(stream, np.where(known, column, 0))
        means = sums / np.maximum(np.bincount(stream, known), 1)
        spectrum = np.fft.rfft(np.where(known, column - means[stream], 0).astype("f4"), size)
        covariance = np.fft.irfft(spectrum * spectrum.conj())[: len(column) // 2]
        lasting = covariance[np.logical_and.accumulate(covariance > 0)]
        length = 2 * lasting.sum() / lasting[0] - 1 if len(lasting) else 1
        found.append(max(known.sum(), 1) / length)
    return np.array(found)
