import json

import numpy as np
import pytest

from likecase.errors import StorageError
from likecase.evaluation.intervals import Interval, bootstrap
from likecase.evaluation.page import Section, Table, picture, plot, write_page


def test_a_page_holds_its_pictures_and_keeps_text_as_text(tmp_path):
    pictures = [picture(np.zeros((4, 4), np.uint8), '"><script>'), plot("ROC", "x", "y", {"a": ([0, 1], [0, 1])})]
    section = Section("Results", "<script>", [Table(["Method", "AUC"], [["<script>", 0.12345]])], [pictures])
    html = write_page(tmp_path, "run", "Title", [section], {"auc": Interval(0.5, np.nan, 1), "x": np.arange(2)})
    text = html.read_text()
    assert "<script>" not in text
    assert "<td>0.123</td>" in text
    assert text.count('src="data:image/png') == 2
    figures = json.loads((tmp_path / "run.json").read_text())
    assert figures == {"auc": {"value": 0.5, "low": None, "high": 1}, "x": [0, 1]}


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="cannot write"):
        write_page(tmp_path / "file", "run", "Title", [], {})


def test_an_interval_matches_the_standard_error_and_ignores_repeats_of_a_patient():
    values = np.random.default_rng(0).normal(size=400)
    once = bootstrap(lambda rows: values[rows].mean(), [str(n) for n in range(400)])
    repeated = bootstrap(lambda rows: values[rows % 400].mean(), [str(n % 400) for n in range(2000)])
    assert once.high - once.low == pytest.approx(2 * 1.96 / 20, rel=0.12)
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low)
