import json
from dataclasses import replace

import pytest

from likecase.cli.evaluate_regions import evaluate_regions
from likecase.errors import UnusableError
from likecase.evaluation.regions.methods import TrainedLibrary
from likecase.settings import MammographySettings
from tests.support.library import region
from tests.support.mammograms import regions_table
from tests.support.node import likecase


def test_the_command_splits_a_table_by_patient_and_writes_every_table(tmp_path):
    done = likecase(None, "evaluate", "regions", regions_table(tmp_path, range(20)), "--out", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "calibrations.json",
        "regions.html",
        "regions.json",
    ]
    figures = json.loads((tmp_path / "out/regions.json").read_text())
    assert figures["library"] + figures["queries"] == 60
    assert figures["methods"].keys() >= {"Chance", "NMI", "BoW", "VocTree", "VocTree+AdaptWeight", "Default (fused)"}
    assert figures["methods"]["Default (fused)"]["accuracy"]["total"]["value"] > 0.9
    assert figures["proposals"]["found"]["1.0"]["value"] > 0.9
    assert [len(figures[part]) for part in ("sizes", "depths", "changes", "mixes")] == [3, 5, 5, 1]
    page = (tmp_path / "out/regions.html").read_text()
    assert all(text in page for text in ("Table IV", "FROC", "Calibration", "Query &lt;i&gt;"))
    assert "Default (fused)" in done.stdout


def test_the_command_refuses_tables_that_would_mislead(tmp_path):
    library = regions_table(tmp_path, range(10))

    def refusal(*tables):
        with pytest.raises(UnusableError) as error:
            evaluate_regions(*tables, out=tmp_path / "out")
        return str(error.value)

    queries = regions_table(tmp_path, [9], "queries.csv")
    assert "line 2 of the queries: that patient is in the library too" in refusal(library, queries)
    assert "too few for the library" in refusal(queries, library)
    (tmp_path / "0.png").unlink()
    assert "line 2: the image" in refusal(library, regions_table(tmp_path, [10], "queries.csv"))


def test_the_malignancy_vote_is_calibrated_on_regions_as_the_evaluation_prepares_them(tmp_path):
    masses = [region(f"R{seed}", seed, "mass", pathology=("benign", "malignant")[seed % 2]) for seed in range(26)]
    library = [replace(one, source="", withheld=False) for one in masses]
    assert "malignancy" in TrainedLibrary(library, tmp_path, MammographySettings()).calibrations()
