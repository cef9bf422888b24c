"""The `feed` alert, and the clears that a unit leaves behind when it is forgotten."""

from msgspec.structs import replace

from monitor.messages import Alert, alert_id


def silent(unit: str, run: str | None, time: float, silence_s: float) -> Alert:
    """`time` is that of the unit's last assessment, on the plant's clock."""
    return Alert(
        id=alert_id(unit, run, "feed", "silent", time),
        unit=unit,
        run=run,
        time=time,
        kind="feed",
        subject="silent",
        state="raised",
        priority="medium",
        message=f"No usable snapshot for {silence_s:g} s. The unit's state is not known.",
    )


def resumed(alert: Alert, time: float) -> Alert:
    return replace(alert, state="cleared", time=time, message="Snapshots are arriving again.")


def withdrawn(alert: Alert, time: float) -> Alert:
    message = "Withdrawn: the unit is no longer watched. This is no sign of recovery."
    return replace(alert, state="cleared", time=time, message=message)
