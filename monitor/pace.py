"""How often a unit is heard from, and so how long a pause is a silence."""

from msgspec import Struct

SLOWEST_S = 60.0  # the slowest pace that is live, unless the plant's period is longer
LEAST_SILENCE_S = 30.0
MISSED = 3  # a silence is so many usual pauses
FADING = 0.9  # of a long pause, at each step


class Pace(Struct, gc=False):
    """The usual pause is the longest of the recent ones, so an irregular feed is live too."""

    period_s: float
    usual_s: float = SLOWEST_S

    def step(self, seconds: float) -> None:
        """Note the time between two assessments, on the plant's clock."""
        self.usual_s = max(min(seconds, SLOWEST_S), FADING * self.usual_s)

    @property
    def limit_s(self) -> float:
        return max(LEAST_SILENCE_S, MISSED * max(self.usual_s, self.period_s))
