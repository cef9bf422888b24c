"""Rules over instruments, such as `P < 130 and LVPZ < 15 or PRB > 1.3`.

`and` binds tighter than `or`. A lost reading makes its comparison unknown, and the rule follows
Kleene's logic: with false, unknown and true as 0, 0.5 and 1, `and` is a minimum, `or` a maximum.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

FALSE, UNSURE, TRUE = 0.0, 0.5, 1.0
_COMPARISON = re.compile(
    r"\s*([^<>]*[^<>\s])\s*([<>])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*"
)


class Comparison(NamedTuple):
    column: int
    sign: int  # 1 for above, -1 for below
    threshold: float


class Rule:
    def __init__(self, text: str, tags: Sequence[str]) -> None:
        self.alternatives = [
            [_parse(part, tags) for part in re.split(r"\sand\s", alternative)]
            for alternative in re.split(r"\sor\s", text)
        ]
        self._alone = Rules([self])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The truth for each row of `values`."""
        return self._alone(values)[:, 0]


class Rules:
    """Many rules in one pass. None stands for a rule that never holds."""

    def __init__(self, rules: Sequence[Rule | None]) -> None:
        self.count = len(rules)
        self.places = np.flatnonzero([rule is not None for rule in rules])
        given = [rule.alternatives for rule in rules if rule]
        alternatives = [each for rule in given for each in rule]
        table = np.array([each for group in alternatives for each in group]).reshape(-1, 3)
        self.columns, self.signs, self.thresholds = table[:, 0].astype(int), *table.T[1:]
        self.ands = np.cumsum([0, *map(len, alternatives)])[:-1]
        self.ors = np.cumsum([0, *map(len, given)])[:-1]

    def __call__(self, values: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray:
        """Rows x rules. `slack`, shaped like `values`, eases each instrument's thresholds."""
        truths = np.full((len(values), self.count), FALSE)
        if len(self.places):
            margins = self.signs * (values[:, self.columns] - self.thresholds)
            holds = margins > (0 if slack is None else -slack[:, self.columns])
            each = np.minimum.reduceat(
                np.where(np.isnan(margins), UNSURE, holds), self.ands, axis=1
            )
            truths[:, self.places] = np.maximum.reduceat(each, self.ors, axis=1)
        return truths


def _parse(text: str, tags: Sequence[str]) -> Comparison:
    match = _COMPARISON.fullmatch(text)
    if not match:
        raise ValueError(f"expected a comparison such as 'P < 130', got {text!r}")
    tag, operator, threshold = match.groups()
    if tag not in tags:
        raise ValueError(f"the rule {text!r} names {tag!r}, which is no instrument")
    return Comparison(tags.index(tag), 1 if operator == ">" else -1, float(threshold))
