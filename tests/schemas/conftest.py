import pytest

from tests.schemas.registry import LocalRegistry


@pytest.fixture
def registry():
    server = LocalRegistry()
    yield server
    server.close()
