"""When each alarm should be on, and when off: truths, (on, off) x rows x alarms.

Neither holds within a deadband, and both are UNSURE when the readings that they need are lost.
"""

import numpy as np

from monitor.alarms.doubts import AGREEING, LOST, SOUND, WORSE
from monitor.alarms.rulebook import Rulebook, Rulings
from monitor.alarms.rules import FALSE, TRUE, UNSURE, run_apart
from monitor.alarms.scenarios import scenario_conditions
from monitor.compiled import exact
from monitor.engine.findings import Findings
from monitor.models.validation import MISSING

ON, OFF = range(2)
FULFILLED = TRUE + 1  # an `off` that needs no delay: what was foretold has come
LIKELY, UNLIKELY = 0.6, 0.15  # for an event
MOST_MISSING = 5  # more missing instruments than this share one alarm
# An unexplained transient is serious once the readings have moved by so many deviations:
TELLTALE_RISE = 10  # one whose rise is always believed, such as a radiation monitor
WORSE_WAY = 20  # one that has moved the way that the site calls worse
FAR = 40  # any two


class Conditions:
    def __init__(self, book: Rulebook) -> None:
        plant, site = book.plant, book.site
        self.book, self.plant = book, plant
        self._limits = book.compile([each.when for each in plant.limits])
        self._columns = np.array(plant.forecast_columns)
        self._safety = book.safety[:, 1:].flatten()
        self._absent = np.isin(plant.tags, site.absent)
        falls, rises = (np.isin(plant.tags, each) for each in site.worse)
        self._grave = np.where([falls, rises], WORSE_WAY, np.inf)
        self._grave[1, plant.believed] = TELLTALE_RISE

    def __call__(self, found: Findings, ruled: Rulings) -> np.ndarray:
        rows, outlook = len(found.states), found.outlook
        limits = _of_rules(ruled.truths, self.book.limits)
        if outlook and found.implied is not None:
            seen = found.abnormal, ruled.trusted, ruled.happened, found.implied
            events = _of_events(outlook.chances, *seen)
            rules = self._limits.program, self._limits.roots, len(self._limits.timers)
            _foresee(limits, *rules, found.values, outlook.bands, self._columns, ruled.trusted)
        else:
            events = np.full((2, rows, len(self.plant.events)), UNSURE, np.int8)
        parts = [
            np.full((2, rows, len(self.plant.scenarios) + 4), UNSURE, np.int8)
            if found.changes is None
            else _of_scenarios(scenario_conditions(found), found.changes, self._grave),
            events,
            limits,
            _of_rules(ruled.truths, self._safety),
            _of_sensors(found.states, ruled.doubts, self._absent),
        ]
        return np.concatenate(parts, axis=2)


@exact
def _gone(eased: int) -> int:
    """A doubted reading clears nothing."""
    return TRUE if eased == FALSE else UNSURE if eased == UNSURE else FALSE


@exact
def _of_rules(truths: np.ndarray, steps: np.ndarray) -> np.ndarray:
    found = np.empty((2, len(truths), len(steps)), np.int8)
    for row in range(len(truths)):
        for at, step in enumerate(steps):
            found[ON, row, at] = truths[row, 0, step]
            found[OFF, row, at] = _gone(truths[row, 1, step])
    return found


@exact
def _foresee(
    limits: np.ndarray,
    program: np.ndarray,
    roots: np.ndarray,
    held: int,
    values: np.ndarray,
    bands: np.ndarray,
    columns: np.ndarray,
    trusted: np.ndarray,
) -> None:
    """Add to the limits' conditions what the forecast says. No part is yet held in a forecast."""
    rows, horizons = len(values), bands.shape[3]
    ahead = np.empty((rows * horizons, values.shape[1]))
    for row in range(rows):
        for horizon in range(horizons):
            for i in range(values.shape[1]):
                ahead[row * horizons + horizon, i] = values[row, i]
            for place, column in enumerate(columns):
                ahead[row * horizons + horizon, column] = bands[row, 0, place, horizon]
    foreseen = run_apart(program, ahead, held)
    for row in range(rows):
        truths = foreseen[row * horizons :]
        for at, root in enumerate(roots):
            if not trusted[row]:
                limits[OFF, row, at] = FALSE
                continue
            for horizon in range(horizons):
                if truths[horizon, 0, root] == TRUE:
                    limits[ON, row, at] = TRUE
                limits[OFF, row, at] = min(limits[OFF, row, at], _gone(truths[horizon, 1, root]))


@exact
def _of_scenarios(flags: np.ndarray, changes: np.ndarray, grave: np.ndarray) -> np.ndarray:
    """Unknown and undecided each get a second, serious column."""
    rows, named = flags.shape[1], flags.shape[2] - 2
    found = np.empty((2, rows, named + 4), np.int8)
    for row in range(rows):
        for at in range(named + 4):
            source = at if at < named else (at + named) // 2
            found[ON, row, at] = TRUE * flags[ON, row, source]
            found[OFF, row, at] = TRUE * flags[OFF, row, source]
        far = 0
        for i, change in enumerate(changes[row]):
            far += 2 if abs(change) > grave[int(change > 0), i] else abs(change) > FAR
        if far < 2:
            found[ON, row, named + 1] = found[ON, row, named + 3] = FALSE
    return found


@exact
def _of_events(
    chances: np.ndarray,
    abnormal: np.ndarray,
    trusted: np.ndarray,
    happened: np.ndarray,
    implied: np.ndarray,
) -> np.ndarray:
    found = np.zeros((2, *chances.shape), np.int8)
    for row in range(len(chances)):
        for event, chance in enumerate(chances[row]):
            if happened[row, event] or implied[row, event]:
                found[OFF, row, event] = FULFILLED if happened[row, event] else TRUE
            elif trusted[row]:
                found[ON, row, event] = TRUE * (abnormal[row] and chance > LIKELY)
                found[OFF, row, event] = TRUE * (not abnormal[row] or chance < UNLIKELY)
    return found


@exact
def _of_sensors(states: np.ndarray, doubts: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Two columns for each instrument, and one for many."""
    found = np.zeros((2, len(states), 2 * len(absent) + 1), np.int8)
    most = min(MOST_MISSING, len(absent) - absent.sum() - 1)
    for row in range(len(states)):
        missing = 0
        for i in range(len(absent)):
            missing += states[row, i] == MISSING and not absent[i]
        found[ON if missing > max(most, 0) else OFF, row, -1] = TRUE
        for i, doubt in enumerate(doubts[row]):
            if doubt == SOUND or absent[i]:
                found[OFF, row, 2 * i] = found[OFF, row, 2 * i + 1] = TRUE
            elif not (states[row, i] == MISSING and missing > most):
                found[ON, row, 2 * i] = UNSURE if doubt == AGREEING else TRUE
                found[ON, row, 2 * i + 1] = TRUE if doubt == WORSE else UNSURE * (doubt == LOST)
    return found
