import pytest

from harness.shop import Shop


@pytest.fixture(scope="module")
def shop(servers, tmp_path_factory):
    shop = Shop(servers[1], tmp_path_factory.mktemp("shop"))
    yield shop
    shop.close()
