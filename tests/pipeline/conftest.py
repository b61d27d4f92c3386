import shutil

import pytest

from tests.support.node import labelled_studies, make_home, teach


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path / "home")


@pytest.fixture(scope="session")
def taught_once(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("taught") / "home")
    teach(home, *labelled_studies(24))
    home.engine.regions.train()
    home.ledger.run("PRAGMA wal_checkpoint(TRUNCATE)")
    return home


@pytest.fixture
def taught(taught_once, tmp_path):
    """A home that can vote: 12 masses and 48 normals of the patients P0 to P23."""
    shutil.copytree(taught_once.path, tmp_path / "taught", ignore=shutil.ignore_patterns("lock.mdb", "*-shm"))
    return make_home(tmp_path / "taught")
