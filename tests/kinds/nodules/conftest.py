import shutil

import pytest

from tests.support.node import make_home
from tests.support.nodules import import_nodules, rated_rows, write_table


@pytest.fixture(scope="session")
def rated_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rated")
    home = make_home(folder / "home")
    assert import_nodules(home, write_table(folder / "nodules.csv", rated_rows(folder))).added == 24
    home.engine.nodules.train()
    home.database.empty_journal()
    return home


@pytest.fixture
def rated(rated_once, tmp_path):
    """A home that can vote on nodules: the even patients of N0 to N23 have a suspicious one."""
    shutil.copytree(rated_once.path, tmp_path / "rated", ignore=shutil.ignore_patterns("lock.mdb", "*-shm"))
    return make_home(tmp_path / "rated")
