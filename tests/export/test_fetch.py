"""Downloads, from a server on this machine."""

import threading
import time
from contextlib import contextmanager
from email.utils import formatdate
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from export.data.fetch import fetch, published
from monitor.errors import InputError
from tests.board.running import wait_for
from tests.corewatch.program import corewatch

FILES = {"LICENSE": b"terms", "runs/a/1 report.txt": b"one", "runs/b/2.csv": b"two"}
REGISTRY = {name: sha256(data).hexdigest() for name, data in FILES.items()}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serving(folder, refusal=lambda: None):
    """`refusal` gives the headers of a 429, or None to serve the file."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_GET(self):
            if (headers := refusal()) is None:
                return super().do_GET()
            self.send_response(429)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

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


@pytest.mark.parametrize("wording", [lambda at: "1", lambda at: formatdate(at + 1, usegmt=True)])
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(origin, tmp_path, wording, monkeypatch):
    monkeypatch.setattr("export.data.fetch.PAUSES_S", (0.01,) * 8)
    opens = []

    def refusal():
        opens.append(time.time() + 1)
        return {"Retry-After": wording(opens[0])} if time.time() < opens[0] else None

    with serving(origin, refusal) as (url, asked):
        assert list(fetch(REGISTRY, tmp_path / "out", url, retries=0)) == [True] * 3
    assert len(asked) <= 2 * len(FILES)
    assert contents(tmp_path / "out") == FILES


@pytest.mark.parametrize(
    ("headers", "requests"), [({}, 3), ({"Retry-After": "soon"}, 3), ({"Retry-After": "7200"}, 1)]
)
def test_a_server_that_stays_busy_is_given_up(origin, tmp_path, monkeypatch, headers, requests):
    monkeypatch.setattr("export.data.fetch.PAUSES_S", (0.01, 0.02))
    with serving(origin, lambda: headers) as (url, asked):
        with pytest.raises(InputError, match=r"(?s)busy for too long \(429.*Run the same command"):
            list(fetch({"LICENSE": REGISTRY["LICENSE"]}, tmp_path / "out", url))
        assert len(asked) == requests


def test_stopping_does_not_wait_out_a_pause(origin, tmp_path):
    (tmp_path / "LICENSE").write_bytes(FILES["LICENSE"])
    with serving(origin, lambda: {"Retry-After": "120"}) as (url, asked):
        files, began = fetch(REGISTRY, tmp_path, url), time.monotonic()
        assert next(files) is False
        wait_for(lambda: asked, "a refusal")
        files.close()
    assert time.monotonic() - began < 120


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
