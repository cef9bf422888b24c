"""How a probability, a size and a moment are put to a person, wherever they show.

The board's page says the same in static/format.js, and a test holds the two together.
"""

import math

from monitor.messages import NORMAL, UNKNOWN, Assessment, Fault, Severity, Size


def faults_of(assessment: Assessment) -> list[Fault]:
    """A record of 0.1.0 lists none, and has only its scenario."""
    scenario = assessment.scenario
    if assessment.faults or scenario.label in (NORMAL, UNKNOWN):
        return assessment.faults
    return [Fault(scenario.label, scenario.probability, scenario.onset, assessment.severity)]


def percent(probability: float) -> str:
    """Rounding must not make a certainty."""
    if probability >= 0.995:
        return ">99%"
    return "<1%" if probability <= 0.005 else f"{probability:.0%}"


def odds(log_odds: float) -> str:
    """From a natural logarithm. Unlike a probability, they can tell sure from surer."""
    decades = abs(log_odds) / math.log(10)
    power = str(round(decades)).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    larger = f"10{power}" if decades >= 4 else figure(float(f"{10**decades:.2g}"))
    return f"{larger} to 1" if log_odds >= 0 else f"1 to {larger}"


def own_size(severity: Severity) -> Size:
    """In the scenario's own unit, or in points where it has none."""
    return severity.physical or Size(severity.mean, severity.low, severity.high, "points")


def size(severity: Severity) -> str:
    """With its 90% interval, as in "47.2 cm² (46 to 48)"."""
    own = own_size(severity)
    return f"{figure(own.mean)} {own.unit} ({figure(own.low)} to {figure(own.high)})"


def duration(seconds: float) -> str:
    if seconds < 99.5:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5970 else f"{round(seconds / 3600, 1):g} h"


def figure(value: float) -> str:
    """Three significant digits, and no exponent for a large number."""
    return f"{value:.0f}" if 999 < abs(value) < 1e12 else f"{value:.3g}"
