import pytest

from monitor.engine import Engine


@pytest.fixture(scope="session")
def engine(bundle):
    return Engine(bundle)
