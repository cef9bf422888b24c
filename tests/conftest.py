"""What every test shares: seeded properties, the built-in bundle, and the recordings."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.needs import need

pytest_plugins = ["tests.browser", "tests.kafka"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """The quick run does not import a module that is long as a whole: torch alone takes seconds."""
    if config.option.markexpr == "not long" and collection_path.match("test_*.py"):
        return b"\npytestmark = pytest.mark.long\n" in collection_path.read_bytes() or None


@pytest.fixture(scope="session")
def plant():
    from monitor.plant import load_plant

    return load_plant()


@pytest.fixture(scope="session")
def bundle():
    from monitor.bundle import load_bundle

    return load_bundle()


def data_set(name):
    folder = Path(os.environ.get("TEST_DATA", "unset"), name)
    need(folder.is_dir(), f"set TEST_DATA to a folder that holds {name}/")
    return folder


@pytest.fixture(scope="session")
def nppad():
    return data_set("nppad")


@pytest.fixture(scope="session")
def wsc():
    return data_set("wsc")
