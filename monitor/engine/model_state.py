"""The models' part of a checkpoint. It opens under another bundle too."""

from typing import Any

import cramjam
import msgspec
import numpy as np
from msgspec import Struct

from monitor.bundle import Bundle
from monitor.engine.diagnosis import Diagnosis
from monitor.engine.models import Examiner
from monitor.engine.unit import Unit, blank_state
from monitor.models import calibration
from monitor.models.severity.transient import Transient

Layout = list[tuple[str, str, tuple[int, ...]]]  # the state's fields: name, type, shape
Arrays = dict[str, np.ndarray]


class Origin(Struct):
    """What a checkpoint was made under."""

    bundle: str
    instruments: list[tuple[str, str, float, bool]]  # tag, unit, noise, and whether relative
    period_s: float


class SavedModels(Struct):
    layout: Layout
    state: bytes
    transient: Transient | None


class ModelStates:
    def __init__(self, bundle: Bundle, examiner: Examiner) -> None:
        self._examiner, self._blank = examiner, blank_state(examiner.fields)
        dtype, plant = self._blank.dtype, bundle.plant
        self._layout = [
            (name, dtype[name].base.str, dtype[name].shape) for name in dtype.names or ()
        ]
        instruments = [(i.tag, i.unit, i.noise, i.relative) for i in plant.instruments]
        self.origin = Origin(bundle.id, instruments, plant.period_s)
        self._encoder = msgspec.msgpack.Encoder(enc_hook=_from_array)
        self._decoder = msgspec.msgpack.Decoder(SavedModels, dec_hook=_to_array)

    def encode(self, unit: Unit) -> bytes:
        return self._encoder.encode(
            SavedModels(self._layout, _squeezed(unit.state), unit.transient)
        )

    def decode(self, unit: Unit, data: bytes, origin: Origin, tick: int) -> None:
        saved = self._decoder.decode(data)
        unit.state, unit.transient = _unsqueezed(saved.state), saved.transient
        if origin.bundle != self.origin.bundle or saved.layout != self._layout:
            old = np.frombuffer(unit.state, np.dtype(saved.layout, align=True))[0]
            kept = {name: old[name] for name, _, _ in saved.layout if name in ("window", "learnt")}
            opened = saved.transient.opened if saved.transient else None
            self._carry_over(unit, origin, tick, kept, opened)

    def decode_format_1(self, unit: Unit, body: bytes, origin: Origin, tick: int) -> None:
        """It had a baseline for each instrument, and knew nothing of offsets or of their noise."""
        saved = msgspec.msgpack.decode(body)
        layout = [(name, kind, tuple(shape)) for name, kind, shape in saved["layout"]]
        old = np.frombuffer(saved["state"], np.dtype(layout, align=True))[0]
        baseline, counts, opened = old["baseline"], old["baseline_count"], None
        if transient := saved["transient"]:
            packed, opened = (
                (transient["baseline"], transient["baseline_counts"]),
                transient["opened"],
            )
            baseline, counts = (np.frombuffer(data, kind) for kind, data in packed)
        learnt = calibration.blank_table(len(baseline))
        learnt[calibration.NORMAL] = np.where(counts > 0, baseline, np.nan)
        learnt[calibration.COUNT] = counts
        window = np.where(old["doubted"], np.nan, old["window"])
        self._carry_over(unit, origin, tick, {"window": window, "learnt": learnt}, opened)

    def _carry_over(
        self, unit: Unit, origin: Origin, tick: int, kept: Arrays, opened: int | None
    ) -> None:
        """Keep what does not depend on the models: the readings, and the unit's own normal."""
        state, unit.transient = self._blank.copy(), None
        former = {each: at for at, each in enumerate(origin.instruments)}
        if origin.period_s == self.origin.period_s:  # else the window would mislead the models
            for name in kept.keys() & self._examiner.fields.keys():
                for column, instrument in enumerate(self.origin.instruments):
                    if instrument in former:
                        state[name][..., column] = kept[name][..., former[instrument]]
        if isinstance(self._examiner, Diagnosis):
            normal, table = self._examiner.normal, state["learnt"][0]
            calibration.rebase(table, normal)
            if opened is not None:  # the new network seeks its own hypotheses
                unit.transient = Transient.resumed(tick, opened, state["window"][0], table, normal)
                state["next_look"] = tick
        unit.state = state.tobytes()


def _squeezed(data: bytes) -> bytes:
    """Like bytes of all the four-byte numbers are put side by side, where they compress well."""
    return bytes(cramjam.zstd.compress(np.frombuffer(data, np.uint8).reshape(-1, 4).T.tobytes(), 1))


def _unsqueezed(data: bytes) -> bytes:
    return np.frombuffer(bytes(cramjam.zstd.decompress(data)), np.uint8).reshape(4, -1).T.tobytes()


def _from_array(array: np.ndarray | np.generic) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, packed: Any) -> np.ndarray:
    kind, shape, data = packed
    return np.frombuffer(data, kind).reshape(shape).copy()
