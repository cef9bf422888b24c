"""The feed alerts that need no wall clock. The service adds the one for silence."""

from monitor.engine.readings import FROZEN_S
from monitor.messages import FAILED, FROZEN, RIVALS, Alert, Priority, Snapshot, alert_id
from monitor.wording import duration

_TEXTS: dict[str, tuple[Priority, str]] = {
    FROZEN: (
        "medium",
        f"The feed is frozen: no reading has changed for {duration(FROZEN_S)}. "
        "The unit's state is not known",
    ),
    RIVALS: ("medium", "Several runs are sending at once under this unit's name"),
    FAILED: ("high", "The engine failed on this unit. At most its rules are being watched"),
}


def raised(subject: str, snapshot: Snapshot, run: str | None, detail: str = "") -> Alert:
    priority, message = _TEXTS[subject]
    return Alert(
        id=alert_id(snapshot.unit, run, "feed", subject, snapshot.time),
        unit=snapshot.unit,
        run=run,
        time=snapshot.time,
        date=snapshot.date,
        kind="feed",
        subject=subject,
        state="raised",
        priority=priority,
        message=f"{message}: {detail}" if detail else message,
    )
