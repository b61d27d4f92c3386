import pytest

from tests.support.network import FolderSpool


@pytest.fixture
def spool(tmp_path):
    return FolderSpool(tmp_path / "spool")
