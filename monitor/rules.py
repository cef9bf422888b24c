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

    def __call__(self, values: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray:
        """The truth for each row of `values`. `slack` eases each instrument's thresholds."""
        truth = np.full(len(values), FALSE)
        for comparisons in self.alternatives:
            every = np.full(len(values), TRUE)
            for column, sign, threshold in comparisons:
                margin = sign * (values[:, column] - threshold)
                holds = margin > (0 if slack is None else -slack[..., column])
                every = np.minimum(every, np.where(np.isnan(margin), UNSURE, holds))
            truth = np.maximum(truth, every)
        return truth


def _parse(text: str, tags: Sequence[str]) -> Comparison:
    match = _COMPARISON.fullmatch(text)
    if not match:
        raise ValueError(f"expected a comparison such as 'P < 130', got {text!r}")
    tag, operator, threshold = match.groups()
    if tag not in tags:
        raise ValueError(f"the rule {text!r} names {tag!r}, which is no instrument")
    return Comparison(tags.index(tag), 1 if operator == ">" else -1, float(threshold))
