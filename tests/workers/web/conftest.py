import pytest

from tests.rig import Rig
from tests.workers.web.shop import Shop


@pytest.fixture(scope="package")
def shop(broker, tmp_path_factory):
    with Rig(broker, tmp_path_factory.mktemp("shop")) as rig:
        yield Shop(rig)
