"""Downloads NPPAD at a pinned commit, and checks every file against its published checksum."""

import gzip
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pooch
from requests import HTTPError
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from monitor.errors import InputError

COMMIT = "5aca41d76005a95a4add6b3a1ba9f9c73742c826"
URL = f"https://raw.githubusercontent.com/thu-inet/NuclearPowerPlantAccidentData/{COMMIT}/"
REGISTRY = Path(__file__).with_name("nppad.sha256.gz")  # as sha256sum prints it
THREADS = 4
BUSY = (429, 503)
PAUSES_S = (5, 15, 45, 120, 300, 600, 1200, 1800)  # unless it says how long; over an hour in all
LONGEST_PAUSE_S = 3600

log = logging.getLogger(__name__)


def published(folders: Sequence[str] = ()) -> dict[str, str]:
    """The checksums by path: of all files, or of the licence and these events' folders."""
    lines = gzip.decompress(REGISTRY.read_bytes()).decode().splitlines()
    registry = {path: checksum for checksum, path in (line.split("  ", 1) for line in lines)}
    known = {Path(path).parent.name.casefold(): Path(path).parent.name for path in registry}
    for folder in folders:
        if not known.get(folder.casefold()):
            choices = ", ".join(sorted(filter(None, known.values())))
            raise InputError(f"expected one of NPPAD's folders ({choices}), got {folder!r}")
    wanted = {"", *map(str.casefold, folders or known)}
    return {
        path: sha for path, sha in registry.items() if Path(path).parent.name.casefold() in wanted
    }


def fetch(
    registry: Mapping[str, str], out: Path, url: str = URL, retries: int = 2
) -> Iterator[bool]:
    """For each file, whether it had to be downloaded. A file appears only whole and checked."""
    if not url.startswith(("http://", "https://")):
        raise InputError(f"expected an http or https address, got {url!r}")
    pooch.get_logger().setLevel(logging.WARNING)
    for folder in {(out / path).parent for path in registry}:
        folder.mkdir(parents=True, exist_ok=True)
    store = pooch.create(
        out,
        base_url="",
        registry=dict(registry),
        urls={path: f"{url.rstrip('/')}/{quote(path)}" for path in registry},
        retry_if_failed=retries,
    )
    stop = threading.Event()
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            yield from pool.map(partial(_fetch_file, store, stop), registry)
        finally:
            stop.set()  # or Ctrl-C would wait for the pauses


def _fetch_file(store: pooch.Pooch, stop: threading.Event, name: str) -> bool:
    path = store.abspath / name
    if path.exists():
        if (checksum := pooch.file_hash(path)) == store.registry[name]:
            return False
        # pooch would overwrite it, but it may hold someone's work.
        kept = path.replace(path.with_name(f"{path.name}.{checksum[:8]}.bak"))
        log.warning("%s is not the published file, and is kept as %s", path, kept.name)
    try:
        store.fetch(name, downloader=partial(_download, stop))
    except (OSError, ValueError) as error:
        raise InputError(
            f"could not fetch {name}: {error}\nRun the same command again to carry on from here."
        ) from error
    return True


def _download(stop: threading.Event, url: str, file: str, store: pooch.Pooch) -> None:
    """Wait while the server is busy. pooch does not try again after a TimeoutError."""
    pauses = iter(PAUSES_S)
    while True:
        try:
            return pooch.HTTPDownloader()(url, file, store)
        except HTTPError as refusal:
            if refusal.response is None or refusal.response.status_code not in BUSY:
                raise
            usual_s = next(pauses, None)
            pause_s = usual_s and (_asked_s(refusal) or usual_s)
            if not pause_s or pause_s > LONGEST_PAUSE_S:
                raise TimeoutError(f"the server is busy for too long ({refusal})") from refusal
            log.warning("The server is busy; asking again in %.0f s", pause_s)
            if stop.wait(pause_s):
                raise TimeoutError("stopped") from refusal


def _asked_s(refusal: HTTPError) -> float | None:
    with suppress(InvalidHeader):
        return None if refusal.response is None else Retry().get_retry_after(refusal.response.raw)
    return None
