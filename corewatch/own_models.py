"""A bundle with a user's own models in it. docs/own-models.md describes them."""

import pkgutil
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from monitor.bundle import Bundle, Model, load_bundle
from monitor.errors import InputError

Own = str | PathLike[str] | Model  # an ONNX file, "module:object", or the object itself


def bundle_with(folder: Path | None, models: Mapping[str, Own] | None = None) -> Bundle:
    bundle = load_bundle(folder)
    for name, model in (models or {}).items():
        bundle = bundle.with_model(name, _found(model))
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


def _found(model: Own) -> Path | Model:
    if callable(model):
        return model
    if Path(model).suffix.lower() == ".onnx":
        return Path(model).expanduser()
    try:
        found = pkgutil.resolve_name(str(model))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"expected FILE.onnx or MODULE:OBJECT, got {model!r}: {error}") from error
    if not callable(found):
        raise InputError(f"expected {model!r} to be callable")
    return found
