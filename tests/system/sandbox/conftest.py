import pytest

from harness.jobs import USERS, temporary_host
from harness.levels import cases
from harness.sites import Site, certify


def pytest_generate_tests(metafunc):
    chosen = [mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")]
    if "host" in metafunc.fixturenames and "host" not in chosen:
        pairs = cases(metafunc.definition.get_closest_marker("every_level"), USERS)
        names = [f"{user}-{level}".removesuffix("-container") for user, level in pairs]
        metafunc.parametrize("host", pairs, ids=names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def host(request):
    with temporary_host(*request.param) as host:
        yield host


@pytest.fixture(scope="module")
def executor(host):
    return host.start()


@pytest.fixture(scope="module")
def authority(host):
    """The file of a CA, which the executor's user can read, and the context of its servers."""
    return certify(host.home, "site")


@pytest.fixture
def site(authority, tmp_path):
    with Site(authority[1], folder=tmp_path) as site:
        yield site


@pytest.fixture
def plain_site():
    with Site() as site:
        yield site
