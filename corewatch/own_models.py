"""A bundle with a user's own models in it. docs/own-models.md describes them."""

import pkgutil
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from monitor.bundle import Bundle, Model, load_bundle
from monitor.errors import InputError
from monitor.models.forecast.forecaster import hazard_edges
from monitor.models.windows import WINDOW, Scaling

Own = str | PathLike[str] | Model  # an ONNX file, "module:object", or the object itself


def bundle_with(folder: Path | None, models: Mapping[str, Own] | None = None) -> Bundle:
    bundle = load_bundle(folder)
    for name, model in (models or {}).items():
        found = _found(model)
        bundle = bundle.with_model(name, partial(_as_arrays, found) if callable(found) else found)
        _check(bundle, name)
    return bundle


def named(options: Iterable[str] | None) -> dict[str, Own]:
    """From NAME=MODEL."""
    return dict(each.partition("=")[::2] for each in options or ())


def to_compare(
    folders: Iterable[Path | None], models: Mapping[str, Own] | None
) -> dict[str, Bundle]:
    bundles = {}
    for folder in folders:
        bundles[name := str(folder or "built-in")] = load_bundle(folder)
        if models:
            bundles[f"{name} with your model"] = bundle_with(folder, models)
    return bundles


def _as_arrays(model: Model, batch: np.ndarray) -> list[np.ndarray]:
    """As ONNX Runtime gives them, from a model that may give lists or tensors."""
    return [np.ascontiguousarray(each, np.float32) for each in model(batch)]


def _check(bundle: Bundle, name: str) -> None:
    """Try it once now, or it would fail on every unit later."""
    plant, rows = bundle.plant, 2
    empty = np.full((rows, WINDOW, len(plant.tags)), np.nan)
    features = Scaling.of(bundle.arrays("normal")).features(empty)
    forecasts = rows, 3, len(plant.forecast.tags), len(plant.forecast.horizons_s)
    shapes: dict[str, list[tuple[int, ...]]] = {
        "tagger": [(rows, len(plant.labels))],
        "forecaster": [forecasts, (rows, len(plant.events), len(hazard_edges(plant)) - 1)],
        "validator": [(rows, len(plant.tags))] * 2,
        "inference": [(rows, 3, len(plant.inferred))],
    }
    given = features.table if name == "tagger" else features.planes
    try:
        found = [np.shape(each) for each in bundle.model(name)(given)]
    except Exception as error:
        raise InputError(
            f"your {name} fails on an input of shape {given.shape}: {error}"
        ) from error
    if found != shapes[name]:
        raise InputError(f"your {name}: expected outputs of shapes {shapes[name]}, got {found}")


def _found(model: Own) -> Path | Model:
    if callable(model):
        return model
    if Path(model).suffix.lower() == ".onnx":
        return Path(model).expanduser()
    sys.path.append("")  # the present folder, where it can hide no installed module
    try:
        found = pkgutil.resolve_name(str(model))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"expected FILE.onnx or MODULE:OBJECT, got {model!r}: {error}") from error
    if not callable(found):
        raise InputError(f"expected {model!r} to be callable")
    return found
