"""Every number in the models that is set by hand, with its reason.

A deviation is the profile's noise for an instrument. Its scatter is the noise that a unit has
been seen to have. Alarm delays and thresholds are not here: they are the site's.
"""

from typing import NamedTuple

import numpy as np


class Learning(NamedTuple):
    """Calibration."""

    memory_s: float = 2000  # the normal follows a daily swing, but not the smallest trained leak
    readings: float = 60  # after so many an instrument is learnt, and may only drift
    calibration: float = 7  # deviations: the spread of offsets at a site that is not yet learnt
    background: float = 1.0  # the same for the logarithm of a radiation background
    creep: float = 4  # deviations in that time, at most; weather is slower, and a leak faster
    drift: float = 8  # deviations that an offset may move once learnt, or its healthy range
    wander: float = 0.5  # deviations by which the normal trails an instrument with such a range
    least_variance: float = 0.5  # simulators are never quite steady, even without noise
    correlation: float = 0.95  # of the noise from one reading to the next, at most
    deadband: float = 4  # deviations that a gauge is taken to hide, until it shows a finer step
    departure: float = 4.5  # standard errors; a false departure costs only a search
    restless: float = 1.2  # deviations of a running mean: four standard errors of the profile's
    outlier: float = 5  # scatters; a reading beyond is not learnt, and weighs as if it lay there
    slightest_step: float = 0.1  # deviations a period; less, and manoeuvres leave an instrument be
    reach: int = 3  # periods of a manoeuvre that a gap excuses; the network must judge any more
    settling_s: float = 300  # a manoeuvre is over when the plant has not moved for so long


class Variant(NamedTuple):
    """How a unit may differ from the training plant. It is a parent of every leaf."""

    gain: float  # the spread of each instrument's response, as a share
    lag: float  # periods; the spread of each instrument's delay
    pace: float  # the spread of the logarithm of the plant's speed
    speed: float  # of a manoeuvre under way, as a share of the fastest that is normal
    slack: float  # of a size, as a share: errors that all instruments have in common
    odds: float  # prior, as a logarithm


class Tolerance(NamedTuple):
    """The test of a hypothesis's fit."""

    errors: float = 3.5  # standard errors; two instruments so far off make it untenable
    share: float = 0.12  # of a change or of an age, by which another plant may differ
    ticks: float = 0.7  # by which an instrument may lead or lag
    violent: float = 25  # deviations; once a third of the instruments have moved so far...
    erratic: float = 0.3  # ...runs of one size differ by this share


LEARNING, TOLERANCE = Learning(), Tolerance()
TWIN = Variant(0.004, 0.04, 0.002, 0, 0.012, 0)  # the simulator itself
LAGGED = Variant(0.004, 0.4, 0.002, 0, 0.025, -1)  # the same through slow instruments
SIMILAR = Variant(0.1, 0.4, 0.09, 0, 0.1, -1)  # a plant that differs by about a tenth
HELD = (TWIN, LAGGED, SIMILAR)
MOVING = tuple(SIMILAR._replace(speed=speed, odds=-4.5) for speed in (0.04, 0.2, 1))
STEADINESS = 0.5  # off the price of a manoeuvre's large steps, which are more alike than chance

# Validation
FEWEST_READINGS = 0.3  # the share of instruments below which nothing is judged
FAR_OUT = 30  # deviations past an end stop, which no site's offset explains
ACCUSE, ACQUIT = 4.0, -1.5  # the validator's log-odds that a reading is false
JUMP = 12  # scatters in one step, away from the estimate: then only an acquittal clears it
AGREEMENT = 5  # scatters; a reading this close to its estimate is never accused
COURSE_SHARE = 0.1  # of its change; so near a named fault's course, only a jump is accused
SUSPICION_READINGS = 6  # in agreement, before an accused instrument is believed again
STUCK_READINGS = 12
MOST_LIARS = 3  # when more disagree at once, the plant is doing something new

# The Bayesian network
DEGREES = 6  # of a leaf's Student t: a false instrument costs a hypothesis little
ONSET_ODDS = np.log(1e-5)  # that a given scenario begins in a given period
SECOND_ODDS = -5  # further, against a second fault: it could mend any flaw of the first one's
MOVERS, MOVED = 3, 4  # a plain manoeuvre has moved so many instruments by so many scatters
PLAUSIBLE = 9  # nats behind normal operation; while a fault is nearer, the unit learns nothing
LIAR_SHARE = 0.85  # of its leaf's cost, that a false instrument is let off
LIAR_ODDS = -14  # that one instrument, not yet caught, is all that is wrong
TWIN_OFFSETS = 1.1  # deviations, on a twin of the simulator that has not been calibrated
VARIANCE_INFLATION = 4  # the errors of different leaves and slices go together
INFLATION_TICKS = 30  # and the more so as they age: it doubles at this age
TEMPER = 0.8  # on the log-likelihood, for the same reason
GAP_SLACK = 0.3  # of the distance to the nearest size that was trained on
LATE_SLACK = 0.07  # of a size, where the onset was not seen: a larger, later fault looks alike
TREE_FLOOR = 0.002  # added to the trees' probabilities, so that they can veto nothing
PROPOSED = 0.003  # of their favourite's probability: the scenarios that are searched first
PRUNING_MARGIN = 25  # nats behind the leader

# Following a transient
UNDISTURBED = 0.999  # the probability given to normal operation while no instrument departs
SLICE_S = 120  # the longest stretch of readings that is averaged, and so between two verdicts
MOST_SLICES = 26
FIRST_SCAN_TICKS = 3  # before it, courses are too alike for a size to hide between those tried
CLOSE_FIT = 0.35  # the misfit below which a sure name is not searched for again
SOUND_FIT = 0.6  # below it, a violent transient's name is proven in a quarter of the time
STRAIN = 0.8  # the misfit from which a better hypothesis is sought
VIOLENT_MISFIT = 1.8  # up to which a forecast is trusted after a trip, which no two runs take alike
RAMP_SPEED = 0.3  # of a manoeuvre before a transient, as a share of the fastest
PROVEN_S = 240  # a name that has fitted for so long survives a later misfit
GROWTH = 1.25  # times a size's lowest upper bound; a lower bound past that shows a leak that grows
STOPPED = 0.6  # of a proven size; a smaller estimate means that the fault has been dealt with
SURE, LIKELY = 0.996, 0.9  # what a name needs for an alarm at first, and after...
PATIENCE_S = 1800  # ...so long
PLAIN, FAINT_S = 6, 180  # an alarm needs an instrument so many scatters off, or so long a time
RECOVERY_S = 120  # back in normal operation, before a transient ends
SETTLED_S = 600  # for a fault that ends in another normal state to end, and for growth to be over

# Forecasts
LOST_SLACK = 1  # of the time left, for each share of the window in which no snapshot came
