import shutil

import pytest

from likecase.mammo import version


@pytest.fixture
def change(tmp_path, monkeypatch):
    """Appends a line to a copy of one of the package's files."""

    def append(name):
        with (tmp_path / name).open("ab") as file:
            file.write(b"\nSIZE = 1\n")
        version.encoder_version.cache_clear()

    for name in ("encoder.onnx", *version.SOURCES):
        shutil.copy(version.FOLDER / name, tmp_path)
    monkeypatch.setattr(version, "FOLDER", tmp_path)
    yield append
    version.encoder_version.cache_clear()


@pytest.mark.parametrize("name", ["encoder.onnx", "classifier.onnx", "networks.py", "patches.py", "encoder.py"])
def test_weights_and_preprocessing_change_the_version_and_only_a_new_encoder_voids_old_vectors(change, name):
    before = version.encoder_version()
    change(name)
    assert version.encoder_version() != before
    assert version.comparable(before) == (name != "encoder.onnx")


def test_vectors_of_the_first_release_answer_for_as_long_as_a_pruned_form_of_its_weights_ships(change):
    assert version.comparable("encoder-8656a417cb38")
    assert version.comparable("encoder-7860eb43-c2275540")
    assert not version.comparable("encoder-0123456789ab")
    change("encoder.onnx")
    assert not version.comparable("encoder-8656a417cb38")
