"""Follows a transient: when to look at it, and when it is over.

At each look the new readings become a slice, and the hypotheses are fitted again. Then:

    while no name is sure       search the scenarios that the trees propose
    when the leader misfits     search every scenario, a grown leak, a second fault, a manoeuvre
    when none of those fits     say unknown, or after a proven name "and something unexplained"
    when no fault is likeliest  end the transient, and tell calibration if it was a manoeuvre
    when the plant is steady    end it, if it is back where it was or has settled elsewhere
"""

import math
from enum import Enum, auto

import numpy as np

from monitor.models import tuning
from monitor.models.calibration import OFFSET
from monitor.models.severity.conclusion import conclude, remember
from monitor.models.severity.evidence import Observation
from monitor.models.severity.network import Network
from monitor.models.severity.posterior import MOVING, Posterior
from monitor.models.severity.search import search
from monitor.models.severity.transient import Transient
from monitor.models.verdict import Verdict


class Outcome(Enum):
    OPEN = auto()
    NOTHING = auto()
    MANOEUVRE = auto()
    SETTLED = auto()


def follow(network: Network, transient: Transient, now: Observation) -> Outcome:
    former = transient.verdict
    if former and not former.label and transient.has_baseline:
        transient.opened = now.tick
        transient.in_manoeuvre |= transient.candidates[0].variant in MOVING
    if now.tick > transient.sliced:
        transient.extend(now.tick, now.window, now.table, now.news)
    posterior = Posterior(network, transient, now)
    early = former and former.sure and now.tick < transient.due
    if early and posterior.fit().latest < tuning.CLOSE_FIT:
        return Outcome.OPEN
    posterior = search(posterior)
    fit, transient.candidates = posterior.fit(), posterior.candidates
    transient.foretold, transient.on_course = transient.baseline + fit.foretold, fit.on_course
    transient.verdict = verdict = conclude(posterior)
    off_course = verdict.misfit > 1 or any(each is transient.proven for each in verdict.faults)
    remember(posterior, verdict)
    transient.due = now.tick + _interval(transient, verdict, former, network.plant.period_s)
    if verdict.probabilities[0] > tuning.LIKELY:
        return _dismissal(posterior, verdict)
    return _recovery(posterior, verdict, off_course)


def _interval(
    transient: Transient, verdict: Verdict, former: Verdict | None, period_s: float
) -> int:
    """Slices lengthen with age, but a change of mind is looked at again at once."""
    age = transient.sliced - transient.opened
    if not former or verdict.label != former.label:
        return 1
    if verdict.sure != former.sure:
        least = min((verdict.probabilities[each] for each in verdict.sure), default=0)
        if least < 0.9999:
            return 1
    length = age // 2 + 2 if verdict.sure else age // 5
    if not verdict.label:  # any further departure brings the look forward
        length = 2 + (transient.sliced - transient.last_normal) // 2
    return max(min(length, int(tuning.SLICE_S / period_s)), 1)


def _dismissal(posterior: Posterior, verdict: Verdict) -> Outcome:
    """Of a transient that is likely to be no fault."""
    transient, now = posterior.transient, posterior.now
    moving = posterior.leader.variant in MOVING
    moved = np.abs(transient.changes[-1]) > tuning.MOVED * now.scatter
    # Little movement may be a fault's beginning, which a moving normal would swallow.
    slight = moving and np.count_nonzero(moved) < tuning.MOVERS
    plausible = sum(verdict.probabilities[1:-1]) > math.exp(-tuning.PLAUSIBLE)
    plausible |= now.tags()[0] < 0.5 and transient.has_baseline
    watched_s = posterior.seconds_since(transient.last_normal)
    if watched_s < (tuning.PATIENCE_S if plausible else slight * tuning.LEARNING.settling_s):
        return Outcome.OPEN
    return Outcome.MANOEUVRE if moving else Outcome.NOTHING


def _recovery(posterior: Posterior, verdict: Verdict, off_course: bool) -> Outcome:
    transient, plant = posterior.transient, posterior.network.plant
    settles = posterior.seconds_since(transient.opened) >= tuning.SETTLED_S and (
        verdict.label == len(plant.labels)
        or (
            bool(verdict.faults)
            and all(plant.scenarios[each.label - 1].settles for each in verdict.faults)
            and not verdict.unexplained
        )
    )
    if not ((settles or off_course) and _steady(posterior, settles)):
        transient.recovered = None
    elif transient.recovered is None:
        transient.recovered = posterior.now.tick
    elif posterior.seconds_since(transient.recovered) >= tuning.RECOVERY_S:
        return Outcome.SETTLED
    return Outcome.OPEN


def _steady(posterior: Posterior, anywhere: bool) -> bool:
    """Whether the plant stands where it stood, or with `anywhere` at any steady state."""
    network, transient, now = posterior.network, posterior.transient, posterior.now
    change, start = transient.latest(), transient.baseline - now.table[OFFSET]
    moved = np.zeros_like(change)
    if anywhere or not transient.has_baseline:
        moved = network.normal.nearest(start + change) - start
    slack = np.hypot(transient.baseline_error, now.scatter) * tuning.TOLERANCE.errors
    strays = np.abs(change - moved) > slack + tuning.TOLERANCE.share * np.abs(moved)
    signs = np.count_nonzero((np.abs(transient.changes) > slack).any(axis=0))
    if np.count_nonzero(strays & (lost := np.isinf(transient.noise[-1]))) < signs / 4:
        strays &= ~lost  # a few that are dead hide no recovery
    return strays.sum() + (strays[network.plant.believed].any() or now.has_doubts) <= 1
