import pytest

from tests.operations.shop import Shop
from tests.rig import Rig


@pytest.fixture(scope="package")
def shop(broker, tmp_path_factory):
    with Rig(broker, tmp_path_factory.mktemp("shop")) as rig:
        yield Shop(rig)
