"""Scenario tagging with decision trees (the second paper).

Boosted trees read a window's levels and its short and long changes, less the unit's own offsets,
and give each scenario a probability. They know nothing of sizes or onsets, and answer in
microseconds. Their favourites are the scenarios that the Bayesian network tries first, and their
probabilities enter it as virtual evidence. A lost instrument is a missing value, for which each
split has learnt a side.
"""

from collections.abc import Callable

from monitor.bundle import Bundle
from monitor.models.windows import Features


class Trees:
    def __init__(self, bundle: Bundle) -> None:
        self.model = bundle.model("tagger") if bundle.has("tagger") else None
        self.labels = len(bundle.plant.labels)

    def __call__(self, features: Features, rows: list[int]) -> list[list[float]]:
        """Those rows x labels, with normal operation first. With no trees, all are alike."""
        if not (self.model and rows):
            return [[1 / self.labels] * self.labels] * len(rows)
        return self.model(Features(*(each[rows] for each in features)).table)[0].tolist()

    def on_demand(self, features: Features, likely: list[int]) -> Callable[[int], list[float]]:
        """Any row's. Those that are `likely` to be asked for go together, which costs less."""
        known = dict(zip(likely, self(features, likely), strict=True))

        def tags(row: int) -> list[float]:
            if row not in known:
                [known[row]] = self(features, [row])
            return known[row]

        return tags
