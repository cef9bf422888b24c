"""The truth of rules, for readings that may be lost or doubted.

Truths are ordered, so that `and` is a minimum and `or` a maximum, as in Kleene's logic:

    FALSE     it does not hold
    DOUBTFUL  it does not hold, but by a reading that validation doubts
    UNSURE    a lost reading could decide it
    DISPUTED  it holds, but by a reading that validation doubts
    TRUE      it holds

A part that must be held counts from the first snapshot on which it holds. A snapshot that leaves it
open does not stop the count, so a tag that is read once a minute can still be held for five.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from monitor.alarms.grammar import Comparison, Group, Held, Node, comparisons, parse

FALSE, DOUBTFUL, UNSURE, DISPUTED, TRUE = range(5)
ROUNDING_S = 1e-6

_NEVER, _COMPARE, _AND, _OR, _HELD = range(5)
_STEP = np.dtype(
    [("kind", "i8"), ("first", "i8"), ("second", "i8"), ("number", "f8"), ("if_lost", "i8")]
)


class Rule:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.root = parse(text, names)

    @property
    def alternatives(self) -> list[list[Comparison]]:
        """The comparisons in each part that suffices alone."""
        root = self.root
        parts = root.parts if isinstance(root, Group) and root.word == "or" else [root]
        return list(map(comparisons, parts))

    @cached_property
    def _alone(self) -> "Rules":
        return Rules([self])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The truth for each row of `values`."""
        return self._alone(values)[:, 0]


class Readings(NamedTuple):
    """What rules read: rows x names, with each unit's rows in the order of their time."""

    values: np.ndarray  # NaN where lost
    doubted: np.ndarray
    deadbands: np.ndarray
    owners: np.ndarray  # for each row, its unit's row in the timers
    steps_s: np.ndarray  # for each row, the time since its unit's row before


class Rules:
    """Many rules as one program, with a step for each part. None is a rule that never holds.

    An alternative that needs an `absent` column is left out while another can do without.
    """

    def __init__(self, rules: Sequence[Rule | None], absent: Collection[int] = ()) -> None:
        self.absent = frozenset(absent)
        self.timers: list[str] = []  # the text of each part that must be held
        self._steps: list[tuple] = [(_NEVER, 0, 0, 0, 0)]
        self.roots = np.array([self._add(each.root, UNSURE) if each else 0 for each in rules], int)
        self._program = np.array(self._steps, _STEP)

    def _add(self, node: Node, if_absent: int) -> int:
        if isinstance(node, Comparison):
            if_lost = if_absent if node.column in self.absent else UNSURE
            self._steps.append((_COMPARE, *node, if_lost))
        elif isinstance(node, Held):
            part = self._add(node.part, if_absent)
            self._steps.append((_HELD, part, len(self.timers), node.seconds, 0))
            self.timers.append(node.text)
        else:
            if node.word == "or" and any(map(self._is_complete, node.parts)):
                if_absent = FALSE
            kind, so_far = _OR if node.word == "or" else _AND, self._add(node.parts[0], if_absent)
            for each in node.parts[1:]:
                self._steps.append((kind, so_far, self._add(each, if_absent), 0, 0))
                so_far = len(self._steps) - 1
        return len(self._steps) - 1

    def _is_complete(self, node: Node) -> bool:
        return self.absent.isdisjoint(each.column for each in comparisons(node))

    def __call__(self, values: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray:
        """Rows x rules, for readings that nothing doubts. Each row stands by itself."""
        values, rows = np.ascontiguousarray(values, float), len(values)
        sound, exact = np.zeros(values.shape, bool), np.zeros(values.shape)
        readings = Readings(
            values, sound, exact if slack is None else slack, np.arange(rows), np.zeros(rows)
        )
        return self.run(readings, np.full((rows, len(self.timers)), np.nan))[1][:, self.roots]

    def run(self, readings: Readings, timers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows x steps: the truths, and the same with thresholds eased by their deadbands.

        `roots` picks the rules from those. `timers` (units x timers, NaN at rest) is moved on.
        """
        return _run(self._program, *readings, timers)

    def grounds(self, step: int, truths: Sequence[int]) -> list[tuple[Comparison, int]]:
        """The comparisons that give a step its truth in one row, each with its own truth."""
        kind, first, second, number, _ = self._steps[step]
        if kind == _COMPARE:
            return [(Comparison(first, second, number), truths[step])]
        parts = [] if kind == _NEVER else [first] if kind == _HELD else [first, second]
        least = DISPUTED if truths[step] >= DISPUTED else DOUBTFUL
        return [
            each for part in parts if truths[part] >= least for each in self.grounds(part, truths)
        ]


@njit(cache=True)
def timed(held_s: float, truth: int, step_s: float) -> float:
    """For how long something has held after one more snapshot. NaN while it does not."""
    if truth == FALSE:
        return np.nan
    return 0.0 if np.isnan(held_s) and truth >= DISPUTED else held_s + step_s


@njit(cache=True)
def _compared(margin: float, doubted: bool, if_lost: int) -> int:
    if np.isnan(margin):
        return if_lost
    if margin > 0:
        return DISPUTED if doubted else TRUE
    return DOUBTFUL if doubted else FALSE


@njit(cache=True)
def _run(
    program: np.ndarray,
    values: np.ndarray,
    doubted: np.ndarray,
    deadbands: np.ndarray,
    owners: np.ndarray,
    steps_s: np.ndarray,
    timers: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    truths = np.zeros((len(values), len(program)), np.int8)
    eased = np.zeros_like(truths)
    for row in range(len(values)):
        for at, step in enumerate(program):
            a, b = step.first, step.second
            if step.kind == _COMPARE:
                margin = b * (values[row, a] - step.number)
                truths[row, at] = _compared(margin, doubted[row, a], step.if_lost)
                margin += deadbands[row, a]
                eased[row, at] = _compared(margin, doubted[row, a], step.if_lost)
            elif step.kind == _AND:
                truths[row, at] = min(truths[row, a], truths[row, b])
                eased[row, at] = min(eased[row, a], eased[row, b])
            elif step.kind == _OR:
                truths[row, at] = max(truths[row, a], truths[row, b])
                eased[row, at] = max(eased[row, a], eased[row, b])
            elif step.kind == _HELD:
                truth, unit = truths[row, a], owners[row]
                timers[unit, b] = timed(timers[unit, b], truth, steps_s[row])
                young = truth >= DISPUTED and timers[unit, b] < step.number - ROUNDING_S
                truths[row, at] = FALSE if young else truth
                eased[row, at] = eased[row, a]
    return truths, eased
