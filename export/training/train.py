"""From labelled runs to a bundle."""

import logging
from collections.abc import Collection
from pathlib import Path

import msgspec
import numpy as np

from export.data.dataset import Run, has_noise, list_entries, load_runs
from export.data.outliers import unlike_neighbours
from export.learning import Stream, learn_detection
from export.training.generator import fit_generator
from export.training.grus import train_forecaster
from export.training.inference import train_inference
from export.training.leaves import fit_network
from export.training.normal import fit_normal, fit_scaling
from export.training.trees import train_trees, trees_to_onnx
from export.training.validator import train_validator
from monitor.bundle import PROFILE, Bundle, packed
from monitor.errors import InputError
from monitor.messages import NORMAL
from monitor.models.detection import FALSE_ALARM_RATE
from monitor.models.naming import fit_namer
from monitor.models.windows import Scaling
from monitor.plant import Plant, ScenarioKind, load_plant

log = logging.getLogger(__name__)

QUICK = 0.05  # the share of the full effort that `--quick` spends


def train(data: Path, profile: Path, effort: float = 1.0, seed: int = 0) -> Bundle:
    drafted = load_plant(profile)
    plant = with_scenarios(drafted, {entry.scenario for entry in list_entries(data, drafted)})
    runs = [run for run in load_runs(data, plant) if run.part != "test"]
    plant = with_scenarios(plant, {run.scenario for run in runs})
    _check(plant, runs)
    text = profile.read_bytes() if plant == drafted else msgspec.toml.encode(plant)

    scaling = fit_scaling(plant, runs)
    files = {PROFILE: text}
    if _follow_courses(plant, runs):
        files |= train_diagnosis(plant, runs, scaling, effort, seed)
        files["drills.npz"] = packed(fit_generator(plant, runs, scaling))
    else:
        files |= _train_states(plant, runs, scaling)
    given = plant, runs, scaling, files.get("validator.onnx"), effort, seed
    files["forecaster.onnx"], record = train_forecaster(*given)
    if plant.inferred:
        files["inference.onnx"] = train_inference(*given)
    names = {
        part: {run.name: run.checksum for run in runs if run.part == part}
        for part in ("train", "calibration")
    }
    return Bundle(plant, files, names, {"seed": seed, "effort": effort, "forecaster": record})


def train_diagnosis(
    plant: Plant, runs: list[Run], scaling: Scaling, effort: float, seed: int
) -> dict[str, bytes]:
    """The files that scenario, severity and instrument validation need."""
    return {
        "normal.npz": packed(fit_normal(plant, runs, scaling)),
        "validator.onnx": train_validator(plant, runs, scaling, effort, seed),
        "tagger.onnx": trees_to_onnx(train_trees(plant, runs, scaling, effort, seed)),
        "network.npz": packed(fit_network(plant, runs, scaling)),
    }


def _follow_courses(plant: Plant, runs: list[Run]) -> bool:
    """Faults with sizes do, and so do a simulator's from an onset. Others are lasting states."""
    faulty = [run for run in runs if not run.healthy]
    if any(run.size for run in faulty) or not any(run.healthy for run in runs):
        return True
    return any(run.onset and not has_noise(plant, run) for run in faulty)


def _train_states(plant: Plant, runs: list[Run], scaling: Scaling) -> dict[str, bytes]:
    """Detection as `learn` does it, and a name for each lasting change of state."""
    normal = [
        Stream(run.name, plant.period_s * np.arange(len(run.values)), plant.to_levels(run.values))
        for run in runs
        if run.healthy
    ]
    files = {"normal.npz": packed(scaling._asdict())}
    files["detection.npz"], _ = learn_detection(plant, normal, FALSE_ALARM_RATE)
    if plant.scenarios:
        faults = [
            [plant.to_levels(run.values[run.onset :]) for run in runs if run.scenario == name]
            for name in plant.labels[1:]
        ]
        files["naming.npz"] = packed(fit_namer([[x.levels for x in normal], *faults])._asdict())
    return files


def with_scenarios(plant: Plant, names: Collection[str]) -> Plant:
    """The profile with just these scenarios. Those that it does not describe are added."""
    if unused := [name for name in plant.labels[1:] if name not in names]:
        log.warning("Left out %s, for want of runs to train on", ", ".join(unused))
    kept = [each for each in plant.scenarios if each.name in names]
    added = [ScenarioKind(name, name) for name in sorted(set(names) - {NORMAL, *plant.labels})]
    try:
        return msgspec.structs.replace(plant, scenarios=(*kept, *added))
    except ValueError as error:
        raise InputError(f"the runs' scenarios do not suit the profile: {error}") from error


def _check(plant: Plant, runs: list[Run]) -> None:
    if not runs:
        raise InputError("nothing to train on: every run is marked as a test run, or is too short")
    read = np.any([np.isfinite(run.values[0]) for run in runs], axis=0)
    if unread := [tag for tag, seen in zip(plant.tags, read, strict=True) if not seen]:
        raise InputError(
            f"no run has a reading within the profile's range for {', '.join(unread)}: "
            "correct the range, add an alias, or remove the instrument"
        )
    spans = [len(run.values) - run.onset * (not run.healthy) - 2 for run in runs]
    faulty = [span for span, run in zip(spans, runs, strict=True) if not run.healthy]
    longest_s = max(faulty or spans) * plant.period_s
    if plant.forecast.horizons_s[-1] >= longest_s:
        raise InputError(
            f"the profile forecasts {plant.forecast.horizons_s[-1]:g} s ahead, but the longest run "
            f"lasts {longest_s:g} s after its onset: shorten horizons_s"
        )
    if not any(run.healthy for run in runs):
        log.warning("No normal run: normal operation is learnt from the rows before each onset")
    if odd := unlike_neighbours(plant, runs):
        log.warning(
            "Check the scenario, size and onset of %s: unlike the runs of neighbouring sizes, "
            "but trained on all the same",
            ", ".join(run.name for run in odd),
        )
    for name in plant.labels[1:]:
        sizes = {run.size for run in runs if run.scenario == name}
        if sizes != {None} and (None in sizes or len(sizes) < 2):
            log.warning("%s gets no severity: that needs a size for every run, and two sizes", name)
