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
from monitor.messages import Assessment, Snapshot
from monitor.plant import Plant
from monitor.wording import own_size

LOG_ODDS = "log-odds"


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
        for piece in moment.pieces(batch, forecasts="none"):
            last = next((each for each in reversed(piece) if isinstance(each, Assessment)), last)
    if last is None:
        raise InputError("there is no snapshot to explain")
    if moment.found.changes is None:
        raise InputError("the bundle has no model whose answer could be explained")

    label, parts = last.scenario.label, []
    if moment.posterior:
        parts.append(_attribution(plant, "scenario", label, LOG_ODDS, moment.log_odds))
    else:
        subject = "the distance from normal operation"
        parts.append(_attribution(plant, "scenario", subject, "deviations", moment.departure))
    if last.severity:
        size, points = own_size(last.severity), moment.severity(last.severity.mean)
        scale = plant.scenarios[moment.label - 1].size_per_point if last.severity.physical else 1
        game = lambda coalitions: scale * points(coalitions)  # noqa: E731
        parts.append(_attribution(plant, "severity", f"{label} size", size.unit, game))
    if moment.found.outlook:
        instrument = plant.instruments[plant.tags.index(outlook.tags[target])]
        subject = f"{instrument.tag} in {outlook.horizons_s[horizon]:g} s"
        forecast = moment.forecast(target, horizon)
        parts.append(_attribution(plant, "forecast", subject, instrument.unit, forecast))
    return Explanation(last.time, parts, _contrast(moment))


def _contrast(moment: Moment) -> Contrast | None:
    if not moment.posterior:
        return None
    plant, others = moment.plant, dict(moment.hypotheses)
    own = others.pop(moment.label)
    label, rival = max(others.items(), key=lambda each: each[1].score)
    posterior = moment.posterior
    changes = (posterior.fit_of(each.candidate).foretold for each in (own, rival))
    ours, theirs = (plant.from_levels(posterior.transient.baseline + each) for each in changes)
    readings = [None if value != value else value for value in moment.found.values[-1].tolist()]
    odds = (rival.costs - own.costs).tolist()
    witnesses = map(Witness, plant.tags, readings, ours.tolist(), theirs.tolist(), odds)
    return Contrast(
        plant.labels[moment.label],
        plant.labels[label],
        own.score - rival.score,
        sorted(witnesses, key=lambda each: -abs(each.log_odds)),
    )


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
