"""What to search for at a look: little while the leader fits, and more the worse it does."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from monitor.models import tuning
from monitor.models.severity.posterior import MOVING, Posterior, one_fault
from monitor.models.severity.transient import Transient

FIRST_AGES = np.geomspace(1, 500, 14)  # ticks; of a fault that was there when a unit was first seen
GAP_SHARES = np.linspace(0.08, 0.8, 5).tolist()
GROWN_AGES = np.geomspace(0.05, 1, 12)  # as shares of the leak's own

Attempt = Callable[[Posterior], Posterior | None]


def search(posterior: Posterior) -> Posterior:
    """The posterior to go on with. That of a leak that has grown has only the newest slices."""
    transient, tick = posterior.transient, posterior.now.tick
    sure = transient.verdict.sure if transient.verdict else []
    posterior.refit()
    scans = tick >= max(transient.next_scan, transient.opened + tuning.FIRST_SCAN_TICKS)
    if scans and sure and posterior.leader.families:
        posterior.scan()
        transient.next_scan = tick + 2 * (tick - transient.opened)
    if not transient.proven:
        stands = not {*sure}.isdisjoint(posterior.labels(posterior.leader))
        misfit = posterior.misfit if stands else math.inf
        if misfit >= tuning.CLOSE_FIT:
            _search_proposed(posterior, misfit <= 1)
    if transient.grew is not None and posterior.misfit > tuning.SOUND_FIT and not posterior.tripped:
        grown = _grown(posterior)
        if grown and grown.misfit < tuning.STRAIN:
            posterior = _adopted(grown, transient)
    if not _strained(posterior):
        transient.searches = transient.next_search = 0
    elif posterior.now.news or tick >= transient.next_search:
        posterior = _search_widely(posterior)
        in_vain = _strained(posterior)
        transient.searches = (transient.searches + 1) * in_vain
        transient.next_search = tick + int(1.6 ** min(transient.searches, 9)) * in_vain
    return posterior


def onsets(transient: Transient, latest: int) -> np.ndarray:
    """Where to look for an onset: at each slice up to `latest`, and within the gap before it."""
    if not transient.has_baseline:
        return transient.opened - FIRST_AGES
    ticks, opened = transient.ticks.tolist(), transient.opened
    gap = opened - max([transient.last_normal, *(each for each in ticks if each < opened - 0.5)])
    within = [opened - gap * share for share in ([0.4] if gap < 3 else GAP_SHARES)]
    return np.array([each for each in ticks if each < latest - 0.5] + within)


def _search_proposed(posterior: Posterior, sure: bool) -> None:
    """The leader's own sizes are searched again too, since a later sign can move the peak."""
    transient, network, leader = posterior.transient, posterior.network, posterior.leader
    # With no onset in view, size and age trade off in many peaks, so none is taken as found.
    unsure = not (sure and transient.has_baseline)
    tags = posterior.now.tags() if unsure else [0.0] * len(network.plant.labels)
    least, labels = tuning.PROPOSED * max(tags[1:], default=0), network.labels
    held = {family for each in posterior.candidates for family in each.families}
    own = posterior.labels(leader) if len(leader.families) == 1 else []
    settled = held if leader.families and transient.has_baseline else set()
    families = [
        family
        for family in network.families
        if labels[family] in own or (tags[labels[family]] > least and family not in settled)
    ]
    if transient.verdict and not held:
        posterior.consider_no_fault()
    posterior.search(families, onsets(transient, transient.opened))


def _strained(posterior: Posterior) -> bool:
    """Also where a fault needs a manoeuvre that began just when it did."""
    transient, leader = posterior.transient, posterior.leader
    sudden = leader.variant in MOVING and not (transient.in_manoeuvre or transient.proven)
    return posterior.misfit > tuning.STRAIN or (sudden and bool(leader.families))


def _search_widely(posterior: Posterior) -> Posterior:
    transient = posterior.transient
    if not transient.proven:
        posterior.consider_no_fault()
        posterior.search(posterior.network.families, onsets(transient, posterior.now.tick))
    if _strained(posterior) and (posterior.leader.families or transient.named):
        misfit = posterior.misfit
        wanted = min(1, 0.7 * misfit) if misfit > tuning.STRAIN else tuning.STRAIN
        for attempt in _attempts(posterior):
            before = posterior.candidates
            if (other := attempt(posterior)) and other.misfit < wanted:
                return _adopted(other, transient)
            posterior.candidates = before
            posterior.refit()
    return posterior


def _attempts(posterior: Posterior) -> list[Attempt]:
    """After a trip runs drift apart, and their courses no longer add up."""
    transient, families, tripped = posterior.transient, posterior.leader.families, posterior.tripped
    if transient.proven:
        lasting = posterior.misfit > tuning.VIOLENT_MISFIT and transient.searches > 2
        may_grow = lasting or not tripped
    else:  # growth would excuse any misfit in the end
        may_grow = not tripped and transient.searches <= 2
    attempts: list[Attempt] = [_grown] if may_grow or transient.grew is not None else []
    adds_up = families and families[0] in posterior.network.additive
    if adds_up and not (tripped and posterior.fit().violent):
        attempts += _with_second_fault, _with_motion
    return attempts


def _adopted(other: Posterior, transient: Transient) -> Posterior:
    if other.transient is not transient:
        transient.keep(slice(-len(other.seen.ticks), None))
        other.transient, transient.proven = transient, transient.named
    transient.strayed = False
    return other


def _grown(posterior: Posterior) -> Posterior | None:
    """A leak that has grown looks, of late, like a larger one that began later."""
    network, now, named = posterior.network, posterior.now, posterior.transient.named
    if not (named and named.size) or len(posterior.leader.families) > 1:
        return None
    recent = replace(posterior.transient, candidates=[], proven=named)
    recent.keep(slice(-3, None))
    other = Posterior(network, recent, now)
    other.refit()
    other.search(network.families_of(named.label), now.tick - (now.tick - named.onset) * GROWN_AGES)
    other.candidates = [each for each in other.candidates if each.families]
    grown = other.candidates and other.finding(named.label, 1).size
    return other if grown and grown[0] > named.size[2] else None


def _with_second_fault(posterior: Posterior) -> Posterior | None:
    """Beside the leader's fault. Then the first is sought again, as it was fitted to both."""
    transient, network = posterior.transient, posterior.network
    for turn in range(1 if transient.proven else 2):
        leader = posterior.leader
        labels = posterior.labels(leader)
        if turn and len(labels) < 2:
            return None
        index = labels.index(transient.proven.label) if transient.proven else turn
        others = [f for f in network.additive if network.labels[f] != labels[index]]
        posterior.search(others, onsets(transient, posterior.now.tick), one_fault(leader, index))
    return posterior if len(posterior.leader.families) > 1 else None


def _with_motion(posterior: Posterior) -> Posterior | None:
    if not posterior.transient.has_baseline:
        return None
    posterior.consider_motion()
    return posterior if posterior.leader.variant in MOVING else None
