"""The measures of the malignancy vote, by lesion, beside the radiologists' own BI-RADS category."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likecase.cases import Region
from likecase.evaluation.intervals import Interval, Rows, bootstrap
from likecase.evaluation.regions.measures import auc, calibration_error, mean

LOW_VOTE = 0.1


@dataclass(frozen=True)
class MalignancyScores:
    """A lesion without a vote counts as 0.5 in an AUC, and is left out of the calibration error."""

    lesions: int
    cancers: int
    auc: Interval
    auc_of_one_view: Interval
    """With each view asked alone."""
    assessed: int
    """How many lesions have a BI-RADS category other than 0. The next two figures are of those."""
    auc_where_assessed: Interval
    birads_auc: Interval
    calibration_error: Interval
    without_vote: float
    cancers_voted_low: Interval
    """The share of cancers with a vote under LOW_VOTE."""
    cancers_voted_benign: Interval
    benign_voted_malignant: Interval
    truth: list[bool]
    votes: list[float]


def score_malignancy(
    lesions: Sequence[Sequence[Region]], votes: Sequence[float], view_votes: Sequence[float]
) -> MalignancyScores:
    """Score a vote for each lesion, which is given as its views. `view_votes` has one for each view, in order."""
    truth, voted = np.array([views[0].pathology == "malignant" for views in lesions]), np.array(votes, float)
    categories = np.array([max(map(_category, views)) for views in lesions], float)
    every_view = [view for views in lesions for view in views]
    view_truth, alone = np.array([view.pathology == "malignant" for view in every_view]), np.array(view_votes, float)

    def interval(measure: Callable[[Rows], float]) -> Interval:
        return bootstrap(measure, [views[0].patient.id for views in lesions])

    def where_assessed(values: np.ndarray) -> Interval:
        return interval(lambda rows: auc(truth[kept := rows[categories[rows] > 0]], values[kept]))

    def share(wrong: np.ndarray, of: np.ndarray) -> Interval:
        return interval(lambda rows: mean(wrong[rows][of[rows]]))

    return MalignancyScores(
        lesions=len(lesions),
        cancers=int(truth.sum()),
        auc=interval(lambda rows: auc(truth[rows], voted[rows])),
        auc_of_one_view=bootstrap(lambda rows: auc(view_truth[rows], alone[rows]), [v.patient.id for v in every_view]),
        assessed=int((categories > 0).sum()),
        auc_where_assessed=where_assessed(voted),
        birads_auc=where_assessed(categories),
        calibration_error=interval(lambda rows: calibration_error(truth[rows], voted[rows])),
        without_vote=float(np.isnan(voted).mean()),
        cancers_voted_low=share(voted < LOW_VOTE, truth),
        cancers_voted_benign=share(voted <= 0.5, truth),
        benign_voted_malignant=share(voted > 0.5, ~truth),
        truth=truth.tolist(),
        votes=voted.tolist(),
    )


def _category(region: Region) -> int:
    """The BI-RADS category, or 0 where there is none. A 6 only repeats the biopsy."""
    return int(region.assessment[0]) if region.assessment[:1] in ("1", "2", "3", "4", "5") else 0
