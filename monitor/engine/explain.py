"""Why the engine said what it said: each instrument's Shapley contribution to an answer.

An instrument that is left out of a coalition is simply lost, which every model is built for. So
the baseline is the answer with no readings at all, and no background data is needed.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from monitor.batching import batched
from monitor.bundle import Bundle
from monitor.engine.engine import ROWS
from monitor.engine.moment import Moment
from monitor.engine.shapley import Game, shapley_values
from monitor.errors import InputError
from monitor.messages import UNKNOWN, Assessment, Snapshot
from monitor.plant import Plant


class Attribution(Struct):
    output: str  # scenario, severity or forecast
    subject: str
    unit: str
    value: float
    baseline: float
    contributions: dict[str, float]  # by tag, largest first; they add up to value - baseline


class Witness(Struct):
    """One instrument's part in a contrast."""

    tag: str
    reading: float | None
    expected: float
    rival_expected: float
    log_odds: float


class Contrast(Struct):
    """Why this, and not the next likeliest. Odds are natural logarithms."""

    label: str
    rival: str
    log_odds: float
    instruments: list[Witness]  # largest first


class Explanation(Struct):
    time: float
    parts: list[Attribution]
    contrast: Contrast | None = None


def explain(
    bundle: Bundle,
    snapshots: Iterable[Snapshot],
    tag: str | None = None,
    horizon_s: float | None = None,
) -> Explanation:
    """Explain the last of one unit's snapshots. The forecast defaults to the first and farthest."""
    plant, outlook = bundle.plant, bundle.plant.forecast
    target = _place("forecast instrument", tag or outlook.tags[0], outlook.tags)
    horizon = _place("horizon", horizon_s or outlook.horizons_s[-1], outlook.horizons_s)
    moment = Moment(bundle)
    last = None
    for batch in batched(snapshots, ROWS):
        last = next((a for a in reversed(moment.assess(batch)) if isinstance(a, Assessment)), last)
    if last is None:
        raise InputError("there is no snapshot to explain")
    label = last.scenario.label

    subject = "a transient of any kind" if label == UNKNOWN else label
    parts = [_attribution(plant, "scenario", subject, "probability", moment.scenario)]
    if last.severity:
        parts.append(_attribution(plant, "severity", f"{label} size", "points", moment.severity))
    instrument = plant.instruments[plant.tags.index(outlook.tags[target])]
    subject = f"{instrument.tag} in {outlook.horizons_s[horizon]:g} s"
    parts.append(
        _attribution(plant, "forecast", subject, instrument.unit, moment.forecast(target, horizon))
    )
    return Explanation(last.time, parts)


def _place(what: str, choice: str | float, choices: Sequence) -> int:
    if choice not in choices:
        *known, given = (f"{x:g}" if isinstance(x, float) else x for x in [*choices, choice])
        raise InputError(f"expected a {what} among {', '.join(map(str, known))}, got {given!r}")
    return choices.index(choice)


def _attribution(plant: Plant, output: str, subject: str, unit: str, game: Game) -> Attribution:
    shares = shapley_values(game, len(plant.tags))
    baseline, value = game(np.repeat([[False], [True]], len(plant.tags), axis=1)).tolist()
    order = np.argsort(-np.abs(shares), kind="stable")
    return Attribution(
        output, subject, unit, value, baseline, {plant.tags[i]: float(shares[i]) for i in order}
    )
