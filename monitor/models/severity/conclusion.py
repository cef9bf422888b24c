"""The verdict of a look, and what is remembered of it.

A name is proven once it has been sure, and has fitted, for some minutes. It then stays, with the
probability that it had, since later on even runs of one size drift apart.

A leak has grown when its size has risen clear of an earlier interval. The courses are those of
leaks that keep their size, so until it has stood still, its size is known only from below.
"""

import numpy as np
from msgspec.structs import replace

from monitor.models import tuning
from monitor.models.severity.covariance import SIMILAR, VARIANTS
from monitor.models.severity.posterior import Posterior
from monitor.models.severity.transient import Transient
from monitor.models.verdict import Finding, Verdict


def conclude(posterior: Posterior) -> Verdict:
    transient, leader, fit = posterior.transient, posterior.leader, posterior.fit()
    misfit = max(posterior.misfit, 1.5 * _beyond_manoeuvres(posterior))
    probabilities, proven = _probabilities(posterior, misfit), transient.proven
    unknown, likeliest = len(probabilities) - 1, probabilities.index(max(probabilities))
    present = [label for label in range(1, unknown) if probabilities[label] > 0.5]
    named = present or [likeliest] * (0 < likeliest < unknown)
    faults = [posterior.finding(label, probabilities[label]) for label in named]
    if proven:
        transient.strayed |= misfit > 1
        faults = [_revised(transient, e, misfit) if e.label == proven.label else e for e in faults]

    age_s, known = posterior.seconds_since(transient.opened), 1 - probabilities[-1]
    doubt = min((1 - tuning.SURE) * (1 + 24 * (age_s / tuning.PATIENCE_S) ** 2), 1 - tuning.LIKELY)
    plain = fit.plain or age_s >= tuning.FAINT_S
    believed = faults if plain and known > 0.9 else []
    sure = [each.label for each in believed if each.probability > (1 - doubt) * known]
    urgency = posterior.network.urgency
    faults.sort(key=lambda each: (each.label not in sure, -urgency[each.label], each.onset))
    trained = len(faults) < 2 and leader.variant <= SIMILAR
    return Verdict(
        probabilities,
        faults[0].label if faults else likeliest,
        faults[0].onset if faults else float(transient.last_normal),
        faults,
        sure,
        misfit,
        undecided=plain and sum(probabilities[1:-1]) > len(sure) + tuning.SURE,
        unexplained=bool(proven) and misfit > 1 and not fit.violent,
        familiar=misfit <= (tuning.VIOLENT_MISFIT if fit.violent else 1)
        and trained
        and not (fit.elsewhere and transient.has_baseline),
        mismatch=VARIANTS[leader.variant].gain,
        has_baseline=transient.has_baseline,
    )


def remember(posterior: Posterior, verdict: Verdict) -> None:
    """The first fault's name, if it is sure, and whether it has grown."""
    transient, faults = posterior.transient, verdict.faults
    first = min(faults, key=lambda each: each.onset, default=None)
    if proven := transient.proven:
        first = next(each for each in faults if each.label == proven.label)
    elif not (first and first.label in verdict.sure):
        return
    if transient.named and transient.named.label != first.label:
        transient.least, transient.grew = np.inf, None
    transient.named = first
    if proven or _is_ripe(posterior, verdict):
        _prove(posterior, verdict, first)
    if first.size and _is_growing(posterior, *first.size[1:]):
        mean, low, high = first.size
        size = mean, low, max(high, posterior.network.largest(first.label))
        faults[faults.index(first)] = replace(first, size=size)


def _beyond_manoeuvres(posterior: Posterior) -> bool:
    """With no fault, one instrument may be false, but not besides one that is already doubted."""
    transient, now = posterior.transient, posterior.now
    if posterior.leader.families or not transient.has_baseline:
        return False
    state = posterior.seen.start + transient.latest()
    strays = posterior.network.normal.outside(state, now.scatter) & ~now.doubted
    return int(np.count_nonzero(strays)) + now.has_doubts > 1


def _probabilities(posterior: Posterior, misfit: float) -> list[float]:
    """That each label is present, and last that of unknown."""
    proven = posterior.transient.proven
    odds = 0 if proven else min(misfit, 1.5) ** 16
    probabilities = [each / (1 + odds) for each in [*posterior.probabilities(), odds]]
    if proven and posterior.transient.rival:  # it is no longer weighed, so it is no less likely
        rival, chance = posterior.transient.rival
        probabilities[proven.label] -= chance
        probabilities[rival] = max(probabilities[rival], chance)
    return probabilities


def _revised(transient: Transient, new: Finding, misfit: float) -> Finding:
    """A misfit would spoil the size, and growth the onset. A stopped leak was no smaller."""
    proven = transient.proven
    assert proven
    if misfit > 1:
        return proven
    if proven.size and new.size:
        least = 1 + tuning.TOLERANCE.share if transient.strayed else tuning.STOPPED
        if new.size[0] < least * proven.size[0]:
            return proven
    return replace(new, onset=proven.onset)


def _is_ripe(posterior: Posterior, verdict: Verdict) -> bool:
    transient = posterior.transient
    quick = posterior.fit().violent and transient.has_baseline and verdict.misfit < tuning.SOUND_FIT
    return posterior.seconds_since(transient.opened) >= tuning.PROVEN_S / (4 if quick else 1)


def _prove(posterior: Posterior, verdict: Verdict, fault: Finding) -> None:
    transient, chances = posterior.transient, verdict.probabilities
    if not transient.proven:
        named = {each.label for each in verdict.faults}
        others = [label for label in range(len(chances) - 1) if label not in named]
        chance = max(1 - fault.probability / (1 - chances[-1]), 0)
        transient.rival = max(others, key=chances.__getitem__), chance
    transient.proven = fault
    transient.candidates = [e for e in transient.candidates if fault.label in posterior.labels(e)]


def _is_growing(posterior: Posterior, low: float, high: float) -> bool:
    """After a trip the readings say too little of the size to show a growth's start or end."""
    transient, tick = posterior.transient, posterior.now.tick
    if low > tuning.GROWTH * transient.least and not posterior.tripped:
        transient.grew, transient.least = tick, high
    transient.least = min(transient.least, high)
    still_s = posterior.seconds_since(transient.grew or tick)
    if still_s >= tuning.SETTLED_S and not posterior.tripped:
        transient.grew = None
    return transient.grew is not None
