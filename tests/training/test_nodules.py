import numpy as np
import pytest

from likecase.inference import load_network
from likecase.kinds.nodules.rows import read_nodules
from likecase.kinds.nodules.tables import patch_of, slice_of
from likecase.nodules.descriptor import describe
from likecase.search.vote_records import read_shipped
from tests.support.nodules import rated_rows, write_table


def test_training_writes_a_network_that_describes_nodules_and_its_calibration(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from likecase.training.nodules import ensemble

    monkeypatch.setattr(ensemble, "FOLDS", 3)
    # So short a training cannot tell a nodule yet.
    monkeypatch.setattr("likecase.nodules.descriptor.LEAST_PRESENCE", -np.inf)
    rows = read_nodules(write_table(tmp_path / "nodules.csv", rated_rows(tmp_path / "slices", 40)), labelled=True)

    assert np.isfinite(list(ensemble.train(rows, tmp_path, steps=2))).all()

    session = load_network(tmp_path / "network.onnx")
    described = describe(patch_of(slice_of(rows[0]), rows[0]), lambda inputs: session.run(None, {"picture": inputs})[0])
    assert np.linalg.norm(described.vector) == pytest.approx(1)
    assert read_shipped(tmp_path / "calibration.json")["suspicious"].shipped
