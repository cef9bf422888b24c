"""One transient on one unit, from its first sign: what it is, how large, and whether it is known.

The trees propose scenarios and the network tests them. Their evidence meets in `Tracker._judge`.
"""

import numpy as np
from msgspec import Struct

from monitor.engine.beam import AGES, Beam, candidates, search
from monitor.engine.network import Network, Reference, Slice, normalised
from monitor.engine.severity import information, size_estimate
from monitor.engine.windows import WINDOW, Pooling

TEMPER = 0.6  # the leaves' errors are not independent, so their product is raised to this power
TREE_WEIGHT = 1.0
HUMILITY = 0.002  # the share of belief left to the trees alone
MISFIT = 4.0  # two instruments this many deviations from the best hypothesis make it untenable
ODD_START = 7.0  # the same for three, in one of the first snapshots
OPENING_TICKS = 4
RECOVERY_TICKS = 12

REPLAY = Pooling(0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 22, 28, 34, 42, 50)


class Verdict(Struct):
    probabilities: np.ndarray  # by label
    label: int
    fault: int  # the best hypothesis of that label
    onset: float  # ticks
    size: list[float] | None  # mean, low, high
    information: np.ndarray  # by instrument; see `severity.information`
    strangeness: float  # over 1, no trained scenario explains the readings


class Transient(Struct):
    opened: int
    baseline: np.ndarray
    baseline_counts: np.ndarray  # all 0 where the monitor came too late to see the plant steady
    residual: np.ndarray  # a running mean of the best hypothesis's standardised residuals
    beam: Beam | None = None
    verdict: Verdict | None = None
    sliced: int = 0  # the last tick that the beam has seen
    searched: int = 0
    oddness: float = 0.0  # the strangeness of its first snapshots, which is never forgotten
    recovered_ticks: int = 0

    @property
    def witnessed(self) -> bool:
        return bool(self.baseline_counts.any())

    def temper(self, tick: int) -> float:
        """The baseline's error repeats in every slice, so it caps what more slices can tell."""
        baseline = max(float(self.baseline_counts.max()), 12)
        return TEMPER * baseline / (baseline + tick - self.opened)

    def next_tick(self) -> int:
        """Slices lengthen as the transient ages, and end on round ages."""
        age = self.sliced - self.opened + 1
        length = 1 if age < 12 else 3 if age < 30 else 6
        return self.sliced + length - age % length


class Sight(Struct):
    """What one snapshot offers."""

    tick: int
    window: np.ndarray
    evidence: np.ndarray  # the trees' summed log-probabilities
    usual: bool  # whether the readings lie within normal operation


