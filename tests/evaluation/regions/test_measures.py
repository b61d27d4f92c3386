import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from likecase.cases import Box, Patient, Region, Tally, Vote
from likecase.evaluation.regions.froc import JudgedImage, found_at
from likecase.evaluation.regions.measures import MethodRun, QueryResult, auc, calibration_error, likeness
from likecase.kinds.mammography.voting import vote_on_region
from likecase.library.records import Neighbour, Record
from likecase.mammo.proposals import Proposal
from likecase.search.voting import ClassCounts


def region(label, patient="P", **fields):
    return Region(id="R", patient=Patient(patient), label=label, box=Box(0, 0, 10, 10), **fields)


def outcome(label, matches, vote):
    tallies = () if vote is None else (Tally("mass", vote, 0, 0.2),)
    return QueryResult(region(label), [region(match) for match in matches], [1.0] * len(matches), Vote(tallies), 0)


def test_classes_weigh_the_same_and_an_abstention_is_wrong():
    two_masses = ["normal", "mass", "mass", "normal", "normal"]
    normals = [outcome("normal", ["normal"] * 5, vote) for vote in (0.1, 0.1, 0.1, None)]
    scores = MethodRun([outcome("mass", two_masses, 0.9), *normals], mass_share=0.2).scores
    assert (scores.accuracy.mass, scores.accuracy.normal, scores.accuracy.total.value) == (1, 0.75, 0.875)
    assert scores.precision[5].total.value == pytest.approx(0.7)
    assert (scores.accuracy_at[1].mass, scores.accuracy_at[5].mass) == (0, 1)
    assert scores.abstentions == 0.2


def test_cases_behind_the_voters_order_unanimous_votes_and_move_no_others():
    def vote(masses_voting, masses_behind):
        labels = [n < masses_voting for n in range(20)] + [n < masses_behind for n in range(80)]
        ranked = [Neighbour(Record(region("mass" if mass else "normal")), 0.5, 0) for mass in labels]
        return vote_on_region(ranked, ClassCounts(("mass", "normal"), 500, 500, 400, 400)).tallies[0].vote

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
    asked = QueryResult(region("mass", shape="round-oval"), [*library[:3], region("normal")], [], Vote(), 0)
    shared = likeness([asked], library, "shape")
    assert (shared.retrieved.value, shared.random) == (pytest.approx(2 / 3), 0.5)


def test_a_mass_is_found_only_above_the_false_marks_allowed():
    on, off = Box(2, 2, 4, 4), Box(9, 9, 4, 4)
    image = JudgedImage.of(
        [region("mass")], [Proposal(off, 0.9), Proposal(on, 0.8), Proposal(on, 0.75), Proposal(off, 0.7)]
    )
    missed = JudgedImage.of([region("mass")], [])
    assert [found_at([image, missed], rate) for rate in (0, 0.5, 4)] == [0, 0.5, 0.5]
