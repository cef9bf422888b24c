"""The leaves' likelihood: each instrument's slices under a multivariate Student t.

For instrument i, with changes y from its baseline and an expected course m,

    y - m ~ t(0, diag(noise + course error + (lag dy/dt)^2) + baseline^2 1 1' + gain^2 y y')
"""

import numpy as np

from monitor.compiled import inner, nested
from monitor.models.severity.covariance import SUMS, Covariance, decorrelate, log_product
from monitor.models.severity.evidence import Evidence, origin, shown
from monitor.models.severity.network import Courses

FACTOR = 2  # the row of the sums in which each leaf's factor of the likelihood is left


@nested
def workspace(
    courses: Courses, seen: Evidence, families: np.ndarray, slopes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The course's origin; layers for the course, its slopes and the misses; and sums for each."""
    slices, count = seen.changes.shape
    base, sums = np.empty(count, "f4"), np.empty((1 + slopes, SUMS, count), "f4")
    origin(courses, seen, families, base)
    return base, np.empty((2 + slopes, slices, count), "f4"), sums


@inner
def project(rows: np.ndarray, kept: np.ndarray, spread: Covariance, sums: np.ndarray) -> None:
    """Decorrelate `rows` times `kept`. `sums` takes their parts along the shared factors."""
    (slices, count), held = rows.shape, not len(spread.modes)
    if not held:
        for k in range(slices):
            for i in range(count):
                rows[k, i] *= kept[k, i]
        decorrelate(rows, spread, sums)
    for i in range(count):
        sums[0, i] = sums[1, i] = 0
    for k in range(slices):
        for i in range(count):
            z = rows[k, i] * (kept[k, i] * spread.weights[k, i] if held else np.float32(1))
            rows[k, i] = z
            sums[0, i] += z * spread.shared[0, k, i]
            sums[1, i] += z * spread.shared[1, k, i]


@inner
def log_likelihood(
    seen: Evidence,
    spread: Covariance,
    base: np.ndarray,
    course: np.ndarray,
    misses: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Of a course from `base`. It leaves `misses` and `sums` as `project` would.

    Each leaf's factor goes to `sums[FACTOR]`, to be raised to -`power`.
    """
    (slices, count), held = course.shape, not len(spread.modes)
    if not held:
        for k in range(slices):
            for i in range(count):
                misses[k, i] = seen.changes[k, i] - shown(seen, i, base[i] + course[k, i])
        decorrelate(misses, spread, sums)
    for i in range(count):
        sums[0, i] = sums[1, i] = sums[2, i] = 0
    for k in range(slices):
        for i in range(count):  # one pass, since a search does little else
            if held:
                miss = seen.changes[k, i] - shown(seen, i, base[i] + course[k, i])
                misses[k, i] = miss * spread.weights[k, i]
            z = misses[k, i]
            sums[0, i] += z * spread.shared[0, k, i]
            sums[1, i] += z * spread.shared[1, k, i]
            sums[2, i] += z * z
    for i in range(count):
        square = sums[2, i] - sums[0, i] * sums[0, i] - sums[1, i] * sums[1, i]
        sums[FACTOR, i] = np.float32(1) + max(square, np.float32(0)) / spread.degrees[i]
    return spread.log_scale - spread.power * log_product(sums[FACTOR])
