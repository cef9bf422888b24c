"""A bundle: a folder with a plant profile, its models, and a manifest that lists them.

A model is one file, NAME.onnx or NAME.npz, and any may be absent. docs/own-models.md lists them.
"""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from monitor.errors import InputError, describe
from monitor.plant import BUILT_IN, Plant, load_plant

FORMAT = 2
MANIFEST = "manifest.json"
PROFILE = "plant.toml"
FORMAT_1_MARGIN = 6.5  # deviations that each box of format 1 left for noise
FORMAT_1_RAMP = 40  # periods in which a plant is taken to cross those boxes

REPLACEABLE = ("tagger", "forecaster", "validator", "inference")

Model = Callable[[np.ndarray], Sequence[np.ndarray]]  # from a batch of features to its outputs
FileName = Annotated[str, Meta(pattern=r"^(plant\.toml|[\w-]+\.(onnx|npz))$")]


class Versioned(Struct):
    format: int


class Manifest(Versioned):
    checksums: dict[FileName, str]  # of the profile, and of each model that the bundle has
    runs: dict[str, dict[str, str]]  # those trained on and calibrated on, with their checksums
    training: dict[str, Any]  # settings, scores, and the forecaster's ranking of its inputs


@dataclass(frozen=True, repr=False)
class Bundle:
    plant: Plant
    files: dict[str, bytes]
    runs: dict[str, dict[str, str]]
    training: dict[str, Any]
    objects: Mapping[str, Model] = field(default_factory=dict)  # a user's own, which no file holds

    def with_model(self, name: str, model: Path | Model) -> "Bundle":
        """With a user's own model in place of ours: an ONNX file, or a Python object."""
        if name not in REPLACEABLE:
            raise InputError(f"expected a model among {', '.join(REPLACEABLE)}, got {name!r}")
        if not self.has("normal") or (name != "forecaster" and self.has("detection")):
            raise InputError(f"this bundle has no place for a {name}; it has {self.models}")
        if callable(model):
            return replace(self, objects={**self.objects, name: model})
        return replace(self, files=self.files | {f"{name}.onnx": model.read_bytes()})

    @cached_property
    def manifest(self) -> Manifest:
        checksums = {name: sha256(data).hexdigest() for name, data in sorted(self.files.items())}
        return Manifest(FORMAT, checksums, self.runs, self.training)

    @cached_property
    def id(self) -> str:
        return sha256(msgspec.json.encode(self.manifest.checksums)).hexdigest()[:16]

    @property
    def models(self) -> list[str]:
        return sorted({Path(name).stem for name in [*self.files, *self.objects] if name != PROFILE})

    def has(self, name: str) -> bool:
        return name in self.models

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        tables = dict(np.load(io.BytesIO(self._file(name, ".npz")), allow_pickle=False))
        if name == "normal" and "lows" in tables:
            return _normal_from_format_1(tables, self.arrays("network"))
        return tables

    def model(self, name: str) -> Model:
        return self.objects.get(name) or onnx_function(self._file(name, ".onnx"))

    def _file(self, name: str, kind: str) -> bytes:
        if name + kind not in self.files:
            raise InputError(f"this needs a bundle with {name}; it has {', '.join(self.models)}")
        return self.files[name + kind]


def _normal_from_format_1(
    tables: dict[str, np.ndarray], network: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """It had boxes around normal operation, and its network a few steady states within them."""
    lows, highs = tables["lows"] + FORMAT_1_MARGIN, tables["highs"] - FORMAT_1_MARGIN
    starts = network["starts"][network["family"][network["label"] == 0]]
    states = np.vstack([starts, (lows + highs) / 2])
    _, sizes, axes = np.linalg.svd(states - states.mean(axis=0), full_matrices=False)
    modes = (sizes[:, None] * axes)[sizes > 1] / FORMAT_1_RAMP
    leftover = ((highs - lows).max(axis=0) / FORMAT_1_RAMP) ** 2
    swing = highs.max(axis=0) - lows.min(axis=0)
    return tables | {"starts": starts, "modes": modes, "leftover": leftover, "swing": swing}


def onnx_function(model: bytes) -> Model:
    import onnxruntime  # slow to import, and readers of a profile do without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one thread keeps results the same for any batch
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors share no other base
        raise InputError(f"not a model that ONNX Runtime can run: {error}") from error
    name = session.get_inputs()[0].name
    return lambda batch: session.run(None, {name: batch})


def packed(arrays: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def check_destination(folder: Path) -> None:
    """Before the long work: the folder can be made, and saving would replace only a bundle."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / MANIFEST, folder / PROFILE, *folder.glob("*.onnx"), *folder.glob("*.npz")]
    if taken := [path.name for path in paths if path.exists()]:
        try:
            _read_manifest(folder)
        except InputError as error:
            raise InputError(
                f"{folder} holds {taken[0]}, but no bundle: choose an empty folder"
            ) from error


def save_bundle(bundle: Bundle, folder: Path) -> None:
    """All is written before anything is replaced, so a full disk leaves the old bundle whole."""
    folder.mkdir(parents=True, exist_ok=True)
    former = _read_manifest(folder).checksums if (folder / MANIFEST).exists() else {}
    files = bundle.files | {MANIFEST: msgspec.json.format(msgspec.json.encode(bundle.manifest))}
    with TemporaryDirectory(dir=folder) as staging:
        for name, data in files.items():
            Path(staging, name).write_bytes(data)
        for name in files:
            Path(staging, name).replace(folder / name)
    for name in former.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)


def load_bundle(folder: Path | None = None) -> Bundle:
    folder = folder or BUILT_IN.parent
    manifest = _read_manifest(folder)
    try:
        files = {name: (folder / name).read_bytes() for name in {PROFILE, *manifest.checksums}}
    except OSError as error:
        raise InputError(describe(error)) from error
    bundle = Bundle(load_plant(folder / PROFILE), files, manifest.runs, manifest.training)
    for name, checksum in bundle.manifest.checksums.items():
        if manifest.checksums.get(name) != checksum:
            raise InputError(
                f"{folder / name} is not the file that the bundle was trained with: its checksum "
                f"differs from the one in {MANIFEST}. Restore it, or train the bundle again"
            )
    return bundle


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a bundle: it has no {MANIFEST}")
    text = path.read_bytes()
    try:
        if (found := msgspec.json.decode(text, type=Versioned).format) not in (1, FORMAT):
            raise InputError(f"{path}: expected bundle format 1 or {FORMAT}, got {found}")
        return msgspec.json.decode(text, type=Manifest)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from error
