"""The safety functions, the stage and the barriers, from the truths of the site's rules.

They depend on nothing else, and a unit's truths seldom change, so each pattern is worked out once.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from monitor.alarms.grammar import FAULT, Comparison
from monitor.alarms.rulebook import Rulebook
from monitor.alarms.rules import DISPUTED, DOUBTFUL, FALSE, TRUE, UNSURE
from monitor.messages import UNKNOWN, Barrier, SafetyStatus

COLOURS: tuple[SafetyStatus, ...] = ("green", "yellow", "orange", "red")
PATTERNS = 4096


class Status(NamedTuple):
    safety: dict[str, SafetyStatus]
    caveats: dict[str, str]
    stage: str | None
    barriers: dict[str, Barrier]


class Statuses:
    def __init__(self, book: Rulebook) -> None:
        self.book, self.plant = book, book.plant
        self.of = lru_cache(PATTERNS)(self._of)

    def _of(self, truths: bytes) -> Status:
        book, safety, caveats = self.book, {}, {}
        for function, steps in zip(self.plant.safety_functions, book.safety, strict=True):
            worst, hidden = _worst(truths[step] for step in steps)
            # Green and yellow need every worse rule to be known false.
            safety[function.name] = "unknown" if hidden and worst < 2 else COLOURS[worst]
            if caveat := self._caveat(steps[max(worst - 1, 0) :], truths):
                caveats[function.name] = caveat
        last, hidden = _worst(truths[step] for step in book.stages)
        stage = UNKNOWN if hidden else self.plant.stages[last - 1].name if last else None
        named = zip(book.site.barriers, book.barriers, strict=True)
        barriers = {each.name: self._barrier(steps, truths) for each, steps in named}
        return Status(safety, caveats, stage, barriers)

    def _barrier(self, steps: Iterable[int], truths: bytes) -> Barrier:
        challenged, bypassed, lost = steps
        if truths[lost] >= DISPUTED:
            return Barrier("lost", self._basis(lost, truths))
        if truths[bypassed] >= DISPUTED:
            return Barrier("lost", f"bypassed: {self._basis(bypassed, truths)}")
        if truths[challenged] >= DISPUTED:
            parts = self._basis(challenged, truths), self._caveat([bypassed, lost], truths)
            return Barrier("challenged", "; ".join(filter(None, parts)))
        caveat = self._caveat(steps, truths)
        return Barrier("unknown" if caveat else "intact", caveat)

    def _basis(self, step: int, truths: bytes) -> str:
        grounds = self.book.rules.grounds(step, truths)
        said = (self._said(each) + " (disputed)" * (truth == DISPUTED) for each, truth in grounds)
        return ", ".join(dict.fromkeys(said))

    def _said(self, comparison: Comparison) -> str:
        column, sign, threshold = comparison
        name, measured = self.book.names[column], self.plant.instruments + self.plant.inferred
        if column >= len(measured):
            return f"{name.removeprefix(FAULT)} {'diagnosed' if sign > 0 else 'not diagnosed'}"
        what, how = measured[column], "over" if sign > 0 else "under"
        inferred = "inferred " * (column >= len(self.plant.tags))
        return f"{inferred}{what.description} {how} {threshold:g} {what.unit}".rstrip()

    def _caveat(self, steps: Iterable[int], truths: bytes) -> str:
        """What leaves these rules open or in doubt."""
        book, groups = self.book, dict[str, dict[str, None]]()
        for step in steps:
            grounds = [] if truths[step] in (FALSE, TRUE) else book.rules.grounds(step, truths)
            for (column, _, _), truth in grounds:
                if truth != TRUE:
                    name = book.names[column].removeprefix(FAULT)
                    groups.setdefault(self._trouble(column, truth), {})[name] = None
        return "; ".join(f"{', '.join(names)} {trouble}" for trouble, names in groups.items())

    def _trouble(self, column: int, truth: int) -> str:
        if column in self.book.absent:
            return "absent"
        if column < len(self.plant.tags):
            return "disputed" if truth in (DOUBTFUL, DISPUTED) else "lost"
        return "not ruled out" if self.book.names[column].startswith(FAULT) else "not trusted"


def _worst(truths: Iterable[int]) -> tuple[int, bool]:
    """The last rule that holds, counted from 1, and whether a lost reading could hide a later."""
    worst, hidden = 0, False
    for place, truth in enumerate(truths, 1):
        if truth >= UNSURE:
            worst, hidden = (worst, True) if truth == UNSURE else (place, False)
    return worst, hidden
