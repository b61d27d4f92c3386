import pytest

from likecase import logs
from tests.support.network import FolderSpool


@pytest.fixture(autouse=True, scope="session")
def silenced_libraries():
    logs.silence_libraries()


@pytest.fixture
def spool(tmp_path):
    return FolderSpool(tmp_path / "spool")
