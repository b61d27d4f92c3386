import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.node import labelled_studies, make_home, teach, work

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the fault tests and the real library at full size")


@pytest.fixture
def long(request):
    return request.config.getoption("--long", False)


@pytest.fixture(scope="session")
def data():
    """The folder of public images and reports, which is not part of the project."""
    folder = Path(os.environ.get("LIKECASE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public test data is absent: set LIKECASE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds another project's program. The system's folders come first: pynetdicom installs a storescu of its own."""

    def find(name):
        return shutil.which(name, path="/usr/bin:/usr/sbin:/usr/local/bin:/opt/homebrew/bin") or pytest.skip(
            f"{name} is not installed"
        )

    return find


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path / "home")


@pytest.fixture(scope="session")
def taught_once(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("taught") / "home")
    teach(home, *labelled_studies(24))
    home.engine.regions.train()
    home.database.empty_journal()
    return home


@pytest.fixture
def taught(taught_once, tmp_path):
    """A home that can vote: 12 masses and 48 normals of the patients P0 to P23."""
    shutil.copytree(taught_once.path, tmp_path / "taught", ignore=shutil.ignore_patterns("lock.mdb", "*-shm"))
    return make_home(tmp_path / "taught")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if report.skipped and os.environ.get("LIKECASE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, which CI does not allow: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def stocked_home(tmp_path_factory):
    """Makes homes like `plain_home`, whose library holds enough phantom regions for a vote."""
    original = make_home(tmp_path_factory.mktemp("stock") / "home")
    teach(original, *labelled_studies(24))
    work(original, kinds=("train",))

    def make(path, *arguments, **options):
        path.mkdir(mode=0o700)
        with original.store.snapshot() as write:
            write(path / "library")
        return make_home(path, *arguments, **options)

    return make