class Tracker:
    def __init__(self, network: Network, believed: np.ndarray) -> None:
        self.network, self.believed = network, believed

    def follow(self, transient: Transient, sight: Sight) -> bool:
        """Take in the snapshots since the last call. Returns whether the transient goes on."""
        reference = self.network.reference(transient.baseline, transient.baseline_counts)
        if transient.beam is None:
            self._search(transient, sight, reference)
        else:
            self._extend(transient, transient.beam, sight, reference)
            if self._worth_searching(transient, sight):
                self._search(transient, sight, reference)
        transient.sliced = sight.tick
        verdict = transient.verdict
        assert verdict is not None
        if verdict.strangeness > 1 and not sight.usual:
            return True
        return verdict.label != 0 and transient.recovered_ticks < RECOVERY_TICKS

    def _extend(self, transient: Transient, beam: Beam, sight: Sight, reference: Reference) -> None:
        rows = sight.window[max(transient.sliced - sight.tick, -WINDOW) :]
        seen = _pooled(rows, sight.tick)
        beam.absorb(self.network, seen, reference)
        transient.beam = beam = beam.pruned(transient.temper(sight.tick))
        verdict = self._judge(transient, beam, sight)
        residual = self._standardised(verdict, seen, reference)
        transient.residual = _blend(transient.residual, residual, len(rows))
        transient.oddness = self._oddness(transient, verdict, sight, reference)
        verdict.strangeness = self._strangeness(verdict, transient.residual, transient.oddness)
        transient.verdict = verdict

        recovered = sight.usual and sight.evidence.argmax() == 0
        if recovered and verdict.strangeness <= 1:
            faults = np.append(verdict.fault, self.network.steady)
            onsets = np.full(len(faults), verdict.onset)
            fits = self.network.log_factors(faults, onsets, seen, reference).sum(axis=1)
            recovered = fits.argmax() > 0
        transient.recovered_ticks = (transient.recovered_ticks + len(rows)) * bool(recovered)

    def _worth_searching(self, transient: Transient, sight: Sight) -> bool:
        """Whether the truth may have been pruned, or have changed. The wait doubles each time."""
        verdict, beam = transient.verdict, transient.beam
        assert verdict is not None and beam is not None
        age, waited = sight.tick - transient.opened, sight.tick - transient.searched
        if age < OPENING_TICKS and verdict.strangeness > 1:
            return True
        if waited < min(max(transient.searched - transient.opened, 2), 60):
            return False
        scores = beam.scores(transient.temper(sight.tick))
        crowded = age < WINDOW * 0.7 and np.ptp(scores) < 12 and len(scores) > 100
        disputed = sight.evidence[verdict.label] < sight.evidence.max() - 4
        return bool(crowded or disputed or verdict.strangeness > 1)

    def _search(self, transient: Transient, sight: Sight, reference: Reference) -> None:
        """Seek the fault and its onset afresh: among the trees' favourites, then among all."""
        means, counts = REPLAY(sight.window)
        slices = Slice(sight.tick - REPLAY.lags, means, counts)
        former = transient.verdict
        favoured = sight.evidence >= sight.evidence[1:].max() - 4
        if former:
            favoured[former.label] = True
        for labels in (favoured, np.ones_like(favoured)):
            beam = candidates(self.network, labels, self._onsets(transient, sight.tick))
            beam = search(self.network, beam, slices, reference)
            verdict = self._judge(transient, beam, sight)
            residual = self._replayed(verdict, slices, reference)
            oddness = self._oddness(transient, verdict, sight, reference)
            verdict.strangeness = self._strangeness(verdict, residual, oddness)
            if verdict.strangeness <= 1 or labels.all():
                break
        transient.searched = sight.tick
        # The old beam remembers signs that have left the window. Only a better fit replaces it.
        forgetful = sight.tick - transient.opened > WINDOW * 0.7
        if former and forgetful and verdict.strangeness > min(1, former.strangeness / 2):
            return
        transient.beam, transient.verdict = beam, verdict
        transient.residual, transient.oddness = residual, oddness

    def _onsets(self, transient: Transient, tick: int) -> np.ndarray:
        earliest = tick - transient.opened + WINDOW if transient.witnessed else np.inf
        onsets = tick - AGES[: np.searchsorted(AGES, min(earliest, self.network.ages[-1] / 2))]
        if transient.witnessed and tick > transient.opened:
            onsets = np.append(onsets, transient.opened - AGES[:12])
        return np.unique(onsets)

    def _judge(self, transient: Transient, beam: Beam, sight: Sight) -> Verdict:
        network = self.network
        labels = network.label[beam.faults]
        scores = beam.scores(transient.temper(sight.tick)) + TREE_WEIGHT * sight.evidence[labels]
        weights = normalised(scores)
        shares = np.bincount(labels, weights, len(sight.evidence))
        probabilities = (1 - HUMILITY) * shares + HUMILITY * normalised(sight.evidence)
        label = int(probabilities.argmax())

        own = labels == label
        faults, onsets, weights = beam.faults[own], beam.onsets[own], weights[own]
        best = weights.argmax()
        size, gains = None, np.zeros(len(self.believed))
        if network.size_step[faults[best]] > 0:
            size = size_estimate(network, faults, weights)
            if np.isnan(sight.window[-1]).any():
                gains = information(network, faults, sight.tick - onsets, weights)
        return Verdict(probabilities, label, int(faults[best]), float(onsets[best]), size, gains, 0)

    def _standardised(self, verdict: Verdict, seen: Slice, reference: Reference) -> np.ndarray:
        """The best hypothesis's residuals, judged leniently. NaN where a reading is lost."""
        fault, onset = np.array([verdict.fault]), np.array([verdict.onset])
        residual, variance = self.network.residuals(fault, onset, seen, reference)
        residual, variance = residual[..., 0, :], variance[..., 0, :]
        # A unit that began elsewhere than the training runs may still end where they did.
        family = self.network.family[verdict.fault]
        start = reference.levels[family]
        elsewhere = np.maximum(np.abs(start - self.network.starts[family]) - 3, 0)
        leeway = np.minimum(elsewhere, np.abs(seen.levels - residual - start))
        return residual / np.sqrt(variance + leeway**2 + 0.1)

    def _replayed(self, verdict: Verdict, slices: Slice, reference: Reference) -> np.ndarray:
        residual = np.zeros(len(self.believed))
        rows = self._standardised(verdict, slices, reference)
        lengths = REPLAY.blocks.sum(axis=1)
        for index in np.flatnonzero(slices.tick > min(verdict.onset, slices.tick[1]))[::-1]:
            residual = _blend(residual, rows[index], lengths[index])
        return residual

    def _oddness(
        self, transient: Transient, verdict: Verdict, sight: Sight, reference: Reference
    ) -> float:
        age = sight.tick - transient.opened
        if age >= OPENING_TICKS or not transient.witnessed:
            return transient.oddness
        rows = sight.window[-1 - age :]
        seen = Slice(np.arange(transient.opened, sight.tick + 1), rows, np.isfinite(rows))
        sizes = np.nan_to_num(np.abs(self._standardised(verdict, seen, reference)))
        return float(_nth_largest(sizes, 3).max() / ODD_START)

    def _strangeness(self, verdict: Verdict, residual: np.ndarray, oddness: float) -> float:
        worst = _nth_largest(np.abs(residual), 2)  # the worst may be a failed instrument
        if verdict.label == 0:
            worst = max(worst, residual[self.believed].max(initial=0))
        return max(float(worst) / MISFIT, oddness)


def _pooled(rows: np.ndarray, tick: int) -> Slice:
    present = rows == rows
    counts = present.sum(axis=0)
    with np.errstate(invalid="ignore"):
        levels = rows.sum(axis=0, where=present, dtype=float) / counts
    return Slice(np.array(tick - (len(rows) - 1) / 2), levels, counts)


def _blend(mean: np.ndarray, residual: np.ndarray, ticks: float) -> np.ndarray:
    """Clipped, so that one bad slice is not enough, and fading where a reading is lost."""
    residual = np.where(residual == residual, residual, 0).clip(-2.5 * MISFIT, 2.5 * MISFIT)
    return mean + (residual - mean) * min(0.2 + 0.03 * ticks, 0.38)


def _nth_largest(values: np.ndarray, n: int) -> np.ndarray:
    return np.sort(values, axis=-1)[..., -min(n, values.shape[-1])]
