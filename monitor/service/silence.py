"""Whether a unit's snapshots keep coming, and the `feed` alert when none is assessed."""

from msgspec import Struct
from msgspec.structs import replace

from monitor.messages import SET_ASIDE, SILENT, Alert, Assessment, SetAside, Snapshot, alert_id
from monitor.pace import Pace

SUBJECTS = SILENT, SET_ASIDE


class Pulse(Struct, kw_only=True, gc=False):
    """One unit's. Each method returns the alerts that it causes."""

    heard_at: float  # when it was last assessed, on the clock that measures silence
    run: str | None = None
    time: float = 0.0  # of that assessment, on the plant's clock
    feed_alert: Alert | None = None
    silent_since: float = 0.0
    pace: Pace | None = None  # none before the first assessment
    cause: SetAside | None = None  # of the last snapshot since then that was not used

    def assessed(self, assessment: Assessment, now: float, period_s: float) -> list[Alert]:
        if not self.pace:
            self.pace = Pace(period_s)
        elif assessment.run == self.run:
            self.pace.step(assessment.time - self.time)
        self.heard_at, self.run, self.time, self.cause = now, assessment.run, assessment.time, None
        return self.clear("Snapshots are arriving again.") if self.feed_alert else []

    def set_aside(self, snapshot: Snapshot, cause: SetAside, now: float) -> list[Alert]:
        """A resend is no fault until nothing else comes. A wrong unit of time is one at once."""
        if cause.harmless:
            return []
        self.cause = cause
        if self.feed_alert.subject == SILENT if self.feed_alert else cause is SetAside.NOT_SECONDS:
            self.run = self.run or snapshot.run
            replaced = self.clear("Withdrawn: snapshots are arriving, and cannot be used.")
            return replaced + self._raise(snapshot.unit, now, "No usable snapshot.")
        return []

    def check(self, unit: str, now: float, limit_s: float) -> list[Alert]:
        if self.feed_alert or now - self.heard_at < limit_s:
            return []
        return self._raise(unit, now, f"No usable snapshot for {limit_s:g} s.")

    def limit_s(self, period_s: float) -> float:
        return (self.pace or Pace(period_s)).limit_s

    def clear(self, message: str) -> list[Alert]:
        alert, self.feed_alert = self.feed_alert, None
        return [cleared(alert, self.time, message)] if alert else []

    def _raise(self, unit: str, now: float, message: str) -> list[Alert]:
        subject = SET_ASIDE if self.cause else SILENT
        why = f" The last one was set aside. {self.cause.explanation}" if self.cause else ""
        self.silent_since = now
        self.feed_alert = Alert(
            id=alert_id(unit, self.run, "feed", subject, self.time),
            unit=unit,
            run=self.run,
            time=self.time,
            kind="feed",
            subject=subject,
            state="raised",
            priority="medium",
            message=f"{message} The unit's state is not known.{why}",
        )
        return [self.feed_alert]


def cleared(alert: Alert, time: float, message: str) -> Alert:
    return replace(alert, state="cleared", time=time, message=message)
