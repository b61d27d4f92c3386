import pytest

from tests.support.peers import stand_in_pacs


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the kills, the soak and the mutations at full size")


@pytest.fixture
def long(request):
    return request.config.getoption("--long", False)


@pytest.fixture
def pacs():
    with stand_in_pacs() as pacs:
        yield pacs
