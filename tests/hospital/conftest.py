import pytest

from tests.support.node import labelled_studies, make_home, teach, work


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
