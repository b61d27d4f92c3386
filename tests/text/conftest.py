import pytest

from likecase.text.reading import Reader


@pytest.fixture(scope="session")
def reader():
    return Reader()
