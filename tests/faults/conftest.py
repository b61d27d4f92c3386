import pytest

from tests.support.peers import stand_in_pacs


@pytest.fixture
def pacs():
    with stand_in_pacs() as pacs:
        yield pacs
