import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from likecase.cases import Box, Patient, Region, Tally, Vote
from likecase.cli.evaluate_regions import evaluate_regions
from likecase.errors import UnusableError
from likecase.evaluation.regions_froc import Marked, found_at
from likecase.evaluation.regions_measures import Reply, Run, auc, calibration_error, likeness
from likecase.library.shelf import Neighbour, Record
from likecase.mammo.proposals import Proposal
from likecase.search.voting import Mix, vote_on_region
from tests.support.mammograms import regions_table
from tests.support.node import likecase


def region(label, patient="P", **fields):
    return Region(id="R", patient=Patient(patient), label=label, box=Box(0, 0, 10, 10), **fields)


def reply(label, matches, vote):
    tallies = () if vote is None else (Tally("mass", vote, 0, 0.2),)
    return Reply(region(label), [region(match) for match in matches], [1.0] * len(matches), Vote(tallies), 0)


def test_classes_weigh_the_same_and_an_abstention_is_wrong():
    two_masses = ["normal", "mass", "mass", "normal", "normal"]
    normals = [reply("normal", ["normal"] * 5, vote) for vote in (0.1, 0.1, 0.1, None)]
    scores = Run([reply("mass", two_masses, 0.9), *normals], mass_share=0.2).scores
    assert (scores.accuracy.mass, scores.accuracy.normal, scores.accuracy.total.value) == (1, 0.75, 0.875)
    assert scores.precision[5].total.value == pytest.approx(0.7)
    assert (scores.accuracy_at[1].mass, scores.accuracy_at[5].mass) == (0, 1)
    assert scores.abstentions == 0.2


def test_cases_behind_the_voters_order_unanimous_votes_and_move_no_others():
    def vote(masses_voting, masses_behind):
        labels = [n < masses_voting for n in range(20)] + [n < masses_behind for n in range(80)]
        ranked = [Neighbour(Record(region("mass" if mass else "normal")), 0.5, 0) for mass in labels]
        return vote_on_region(ranked, Mix(500, 500, 400, 400)).tallies[0].vote

    order = [vote(0, 0), vote(0, 30), vote(0, 80), vote(1, 0), vote(19, 80), vote(20, 0), vote(20, 50), vote(20, 80)]
    assert order == sorted(set(order))
    assert vote(9, 0) == vote(9, 80) < 0.5


def test_auc_agrees_with_scikit_learn_where_votes_tie():
    rng = np.random.default_rng(0)
    is_mass = rng.random(300) < 0.2
    votes = (rng.integers(0, 8, 300) + 2 * is_mass) / 10
    assert auc(is_mass, votes) == pytest.approx(roc_auc_score(is_mass, votes))


def test_calibration_is_judged_at_equal_class_weights():
    rng = np.random.default_rng(0)
    is_mass = rng.random(100_000) < 0.1
    log_odds = 2 * rng.normal(np.where(is_mass, 1, -1))
    assert calibration_error(is_mass, 1 / (1 + np.exp(-log_odds))) < 0.01
    assert calibration_error(is_mass, 1 / (1 + 9 * np.exp(-log_odds))) > 0.2


def test_likeness_counts_masses_with_a_term_in_common():
    library = [region("mass", shape=shape) for shape in ("oval", "round", "irregular", "irregular", "")]
    asked = Reply(region("mass", shape="round-oval"), [*library[:3], region("normal")], [], Vote(), 0)
    shared = likeness([asked], library, "shape")
    assert (shared.retrieved.value, shared.random) == (pytest.approx(2 / 3), 0.5)


def test_a_mass_is_found_only_above_the_false_marks_allowed():
    on, off = Box(2, 2, 4, 4), Box(9, 9, 4, 4)
    image = Marked.of([region("mass")], [Proposal(off, 0.9), Proposal(on, 0.8), Proposal(on, 0.75), Proposal(off, 0.7)])
    missed = Marked.of([region("mass")], [])
    assert [found_at([image, missed], rate) for rate in (0, 0.5, 4)] == [0, 0.5, 0.5]


def test_the_command_splits_a_table_by_patient_and_writes_every_table(tmp_path):
    done = likecase(None, "evaluate", "regions", regions_table(tmp_path, range(20)), "--out", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["regions.html", "regions.json"]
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
