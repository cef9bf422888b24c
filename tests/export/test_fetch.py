"""Downloads, from a server on this machine."""

import threading
from contextlib import contextmanager
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from export.data.fetch import fetch, published
from monitor.errors import InputError
from tests.corewatch.program import corewatch

FILES = {"LICENSE": b"terms", "runs/a/1 report.txt": b"one", "runs/b/2.csv": b"two"}
REGISTRY = {name: sha256(data).hexdigest() for name, data in FILES.items()}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serving(folder):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.fixture
def origin(tmp_path):
    for name, data in FILES.items():
        (tmp_path / "origin" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "origin" / name).write_bytes(data)
    return tmp_path / "origin"


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in files}


@pytest.mark.parametrize("damage", [lambda f: f.unlink(), lambda f: f.write_bytes(b"tw")])
def test_a_failed_download_leaves_nothing_bad_and_is_resumed(origin, tmp_path, damage):
    damage(origin / "runs/b/2.csv")
    with serving(origin) as (url, asked):
        with pytest.raises(InputError, match=r"could not fetch runs/b/2\.csv"):
            list(fetch(REGISTRY, tmp_path / "out", url, retries=0))
        assert contents(tmp_path / "out").keys() == {"LICENSE", "runs/a/1 report.txt"}
        (origin / "runs/b/2.csv").write_bytes(b"two")
        asked.clear()
        assert list(fetch(REGISTRY, tmp_path / "out", url)) == [False, False, True]
    assert asked == ["/runs/b/2.csv"]
    assert contents(tmp_path / "out") == FILES


def test_a_file_that_differs_is_replaced_but_kept(origin, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/LICENSE").write_bytes(b"mine")
    with serving(origin) as (url, _):
        list(fetch(REGISTRY, tmp_path / "out", url))
    kept = f"LICENSE.{sha256(b'mine').hexdigest()[:8]}.bak"
    assert contents(tmp_path / "out") == FILES | {kept: b"mine"}


def test_the_registry():
    assert sum(path.startswith("Operation_csv_data/") for path in published()) == 1217
    with pytest.raises(InputError, match=r"LOCA, LOCAC.* got 'LOKA'"):
        published(["LOKA"])


def test_the_command_fetches_chosen_folders_with_the_published_checksums(nppad, tmp_path):
    with serving(nppad) as (url, _):
        done = corewatch("fetch", "tt", "LOF", "--out", tmp_path, "--url", url)
    assert done.stdout.startswith("5 files")
    assert all(data == (nppad / name).read_bytes() for name, data in contents(tmp_path).items())
    assert "Operation_csv_data/TT/1.csv" in contents(tmp_path)
