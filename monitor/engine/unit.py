"""What the models, the rules and the alarms remember about a unit. Each run starts afresh."""

from dataclasses import dataclass, field

import numpy as np

from monitor.messages import Alert
from monitor.models.severity.transient import Transient
from monitor.models.windows import WINDOW
from monitor.plant import Plant


@dataclass(eq=False, slots=True)
class Unit:
    run: str | None
    state: bytes  # one record of `state_type`
    timers: bytes  # one row of `Timers`
    transient: Transient | None = None
    standing: dict[int, Alert] = field(default_factory=dict)  # by alarm, in the order raised
    orphans: list[Alert] = field(default_factory=list)  # to be cleared by the next snapshot
    retry_tick: int | None = None  # the models have failed on it, and are left out until then

    @property
    def alerts(self) -> list[Alert]:
        return [*self.orphans, *self.standing.values()]


def state_type(plant: Plant) -> np.dtype:
    """The part of a unit's state that the models update as arrays across units."""
    instruments = len(plant.tags)
    fields: list = [
        ("window", "<f4", (WINDOW, instruments)),
        ("doubted", "?", (WINDOW, instruments)),
        # sensors
        ("last_level", "<f4", (instruments,)),
        ("last_step", "<f4", (instruments,)),
        ("jitter", "<f4", (instruments,)),
        ("repeats", "<i4", (instruments,)),
        ("suspicion", "<i4", (instruments,)),
        # scenario
        ("evidence", "<f4", (len(plant.labels),)),
        ("baseline", "<f4", (instruments,)),
        ("baseline_count", "<f4", (instruments,)),
        ("calm_ticks", "<i8"),
        ("last_calm", "<i8"),
        ("favourite", "<i8"),
        ("next_look", "<i8"),
    ]
    return np.dtype(fields, align=True)


def blank_state(dtype: np.dtype) -> np.ndarray:
    state = np.zeros(1, dtype)
    state["window"] = state["last_level"] = np.nan
    return state
