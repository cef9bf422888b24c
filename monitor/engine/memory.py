"""What `Diagnosis` remembers of each unit, and the steps that every snapshot takes with it."""

from typing import NamedTuple

import numpy as np

from monitor.compiled import compiled
from monitor.models import calibration, validation
from monitor.models.calibration import WORK_ROWS, Normal
from monitor.models.tuning import FEWEST_READINGS, LEARNING
from monitor.models.validation import SUSPICION
from monitor.models.windows import WINDOW, slide

NEVER = np.iinfo(np.int64).max


class Memory(NamedTuple):
    """The fields of the state, for the units of a round."""

    window: np.ndarray
    learnt: np.ndarray  # the calibration table
    gauges: np.ndarray  # the validator's table
    moving: np.ndarray  # ticks for which a manoeuvre is still taken to go on
    unread: np.ndarray  # ticks since there were enough readings to judge
    next_look: np.ndarray  # at the open transient

    @classmethod
    def blank(cls, instruments: int) -> "Memory":
        return cls(
            window=np.full((WINDOW, instruments), np.nan, np.float32),
            learnt=calibration.blank_table(instruments),
            gauges=validation.blank_table(instruments),
            moving=np.array(0.0),
            unread=np.array(0),
            next_look=np.array(NEVER),
        )


@compiled
def compare(
    memory: Memory,
    levels: np.ndarray,
    elapsed: np.ndarray,
    stops: np.ndarray,
    normal: Normal,
    period_s: float,
) -> tuple[np.ndarray, ...]:
    """Screen a snapshot of each unit, and compare it with the unit's normal.

    Returns the readings' states, and which of them are far from the normal. Then for each unit,
    whether it is blind, has departed anew, or has a reading to validate, and its score.
    """
    units, count = levels.shape
    states, far = np.empty((units, count), np.int8), np.empty((units, count), np.bool_)
    blind, departed = np.empty(units, np.bool_), np.empty(units, np.bool_)
    stirred, scores = np.zeros(units, np.bool_), np.empty(units)
    work = np.empty((WORK_ROWS + len(normal.modes), count), np.float32)
    for unit in range(units):
        table, gauges = memory.learnt[unit], memory.gauges[unit]
        row, step = levels[unit], elapsed[unit]
        idle, moving = memory.next_look[unit] == NEVER, memory.moving[unit] > 0
        memory.unread[unit] += step
        good = validation.screen(gauges, table, row, step, stops, states[unit])
        slide(memory.window[unit], row, step)
        blind[unit] = good < FEWEST_READINGS * count
        stranger = idle and not blind[unit] and calibration.begin(table, row, normal, work[0])
        reach = np.float32(min(step, LEARNING.reach) * moving)
        news, scores[unit] = calibration.compare(table, row, reach, normal, period_s, work)
        departed[unit] = news or stranger or (idle and calibration.is_restless(table))
        for i in range(count):  # in a transient the normal is no witness
            far[unit, i] = not idle or calibration.has_wandered(table, i, row[i], moving, normal)
            stirred[unit] |= far[unit, i] or gauges[SUSPICION, i] > 0
    return states, far, blind, departed, stirred, scores


@compiled
def learn(
    memory: Memory,
    levels: np.ndarray,
    doubted: np.ndarray,
    elapsed: np.ndarray,
    blind: np.ndarray,
    normal: Normal,
    period_s: float,
) -> None:
    for unit in range(len(levels)):
        healthy = memory.next_look[unit] == NEVER and not blind[unit]
        seen = levels[unit], doubted[unit], elapsed[unit], memory.moving[unit], healthy
        memory.moving[unit] = calibration.learn(memory.learnt[unit], *seen, normal, period_s)
        memory.unread[unit] *= blind[unit]
