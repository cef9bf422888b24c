"""What the models, the rules and the alarms remember about a unit. Each run starts afresh."""

from dataclasses import dataclass, field

import numpy as np

from monitor.messages import Alert
from monitor.models.severity.transient import Transient


@dataclass(eq=False, slots=True)
class Unit:
    run: str | None
    state: bytes  # one record, laid out as `blank_state`
    timers: bytes  # one row of `Timers`
    transient: Transient | None = None
    standing: dict[int, Alert] = field(default_factory=dict)  # by alarm, in the order raised
    orphans: list[Alert] = field(default_factory=list)  # to be cleared by the next snapshot
    retry_tick: int | None = None  # the models have failed on it, and are left out until then

    @property
    def alerts(self) -> list[Alert]:
        return [*self.orphans, *self.standing.values()]


def blank_state(fields: dict[str, np.ndarray]) -> np.ndarray:
    """One record of what the models update as arrays across units, from each field's start."""
    layout = [(name, value.dtype, value.shape) for name, value in fields.items()]
    state = np.zeros(1, np.dtype(layout or [("nothing", np.dtype("f4"), ())], align=True))
    for name, value in fields.items():
        state[name] = value
    return state
