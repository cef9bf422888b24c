"""Saving a bundle costs nobody a file."""

import errno
from dataclasses import replace
from pathlib import Path

import pytest

from monitor.bundle import FILES, MANIFEST, check_destination, load_bundle, save_bundle
from monitor.errors import InputError


@pytest.mark.parametrize("name", [MANIFEST, "plant.toml"])
def test_only_a_bundle_is_replaced(tmp_path, bundle, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=f"holds {name}, but no bundle"):
        check_destination(tmp_path)
    save_bundle(bundle, tmp_path)
    check_destination(tmp_path)


def test_a_full_disk_leaves_the_old_bundle_whole(tmp_path, bundle, monkeypatch):
    def write_bytes(path, data, write=Path.write_bytes):
        if path.name == FILES[-1]:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    save_bundle(bundle, tmp_path)
    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    with pytest.raises(OSError, match="No space"):
        save_bundle(replace(bundle, files=dict.fromkeys(FILES, b"new")), tmp_path)
    assert load_bundle(tmp_path).id == bundle.id
    assert {path.name for path in tmp_path.iterdir()} == {*FILES, MANIFEST}
