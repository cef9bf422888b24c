"""How a probability, a size and a moment are put to a person, wherever they show.

The board's page says the same in static/format.js, and a test holds the two together.
"""

from monitor.messages import Severity, Size


def percent(probability: float) -> str:
    """Rounding must not make a certainty."""
    if probability >= 0.995:
        return ">99%"
    return "<1%" if probability <= 0.005 else f"{probability:.0%}"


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
