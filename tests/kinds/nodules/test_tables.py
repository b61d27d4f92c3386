import json

import pytest

from likecase.kinds.nodules.rows import read_nodules
from tests.support.node import cases, json_lines, likecase, mammogram, saved, study
from tests.support.nodules import import_nodules, rated_rows, row, write_table


def test_ask_nodules_prints_the_vote_and_matches_and_reports_bad_rows(rated, tmp_path):
    good = row(tmp_path, 1000, suspicious=True)
    (breast,) = saved(tmp_path, [mammogram(study("M"))[1]])
    rows = [good, {**good, "id": "wall", "x": 215, "y": 95, "width": 14, "height": 14}]
    rows += [{**good, "id": "off", "x": 9000}, {**good, "id": "breast", "image": breast}]
    done = likecase(
        rated.path, "ask", "nodules", write_table(tmp_path / "ask.csv", rows), "-k", 3, "--json", check=False
    )
    answered, wall, off, breast = json_lines(done)
    assert answered["vote"]["suspicious"] == pytest.approx(1 - answered["vote"]["unsuspicious"])
    assert answered["vote"]["suspicious"] > 0.5
    assert [int(match["id"][1:]) % 2 for match in answered["similar"]] == [0, 0, 0]
    assert wall["vote"] is None
    assert "outside the aerated lung" in wall["abstention"]
    assert "outside the image" in off["error"]
    assert breast["error"]
    assert done.returncode == 1


def test_importing_again_changes_only_the_rows_that_changed(home, tmp_path):
    rows = rated_rows(tmp_path, 3)
    import_nodules(home, write_table(tmp_path / "a.csv", rows))
    rows[1] |= {"pathology": "Malignant", "calcification": "Non-calcified"}
    outcome = import_nodules(home, write_table(tmp_path / "a.csv", rows))
    assert (outcome.added, outcome.replaced, outcome.unchanged) == (0, 1, 2)
    changed = cases(home, "nodules")[1]
    assert (changed.label, changed.pathology, changed.calcification) == ("unsuspicious", "malignant", "not calcified")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"rating": 7}, "not from 1 to 5"),
        ({"rating": 1, "suspicion": "suspicious"}, "says the opposite"),
        ({"suspicion": "malignant"}, "not one of"),
        ({"margins": "fuzzy"}, "not one of"),
        ({"readers": 2.5}, "no number of people"),
    ],
)
def test_a_row_with_impossible_facts_names_the_cause(tmp_path, cells, cause):
    plain = {"id": "a", "patient": "A", "image": "a.dcm", "x": 1, "y": 1, "width": 5, "height": 5}
    (bad,) = read_nodules(write_table(tmp_path / "a.csv", [plain | cells]), labelled=True)
    assert cause in bad.cause


def test_evaluate_scores_the_search_beside_its_baselines(tmp_path):
    rows = rated_rows(tmp_path, 28)
    library, queries = write_table(tmp_path / "a.csv", rows[:24]), write_table(tmp_path / "b.csv", rows[24:])
    likecase(None, "evaluate", "nodules", library, queries, "--out", tmp_path / "out")
    methods = json.loads((tmp_path / "out/nodules.json").read_text())["methods"]
    assert methods["Likecase"]["auc"]["value"] == methods["Likecase, loose boxes"]["auc"]["value"] == 1
    assert methods["Random"]["trait_agreement"]["value"] < methods["Likecase"]["trait_agreement"]["value"] == 1
    assert (
        "in both tables"
        in likecase(None, "evaluate", "nodules", library, library, "--out", tmp_path, check=False).stderr
    )
