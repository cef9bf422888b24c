"""The truth of rules, for readings that may be lost or doubted.

Truths are ordered, so that `and` is a minimum and `or` a maximum, as in Kleene's logic:

    FALSE     it does not hold
    DOUBTFUL  it does not hold, but by a reading that validation doubts
    UNSURE    a lost reading could decide it
    DISPUTED  it holds, but by a reading that validation doubts
    TRUE      it holds

A part that must be held counts from the first snapshot on which it holds. A lost reading does not
stop the count, so a tag that is read once a minute can still be held for five.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np

from monitor.alarms.grammar import Comparison, Group, Held, Node, comparisons, parse
from monitor.compiled import exact

FALSE, DOUBTFUL, UNSURE, DISPUTED, TRUE = range(5)
ROUNDING_S = 1e-6

_NEVER, _COMPARE, _AND, _OR, _HELD = range(5)
# The columns of a program. A comparison's FIRST is its column and its SECOND its sign.
_KIND, _FIRST, _SECOND, _NUMBER, _DEADBAND, _IF_LOST = range(6)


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


class Rules:
    """Many rules as one program, with a step for each part. None is a rule that never holds.

    An alternative that needs an `absent` column is left out while another can do without.
    """

    def __init__(
        self,
        rules: Sequence[Rule | None],
        absent: Collection[int] = (),
        deadband: Callable[[Comparison], float] = lambda _: 0,
    ) -> None:
        self._absent, self._deadband = frozenset(absent), deadband
        self.timers: list[str] = []  # the text of each part that must be held
        self._steps: list[tuple] = [(_NEVER, 0, 0, 0, 0, 0)]
        self.roots = np.array([self._add(each.root, UNSURE) if each else 0 for each in rules], int)
        self.program = np.array(self._steps, float)

    def _add(self, node: Node, if_absent: int) -> int:
        if isinstance(node, Comparison):
            if_lost = if_absent if node.column in self._absent else UNSURE
            self._steps.append((_COMPARE, *node, self._deadband(node), if_lost))
        elif isinstance(node, Held):
            part = self._add(node.part, if_absent)
            self._steps.append((_HELD, part, len(self.timers), node.seconds, 0, 0))
            self.timers.append(node.text)
        else:
            if node.word == "or" and any(map(self._is_complete, node.parts)):
                if_absent = FALSE
            kind, so_far = _OR if node.word == "or" else _AND, self._add(node.parts[0], if_absent)
            for each in node.parts[1:]:
                self._steps.append((kind, so_far, self._add(each, if_absent), 0, 0, 0))
                so_far = len(self._steps) - 1
        return len(self._steps) - 1

    def _is_complete(self, node: Node) -> bool:
        return self._absent.isdisjoint(each.column for each in comparisons(node))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Rows x rules, for readings that nothing doubts. Each row stands by itself."""
        values = np.ascontiguousarray(values, float)
        return run_apart(self.program, values, len(self.timers))[:, 1].take(self.roots, axis=1)

    def grounds(self, step: int, truths: Sequence[int]) -> list[tuple[Comparison, int]]:
        """The comparisons that make a step hold in one row, or else leave it open, with truths."""
        kind, first, second, number, *_ = self._steps[step]
        if kind == _COMPARE:
            return [(Comparison(first, second, number), truths[step])]
        parts = [] if kind == _NEVER else [first] if kind == _HELD else [first, second]
        least = DISPUTED if truths[step] >= DISPUTED else DOUBTFUL
        return [
            each for part in parts if truths[part] >= least for each in self.grounds(part, truths)
        ]


@exact
def run(
    program: np.ndarray,
    values: np.ndarray,
    doubted: np.ndarray,
    owners: np.ndarray,
    steps_s: np.ndarray,
    timers: np.ndarray,
    first_timer: int,
) -> np.ndarray:
    """Rows x 2 x steps: the truths, and the same with thresholds eased by their deadbands.

    `owners` gives each row's unit in `timers`, and `steps_s` the time since its row before.
    """
    found = np.zeros((len(values), 2, len(program)), np.int8)
    for row in range(len(values)):
        for at in range(len(program)):
            kind, a, b = program[at, _KIND], int(program[at, _FIRST]), int(program[at, _SECOND])
            if kind == _COMPARE:
                margin, if_lost = b * (values[row, a] - program[at, _NUMBER]), program[at, _IF_LOST]
                found[row, 0, at] = _compared(margin, doubted[row, a], int(if_lost))
                margin += program[at, _DEADBAND]
                found[row, 1, at] = _compared(margin, doubted[row, a], int(if_lost))
            elif kind == _AND:
                found[row, 0, at] = min(found[row, 0, a], found[row, 0, b])
                found[row, 1, at] = min(found[row, 1, a], found[row, 1, b])
            elif kind == _OR:
                found[row, 0, at] = max(found[row, 0, a], found[row, 0, b])
                found[row, 1, at] = max(found[row, 1, a], found[row, 1, b])
            elif kind == _HELD:
                truth, timer = found[row, 0, a], (owners[row], first_timer + b)
                timers[timer] = timed(timers[timer], truth, steps_s[row])
                young = truth >= DISPUTED and timers[timer] < program[at, _NUMBER] - ROUNDING_S
                found[row, 0, at], found[row, 1, at] = FALSE if young else truth, found[row, 1, a]
    return found


@exact
def run_apart(program: np.ndarray, values: np.ndarray, held: int) -> np.ndarray:
    """The same for rows that nothing doubts, each with no past."""
    rows = len(values)
    sound, timers = np.zeros(values.shape, np.bool_), np.full((rows, held), np.nan)
    return run(program, values, sound, np.arange(rows), np.zeros(rows), timers, 0)


@exact
def timed(held_s: float, truth: int, step_s: float) -> float:
    """For how long something has held after one more snapshot. NaN while it does not."""
    if truth < UNSURE:
        return np.nan
    return 0.0 if np.isnan(held_s) and truth >= DISPUTED else held_s + step_s


@exact
def _compared(margin: float, doubted: bool, if_lost: int) -> int:
    if np.isnan(margin):
        return if_lost
    if margin > 0:
        return DISPUTED if doubted else TRUE
    return DOUBTFUL if doubted else FALSE
