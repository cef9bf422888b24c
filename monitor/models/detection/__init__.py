"""Detection: has a unit left normal operation, and which instruments show it?

It is learnt from normal operation alone, and works on levels (readings in noise units).

Checks. Each instrument has four, and each check is its level less a few weighted terms:

    relation  less what other instruments imply, now and just before. A false or drifting
              instrument breaks it, and so does a change in how the plant works.
    step      less what its own past and the others imply. It sees jumps, and new swings.
    level     the level itself.
    rate      less its own trailing mean.

States. A plant that starts up, runs and trips obeys no one linear law. So the levels and rates of
the instruments that move far are covered with states, and a snapshot is judged by the nearest.
A steady plant has one state. Each state holds every check's mean m and deviation s there:

    z = (check - m) / s

A lost term is replaced by the state's level, and s widens by the doubt in that. Level and rate are
coarse on purpose: they ask only whether the plant has ever been near here, which rods that are
out while the power falls have not.

Offsets. Where many relations are slightly off from a unit's first snapshots on, it is a sister
unit or has been calibrated anew. Those offsets are then allowed for, up to a few deviations.

Score. With a tolerance T for each check, and one update a snapshot,

    energy += (min((z / T)², CLIP) - energy) / MEMORY,    score = the largest √energy

and a score over 1 is a departure. A mean square sees both a shift and a wider scatter. The clip
keeps one spike from passing the limit, and lets the score come down soon after a fault has gone.

Tolerances come from data that was held back (limits.py). They are wide for a check whose errors
last long, as a wandering temperature's do, because the recordings then hold few independent
samples of it.
"""

from monitor.models.detection.detector import Departures, Detector, state_fields
from monitor.models.detection.fitting import FALSE_ALARM_RATE, fit_detector

__all__ = ["FALSE_ALARM_RATE", "Departures", "Detector", "fit_detector", "state_fields"]
