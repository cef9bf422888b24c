"""The models' part of a checkpoint. It opens under another bundle too."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from monitor.bundle import Bundle
from monitor.engine.unit import Unit, blank_state, state_type
from monitor.models.severity.transient import Transient

LEVELS = ("window", "last_level", "baseline")
PER_INSTRUMENT = (*LEVELS, "doubted", "jitter", "repeats", "suspicion", "baseline_count")


class Origin(Struct):
    """What a checkpoint was made under."""

    bundle: str
    instruments: list[tuple[str, str, float, bool]]  # tag, unit, noise, and whether relative
    period_s: float


class SavedModels(Struct):
    layout: list[tuple[str, str, tuple[int, ...]]]  # the state's fields: name, type, shape
    state: bytes
    transient: Transient | None


class ModelStates:
    def __init__(self, bundle: Bundle) -> None:
        self.plant = plant = bundle.plant
        self.dtype = dtype = state_type(plant)
        self.layout = [
            (name, dtype[name].base.str, dtype[name].shape) for name in dtype.names or ()
        ]
        instruments = [(i.tag, i.unit, i.noise, i.relative) for i in plant.instruments]
        self.origin = Origin(bundle.id, instruments, plant.period_s)
        self._encoder = msgspec.msgpack.Encoder(enc_hook=_from_array)
        self._decoder = msgspec.msgpack.Decoder(SavedModels, dec_hook=_to_array)

    def encode(self, unit: Unit) -> bytes:
        return self._encoder.encode(SavedModels(self.layout, unit.state, unit.transient))

    def decode(self, unit: Unit, data: bytes, origin: Origin, version: int) -> None:
        """Of format 1, `data` is the whole checkpoint, which has these fields among others."""
        saved = self._decoder.decode(data)
        old = np.frombuffer(saved.state, np.dtype(saved.layout, align=True))
        unit.state, unit.transient = saved.state, saved.transient
        if origin.bundle != self.origin.bundle:
            self._carry_over(unit, saved, origin, old)
        elif version == 1:
            state = blank_state(self.dtype)
            for name, _, _ in self.layout:
                state[name] = old[name]
            unit.state = state.tobytes()

    def _carry_over(self, unit: Unit, saved: SavedModels, origin: Origin, old: np.ndarray) -> None:
        """Keep what does not depend on the models: the readings and the baseline."""
        state = blank_state(self.dtype)
        for name in ("calm_ticks", "last_calm"):
            state[name] = old[name]

        former = {
            (tag, u, rel): (at, noise) for at, (tag, u, noise, rel) in enumerate(origin.instruments)
        }
        if origin.period_s != self.origin.period_s:
            former = {}  # a window at another period would mislead the models
        baseline, counts = np.zeros((2, len(self.origin.instruments)), np.float32)
        for column, (tag, measure, noise, relative) in enumerate(self.origin.instruments):
            if (tag, measure, relative) in former:
                at, former_noise = former[tag, measure, relative]
                scale = np.float32(former_noise / noise)
                for name in PER_INSTRUMENT:
                    kept = old[name][..., at]
                    state[name][..., column] = kept * scale if name in LEVELS else kept
                if saved.transient:
                    baseline[column] = saved.transient.baseline[at] * scale
                    counts[column] = saved.transient.baseline_counts[at]
        if saved.transient:  # the new network seeks its own hypotheses
            evidence = np.zeros(len(self.plant.labels))
            unit.transient = Transient.opening(
                saved.transient.opened, saved.transient.earliest, baseline, counts, evidence
            )
        unit.state = state.tobytes()


def _from_array(array: np.ndarray) -> tuple[str, bytes]:
    return array.dtype.str, array.tobytes()


def _to_array(_: type, packed: Any) -> np.ndarray:
    return np.frombuffer(packed[1], packed[0]).copy()
