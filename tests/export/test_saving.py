"""Saving a bundle costs nobody a file."""

import errno
import json
from dataclasses import replace
from pathlib import Path

import pytest

from monitor.bundle import MANIFEST, PROFILE, check_destination, load_bundle, save_bundle
from monitor.errors import InputError


@pytest.mark.parametrize("name", [MANIFEST, PROFILE, "tagger.onnx"])
def test_only_a_bundle_is_replaced(tmp_path, bundle, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=f"holds {name}, but no bundle"):
        check_destination(tmp_path)
    (tmp_path / name).unlink()
    save_bundle(bundle, tmp_path)
    check_destination(tmp_path)


def test_a_full_disk_leaves_the_old_bundle_whole(tmp_path, bundle, monkeypatch):
    def write_bytes(path, data, write=Path.write_bytes):
        if path.name == MANIFEST:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    save_bundle(bundle, tmp_path)
    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    with pytest.raises(OSError, match="No space"):
        save_bundle(replace(bundle, files=dict.fromkeys(bundle.files, b"new")), tmp_path)
    assert load_bundle(tmp_path).id == bundle.id
    assert {path.name for path in tmp_path.iterdir()} == {*bundle.files, MANIFEST}


def test_a_bundle_has_the_models_that_it_lists_and_no_others(tmp_path, bundle):
    save_bundle(bundle, tmp_path)
    (tmp_path / "mine.npz").write_bytes(b"not the bundle's")
    files = {PROFILE: bundle.files[PROFILE], "extra.onnx": b"any model"}
    save_bundle(replace(bundle, files=files), tmp_path)
    opened = load_bundle(tmp_path)
    assert opened.files == files
    assert opened.has("extra")
    assert not opened.has("forecaster")
    assert {path.name for path in tmp_path.iterdir()} == {*files, MANIFEST, "mine.npz"}
    with pytest.raises(InputError, match="needs a bundle with drills; it has extra"):
        opened.arrays("drills")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 1}, None),
        ({"checksums": {"../outside.npz": ""}}, "checksums"),
    ],
)
def test_which_manifests_open(tmp_path, bundle, change, complaint):
    save_bundle(bundle, tmp_path)
    path = tmp_path / MANIFEST
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    if complaint:
        with pytest.raises(InputError, match=complaint):
            load_bundle(tmp_path)
    else:
        assert load_bundle(tmp_path).files == bundle.files
