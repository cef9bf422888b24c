"""Scenario tagging: the trees watch every snapshot, and open a transient when one begins."""

from typing import NamedTuple

import numpy as np

from monitor.bundle import Bundle
from monitor.engine.batch import Batch
from monitor.models.calibration import baseline_at_onset, learn_baseline
from monitor.models.severity.network import Network, normalised
from monitor.models.severity.sight import Sight
from monitor.models.severity.tracker import Tracker
from monitor.models.severity.transient import Transient, Verdict
from monitor.models.windows import WINDOW

FEWEST_READINGS = 0.3  # the share of instruments below which nothing is judged
EVIDENCE_RATE = 0.4
EVIDENCE_FLOOR = 1e-3  # no single snapshot rules a scenario out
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
        """Whether some state of normal operation matches the readings. Two may outvote one."""
        above = levels[:, None] > self.highs
        outside = (above | (levels[:, None] < self.lows)).view(np.uint8)
        strays = outside.sum(axis=2, dtype=np.uint16) + above[..., self.believed].any(axis=2)
        return strays.min(axis=1) <= (levels.shape[1] > 2)

    def diagnose(self, batch: Batch, windows: np.ndarray, table: np.ndarray) -> Diagnosis:
        # A unit's windows take like paths through the trees, which the processor can foresee.
        by_unit = batch.owner.argsort(kind="stable")
        evidence = self.evidence(table[by_unit])[by_unit.argsort()]
        usual = self.usual(windows[:, -1])
        blind = np.isfinite(windows[:, -1]).sum(axis=1) < FEWEST_READINGS * windows.shape[2]
        stirred = (evidence[:, 0] < np.log(0.5)) | ~usual
        calm = (evidence[:, 0] > np.log(0.8)) & usual & ~blind
        rates = (np.maximum(1 / (batch.ticks + 1), EVIDENCE_RATE) * ~blind)[:, None]
        open_ = np.array([unit.transient is not None for unit in batch.units])
        transients: list[Transient | None] = []
        verdicts: list[Verdict | None] = []
        for rows, state in batch.rounds():
            ticks, open_, summed = batch.ticks[rows], open_[: len(state)], state["evidence"]
            summed += rates[rows] * (evidence[rows] - summed)
            due = _swung(state) | (ticks >= state["next_look"])
            due = (due & (open_ | stirred[rows]) & ~blind[rows]).nonzero()[0].tolist()
            quiet = calm[rows] & ~open_
            if due:
                open_[due] = self._look(
                    batch, due, ticks, windows[rows], evidence[rows], usual[rows]
                )
            learn_baseline(state, windows[rows], quiet)
            np.copyto(state["last_calm"], ticks, where=quiet)
            evidence[rows] = summed
            now = [unit.transient for unit in batch.units[: len(state)]]
            transients += now
            verdicts += [each.verdict if each else None for each in now]
        probabilities = _probabilities(evidence, verdicts, blind)
        familiar = np.array([not each or each.misfit <= 1 for each in verdicts])
        return Diagnosis(probabilities, blind, usual, calm, familiar, transients, verdicts)

    def _look(
        self,
        batch: Batch,
        due: list[int],
        ticks: np.ndarray,
        windows: np.ndarray,
        evidence: np.ndarray,
        usual: np.ndarray,
    ) -> list[bool]:
        """Show one round to the tracker, for the units that are due. Returns which stay open."""
        summed, next_look = batch.state["evidence"], batch.state["next_look"]
        sights = []
        for index in due:
            unit, tick, window = batch.units[index], int(ticks[index]), windows[index]
            if unit.transient is None:
                # The calm before the onset says nothing about what has just begun.
                summed[index] = evidence[index]
                unit.transient = _opened(batch.state[index], tick, window, usual[index])
            so_far = summed[index].astype(float)
            sights.append(Sight(unit.transient, tick, window, so_far, bool(usual[index])))
        going_on = self.tracker.follow(sights)
        for index, sight, goes_on in zip(due, sights, going_on, strict=True):
            batch.units[index].transient = sight.transient if goes_on else None
            next_look[index] = sight.transient.next_tick() if goes_on else 0
        return going_on


def _swung(state: np.ndarray) -> np.ndarray:
    """Whether the trees have just become sure of a new favourite."""
    summed = state["evidence"]
    favourite = summed.argmax(axis=1)
    swung = favourite != state["favourite"]
    if swung.any():
        swung &= summed.max(axis=1) > SURE
        np.copyto(state["favourite"], favourite, where=swung)
    return swung


def _opened(state: np.void, tick: int, window: np.ndarray, usual: bool) -> Transient:
    # A faint fault may have begun while all seemed calm, and any fault while nothing was seen.
    earliest = int(state["last_calm"]) - WINDOW
    baseline, counts = baseline_at_onset(state, window, usual)
    return Transient.opening(tick, earliest, baseline, counts, state["evidence"].astype(float))


def _probabilities(
    evidence: np.ndarray, verdicts: list[Verdict | None], blind: np.ndarray
) -> np.ndarray:
    known, strangeness = normalised(evidence.astype(float)), np.zeros(len(evidence))
    # With no transient open, the network has had no cause to doubt a steady plant, or found none.
    known[:, 1:] *= 0.01
    known[:, 0] = 1 - known[:, 1:].sum(axis=1)
    if judged := {row: verdict for row, verdict in enumerate(verdicts) if verdict}:
        known[list(judged)] = [verdict.probabilities for verdict in judged.values()]
        strangeness[list(judged)] = [verdict.strangeness for verdict in judged.values()]
    odds = np.minimum(strangeness, 1.5) ** 16
    unknown = np.where(blind, 1, odds / (1 + odds))[:, None]
    return np.hstack([known * (1 - unknown), unknown])
