"""Scenario tagging: the trees watch every snapshot, and open a transient when one begins."""

from typing import NamedTuple

import numpy as np

from monitor.bundle import Bundle
from monitor.engine.batch import Batch
from monitor.engine.network import Network, normalised
from monitor.engine.sight import Sight
from monitor.engine.tracker import Tracker
from monitor.engine.transient import Transient, Verdict
from monitor.engine.unit import Unit
from monitor.engine.windows import WINDOW

FEWEST_READINGS = 0.3  # the share of instruments below which nothing is judged
EVIDENCE_RATE = 0.4
EVIDENCE_FLOOR = 1e-3  # no single snapshot rules a scenario out
BASELINE_LAG = 10  # ticks; the newest readings may hold the first signs of a fault
BASELINE_TICKS = 200
SHORTEST_BASELINE = 4
SURE = np.log(0.6)  # when the trees swing to a new favourite, the next slice does not wait


class Diagnosis(NamedTuple):
    """For each row of a batch."""

    probabilities: np.ndarray  # by label, with unknown last
    blind: np.ndarray  # too few readings to judge
    usual: np.ndarray  # within the envelope of normal operation
    calm: np.ndarray  # usual, and normal to the trees as well
    familiar: np.ndarray  # on a course that training has seen
    transients: list[Transient | None]
    verdicts: list[Verdict | None]


class Tagger:
    def __init__(self, bundle: Bundle) -> None:
        self.trees = bundle.model("tagger")
        self.believed = bundle.plant.believed
        self.network = Network(bundle.arrays("network"))
        self.tracker = Tracker(self.network, self.believed)
        normal = bundle.arrays("normal")
        self.lows, self.highs = normal["lows"], normal["highs"]

    def evidence(self, table: np.ndarray) -> np.ndarray:
        return np.log(self.trees(table)[0] + np.float32(EVIDENCE_FLOOR))

    def usual(self, levels: np.ndarray) -> np.ndarray:
        """Whether some state of normal operation matches all instruments but one."""
        above = levels[:, None] > self.highs
        outside = (above | (levels[:, None] < self.lows)).view(np.uint8)
        strays = outside.sum(axis=2, dtype=np.uint16) + above[..., self.believed].any(axis=2)
        return strays.min(axis=1) < 2

    def diagnose(self, batch: Batch, windows: np.ndarray, table: np.ndarray) -> Diagnosis:
        evidence, usual = self.evidence(table), self.usual(windows[:, -1])
        blind = np.isfinite(windows[:, -1]).mean(axis=1) < FEWEST_READINGS
        stirred = (evidence[:, 0] < np.log(0.5)) | ~usual
        calm = (evidence[:, 0] > np.log(0.8)) & usual & ~blind
        transients: list[Transient | None] = []
        verdicts: list[Verdict | None] = []
        for rows, state in batch.rounds():
            rate = np.maximum(1 / (batch.ticks[rows] + 1), EVIDENCE_RATE) * ~blind[rows]
            state["evidence"] += rate[:, None] * (evidence[rows] - state["evidence"])
            units = batch.units[: len(state)]
            open_ = np.array([unit.transient is not None for unit in units])
            favourite = state["evidence"].argmax(axis=1)
            swung = (favourite != state["favourite"]) & (state["evidence"].max(axis=1) > SURE)
            np.copyto(state["favourite"], favourite, where=swung)
            due = swung | (batch.ticks[rows] >= state["next_look"])
            due &= (open_ | stirred[rows]) & ~blind[rows]
            if indices := np.flatnonzero(due).tolist():
                looked = [rows.start + index for index in indices]
                self._look(batch, indices, looked, windows, evidence, usual)
            _learn_baseline(state, windows[rows, -1 - BASELINE_LAG], calm[rows] & ~open_)
            np.copyto(state["last_calm"], batch.ticks[rows], where=calm[rows] & ~open_)
            evidence[rows] = state["evidence"]
            transients += [unit.transient for unit in units]
            verdicts += [unit.transient.verdict if unit.transient else None for unit in units]
        familiar = np.array([not each or each.misfit <= 1 for each in verdicts])
        return Diagnosis(
            _probabilities(evidence, verdicts, blind),
            blind,
            usual,
            calm,
            familiar,
            transients,
            verdicts,
        )

    def _look(self, batch, indices, rows, windows, evidence, usual) -> None:
        sights, state = [], batch.state
        summed = state["evidence"]
        for index, row in zip(indices, rows):
            unit, tick = batch.units[index], batch.arrivals[row].tick
            if unit.transient is None:
                summed[index] = evidence[row]
                unit.transient = _opened(state[index], tick, windows[row], usual[row])
            sights.append(
                Sight(
                    unit.transient,
                    tick,
                    windows[row],
                    summed[index].astype(float),
                    bool(usual[row]),
                )
            )
        looks = state["next_look"]
        for index, sight, on in zip(indices, sights, self.tracker.follow(sights)):
            looks[index] = sight.transient.next_tick() * on
            if not on:
                batch.units[index].transient = None


def _opened(state: np.void, tick: int, window: np.ndarray, usual: bool) -> Transient:
    baseline, counts = state["baseline"], state["baseline_count"]
    # A fault that came abruptly has not touched the lag, and a short lead-in cannot spare it.
    if not usual or counts.max() < BASELINE_LAG:
        rows = window[-1 - min(int(state["calm_ticks"]), BASELINE_LAG) : -2]
        counts += np.isfinite(rows).sum(axis=0)
        baseline += np.nansum(rows - baseline, axis=0) / np.maximum(counts, 1)
        state["calm_ticks"] = 0  # those rows are in, whether or not the transient lasts
    counts = counts * (counts.max() >= SHORTEST_BASELINE)
    # A faint fault may have begun while all seemed calm, and any fault while nothing was seen.
    earliest = int(state["last_calm"]) - WINDOW
    return Transient.opening(
        tick, earliest, baseline.copy(), counts, state["evidence"].astype(float)
    )


def _learn_baseline(state: np.ndarray, levels: np.ndarray, calm: np.ndarray) -> None:
    """A running mean of calm readings. It starts again when an instrument settles elsewhere."""
    state["calm_ticks"] = (state["calm_ticks"] + 1) * calm
    step = levels - state["baseline"]
    usable = (step == step) & (state["calm_ticks"] > BASELINE_LAG)[:, None]
    counts = np.minimum(state["baseline_count"] * (np.abs(step) < 5) + 1, BASELINE_TICKS)
    np.copyto(state["baseline"], state["baseline"] + step / counts, where=usable)
    np.copyto(state["baseline_count"], counts, where=usable)


def _probabilities(
    evidence: np.ndarray, verdicts: list[Verdict | None], blind: np.ndarray
) -> np.ndarray:
    known, strangeness = normalised(evidence.astype(float)), np.zeros(len(evidence))
    # With no transient open, the network has had no cause to doubt a steady plant, or found none.
    known[:, 1:] *= 0.01
    known[:, 0] = 1 - known[:, 1:].sum(axis=1)
    for row, verdict in enumerate(verdicts):
        if verdict:
            known[row], strangeness[row] = verdict.probabilities, verdict.strangeness
    odds = np.minimum(strangeness, 1.5) ** 16
    unknown = np.where(blind, 1, odds / (1 + odds))[:, None]
    return np.hstack([known * (1 - unknown), unknown])
