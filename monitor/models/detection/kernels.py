"""The detector's loops. Each takes a unit's rows in order, so batching cannot change a result.

Lengths are in snapshots, not seconds: they count the samples behind a statistic.
"""

import numpy as np

from monitor.compiled import exact

CHECKS = RELATION, STEP, LEVEL, RATE = 0, 1, 2, 3
TERMS = NOW, LAST, BEFORE, TRAILING = 0, 1, 2, 3

TRAIL = 8  # the trailing mean's length
MEMORY = 16  # the energy's length: enough to tell a doubled scatter from chance
CLIP = 6.0  # with it, a gross fault passes the limit on its second or third snapshot
CEILING = 3.0  # with it, a departure ends some twenty snapshots after its cause
SPIKE = 10.0  # deviations by which one reading stands out from both of its neighbours
LEARNING = 32  # a unit's own offsets are the mean errors of so many snapshots
CALIBRATION = 6.0  # deviations; no offset is larger


@exact
def terms_of(
    past: np.ndarray, upto: np.ndarray, owner: np.ndarray, ticks: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Rows x (TERMS x instruments), NaN where unknown.

    A unit's past is a ring of its last TRAIL ticks before `upto`, which is 0 for a new unit.
    """
    rows, width = levels.shape
    terms = np.zeros((rows, len(TERMS), width), np.float32)
    for row in range(rows):
        ring, tick, out = past[owner[row]], ticks[row], terms[row]
        skipped = tick - upto[owner[row]] if upto[owner[row]] else TRAIL
        for lag in range(min(skipped, TRAIL)):
            ring[(tick - 1 - lag) % TRAIL] = np.nan
        now, last, before = levels[row], ring[(tick - 1) % TRAIL], ring[(tick - 2) % TRAIL]
        for at in range(width):
            between = (now[at] + before[at]) / 2
            if abs(last[at] - between) > SPIKE + 2 * abs(now[at] - before[at]):
                last[at] = between  # or it would spoil every check that looks back on it
            total, count = 0.0, 0
            for earlier in ring[:, at]:
                if earlier == earlier:
                    total, count = total + earlier, count + 1
            out[TRAILING, at] = total / count if count >= TRAIL - 2 else np.nan
            out[LAST, at], out[BEFORE, at] = last[at], before[at]
            out[NOW, at] = ring[tick % TRAIL, at] = now[at]
        upto[owner[row]] = tick + 1
    return terms.reshape(rows, len(TERMS) * width)


@exact
def repeats(state: np.ndarray, owner: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """How often each reading has repeated itself. A unit's state is its last levels, and that."""
    found = np.zeros_like(levels)
    for row in range(len(levels)):
        last, count = state[owner[row], 0], state[owner[row], 1]
        for at, level in enumerate(levels[row]):
            if level == level:
                found[row, at] = count[at] = count[at] + 1 if level == last[at] else 0
                last[at] = level
    return found


@exact
def nearest(places: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each row's nearest centre, by the coordinates that it has. Centres are columns."""
    found = np.zeros(len(places), np.int64)
    distances = np.empty(centres.shape[1], np.float32)
    for row in range(len(places)):
        distances[:] = 0
        for axis in range(len(centres)):
            place, along = places[row, axis], centres[axis]
            if not np.isnan(place):
                for state in range(len(along)):
                    distances[state] += (along[state] - place) * (along[state] - place)
        found[row] = distances.argmin()
    return found


@exact
def residuals(
    terms: np.ndarray,
    states: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    doubts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What each check expects of its instrument, the error, and the deviation of that."""
    width = doubts.shape[1]
    errors = np.empty((len(terms), means.shape[1]), np.float32)
    expected, spreads = np.empty_like(errors), np.empty_like(errors)
    known, doubt = np.empty(terms.shape[1]), np.empty(terms.shape[1])
    for row in range(len(terms)):
        state = states[row]
        for kind in TERMS:
            for at in range(width):
                term = kind * width + at
                lost = np.isnan(terms[row, term])
                known[term] = means[state, LEVEL * width + at] if lost else terms[row, term]
                doubt[term] = doubts[state, at] if lost else 0.0
        for kind in CHECKS:
            for at in range(width):
                check = kind * width + at
                value, slack = np.float64(means[state, check]), 0.0
                for each in range(starts[check], starts[check + 1]):
                    value += weights[each] * known[sources[each]]
                    slack += abs(weights[each]) * doubt[sources[each]]
                expected[row, check], errors[row, check] = value, terms[row, at] - value
                spreads[row, check] = deviations[state, check] + slack
    return expected, errors, spreads


@exact
def offsets(
    means: np.ndarray, counts: np.ndarray, owner: np.ndarray, errors: np.ndarray, wander: np.ndarray
) -> np.ndarray:
    """The part of each error that is the unit's own calibration, learnt from its first snapshots.

    Many instruments that are slightly off are another unit's. One that is off is a fault.
    """
    found = np.zeros_like(errors)
    width = errors.shape[1] // len(CHECKS)
    for row in range(len(errors)):
        mean, count = means[owner[row]], counts[owner[row]]
        for check in range(RATE * width):
            if count[check] < LEARNING and abs(errors[row, check]) < 2 * CALIBRATION:
                count[check] += 1
                mean[check] += (errors[row, check] - mean[check]) / count[check]
        off = (mean[:width] ** 2 * count[:width] > 9 * LEARNING * wander**2).sum()
        if off > max(width / 4, 2) or count.max() < TRAIL:
            for check, error in enumerate(errors[row]):  # an offset excuses, and never accuses
                low, high = max(min(error, 0), -CALIBRATION), min(max(error, 0), CALIBRATION)
                found[row, check] = min(max(mean[check], low), high)
    return found


@exact
def energies(
    energy: np.ndarray, owner: np.ndarray, z: np.ndarray, clip: float, ceiling: float
) -> np.ndarray:
    """Each check's running mean square after each row. That of a lost instrument fades."""
    found = np.empty_like(z)
    most, top, rate = np.float32(clip), np.float32(ceiling), np.float32(1 / MEMORY)
    for row in range(len(z)):
        own, now, out = energy[owner[row]], z[row], found[row]
        for check in range(len(own)):
            square = now[check] * now[check]
            square = min(square, most) if square == square else np.float32(0)
            own[check] = out[check] = min(own[check] + (square - own[check]) * rate, top)
    return found


@exact
def worst(
    energy: np.ndarray, z: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each instrument's score, the check behind it, and the level that is expected of it."""
    rows, width = len(z), z.shape[1] // len(CHECKS)
    scores, levels = np.zeros((rows, width), np.float32), expected[:, :width].copy()
    checks = np.zeros((rows, width), np.int8)
    for row in range(rows):
        for kind in CHECKS:
            for at in range(width):
                check = kind * width + at
                square = energy[row, check]
                if square > 1:  # past the limit, it shows how far, which the ceiling would hide
                    now = z[row, check] * z[row, check]
                    square = now if now > square else square
                    if square > scores[row, at]:
                        checks[row, at], levels[row, at] = kind, expected[row, check]
                scores[row, at] = max(square, scores[row, at])
    return np.sqrt(scores), checks, levels
