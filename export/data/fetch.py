"""Downloads NPPAD at a pinned commit, and checks every file against its published checksum."""

import gzip
import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pooch

from monitor.errors import InputError

COMMIT = "5aca41d76005a95a4add6b3a1ba9f9c73742c826"
URL = f"https://raw.githubusercontent.com/thu-inet/NuclearPowerPlantAccidentData/{COMMIT}/"
REGISTRY = Path(__file__).with_name("nppad.sha256.gz")  # as sha256sum prints it
THREADS = 4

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
    with ThreadPoolExecutor(THREADS) as pool:
        yield from pool.map(partial(_fetch_file, store), registry)


def _fetch_file(store: pooch.Pooch, name: str) -> bool:
    path = store.abspath / name
    if path.exists():
        if (checksum := pooch.file_hash(path)) == store.registry[name]:
            return False
        # pooch would overwrite it, but it may hold someone's work.
        kept = path.replace(path.with_name(f"{path.name}.{checksum[:8]}.bak"))
        log.warning("%s is not the published file, and is kept as %s", path, kept.name)
    try:
        store.fetch(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"could not fetch {name}: {error}\nRun the same command again to carry on from here."
        ) from error
    return True
