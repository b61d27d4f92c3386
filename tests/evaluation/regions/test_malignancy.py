import math

from likecase.cases import Box, Patient, Region
from likecase.evaluation.regions.malignancy import score_malignancy


def lesion(name, pathology, assessment=""):
    facts = {"label": "mass", "box": Box(0, 0, 1, 1), "pathology": pathology, "assessment": assessment}
    return [Region(id=name, patient=Patient(name), **facts)]


def test_a_missing_vote_counts_as_a_half_and_category_nought_is_left_out():
    lesions = [lesion("A", "malignant", "5"), lesion("B", "malignant", "0"), lesion("C", "benign", "4a")]
    votes = [math.nan, 0.05, 0.3]
    scores = score_malignancy(lesions, votes, votes)
    assert (scores.auc.value, scores.auc_where_assessed.value, scores.birads_auc.value) == (0.5, 1, 1)
    assert (scores.assessed, scores.cancers_voted_low.value, scores.without_vote) == (2, 0.5, 1 / 3)


def test_cancers_alone_and_without_categories_give_the_figures_that_they_can():
    scores = score_malignancy([lesion("A", "malignant"), lesion("B", "malignant")], [0.9, 0.4], [0.9, 0.4])
    assert (str(scores.auc), str(scores.birads_auc), scores.cancers_voted_benign.value) == ("n/a", "n/a", 0.5)
