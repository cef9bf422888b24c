"""The runs that a study works on, under either protocol.

A paper's protocol takes every variable as simulated and splits rows at random. The held-out
protocol takes the instruments alone, adds their noise, and tests on whole runs.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from zlib import crc32

import msgspec
import numpy as np

from export.data.dataset import Run, list_entries, load_runs
from monitor.bundle import Bundle
from monitor.engine import Engine
from monitor.errors import InputError
from monitor.messages import Assessment
from monitor.plant import Instrument, Plant
from producers import offline
from producers.files.formats import read_tables
from producers.files.headings import names_in
from producers.files.recordings import Recording
from producers.files.tables import key, naming, some
from producers.files.tags import Tags
from producers.simulation.faults import with_noise

PAPER, HELD_OUT = "paper", "held-out"
HOLD_EVERY = 5


@dataclass(frozen=True)
class StudyData:
    """Where the runs are, and how to treat them."""

    data: Path
    plant: Plant
    bundle: Bundle | None = None  # scored beside the study's models
    protocols: Sequence[str] = (PAPER, HELD_OUT)
    noise: bool = True
    seed: int = 0

    def scenarios(self, wanted: Sequence[str], usual: Sequence[str]) -> list[str]:
        """The wanted ones; or else the usual ones, if the data has them all; or else all."""
        present = list(dict.fromkeys(each.scenario for each in list_entries(self.data, self.plant)))
        if wanted:
            return resolve(wanted, present, "scenario")
        return list(usual) if usual and set(usual) <= set(present) else present

    def internals(self) -> list[str]:
        """The variables that the runs record besides the profile's instruments."""
        entries, tags = list_entries(self.data, self.plant), Tags(self.plant.instruments)
        first, last = (_names(entry.path) for entry in (entries[0], entries[-1]))
        return [name for name in first if name in last and not tags.match(name)]

    def load(
        self, scenarios: Collection[str], internals: Sequence[str] = ()
    ) -> tuple[Plant, list[Run]]:
        """The plant with the internals as further instruments, and the runs in its columns."""
        extra = tuple(Instrument(name, "", "", -1e30, 1e30, 1.0) for name in internals)
        plant = msgspec.structs.replace(
            self.plant, instruments=self.plant.instruments + extra, inferred=()
        )
        runs = _with_test_runs(load_runs(self.data, plant))
        return plant, [run for run in runs if run.scenario in scenarios]

    def delivered(self, runs: Sequence[Run]) -> list[Run]:
        """The runs as the held-out protocol sees them. A run's noise depends on its name alone."""
        if not {"test"} < {run.part for run in runs}:
            raise InputError(
                f"{self.data}: expected both training and test runs of "
                f"{some(list({run.scenario: None for run in runs}))}; add runs, mark some in the "
                "manifest's column 'test', or use --protocol paper"
            )
        return [replace(run, values=self._readings(run)) for run in runs]

    def assessed(self, runs: Sequence[Run]) -> list[Assessment] | None:
        """The bundle's word on each row of the runs. None if there is none, or it saw the runs."""
        if self.bundle is None:
            return None
        for seen in self.bundle.runs.values():  # a run may have been renamed, or saved again
            if any(run.name in seen or run.checksum in seen.values() for run in runs):
                return None
        recordings = (
            [Recording(str(at), np.arange(len(run.values)) * self.plant.period_s, run.values)]
            for at, run in enumerate(runs)
        )
        return list(chain.from_iterable(offline.assess(Engine(self.bundle), recordings)))

    def describe(self, runs: Sequence[Run]) -> str:
        tested = sum(run.part == "test" for run in runs)
        return (
            f"Instruments only, {'with their noise and bias' if self.noise else 'as recorded'}. "
            f"{tested} of the {len(runs)} runs are held out whole, for the test."
        )

    def _readings(self, run: Run) -> np.ndarray:
        values = run.values[:, : len(self.plant.tags)]
        rng = np.random.default_rng([self.seed, crc32(run.name.encode())])
        return with_noise(self.plant, values, rng) if self.noise else values


def resolve(wanted: Sequence[str], known: Sequence[str], what: str) -> list[str]:
    """Names as `known` spells them, whatever their letter case."""
    spelling = {key(name): name for name in known} | {name: name for name in known}
    for name in wanted:
        if name not in spelling and key(name) not in spelling:
            raise InputError(f"expected a {what} among {some(known, 60)}, got {name!r}")
    return list(dict.fromkeys(spelling.get(name) or spelling[key(name)] for name in wanted))


def after_onset(run: Run) -> np.ndarray:
    """The rows that show the run's scenario."""
    return np.arange(0 if run.healthy else run.onset + 1, len(run.values))


def tape_rows(runs: Sequence[Run]) -> np.ndarray:
    """The rows after each onset, with the runs laid end to end."""
    starts = np.cumsum([0, *(len(run.values) for run in runs)])
    return np.concatenate([after_onset(run) + at for run, at in zip(runs, starts, strict=False)])


def ages(runs: Sequence[Run], period_s: float) -> np.ndarray:
    """The seconds since the onset, for each of `tape_rows`."""
    return np.concatenate([np.arange(1, len(after_onset(run)) + 1) * period_s for run in runs])


def owners(runs: Sequence[Run]) -> np.ndarray:
    """The index of the run, for each of `tape_rows`."""
    return np.repeat(np.arange(len(runs)), [len(after_onset(run)) for run in runs])


def typical(runs: Sequence[Run], scenario: str) -> Run:
    """The run of middle size, for the papers that had one run a scenario."""
    alike = [run for run in runs if run.scenario == scenario]
    if not (alike := [run for run in alike if run.part != "test"] or alike):
        raise InputError(f"no run of {scenario!r} is long enough to use")
    return _by_size(alike)[len(alike) // 2]


def _by_size(runs: Sequence[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.size or 0, run.name))


def _names(path: Path) -> list[str]:
    with naming(path):
        return names_in(partial(read_tables, path))


def _with_test_runs(runs: list[Run]) -> list[Run]:
    """Where the data marks none, hold out every fifth run of each scenario, in order of size."""
    if any(run.part == "test" for run in runs):
        return runs
    held: set[Run] = set()
    for scenario in {run.scenario for run in runs}:
        held.update(_by_size([run for run in runs if run.scenario == scenario])[1::HOLD_EVERY])
    return [replace(run, part="test") if run in held else run for run in runs]
