"""Measures votes on cases whose truth is known: whether each has skill, and how to calibrate it."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from likecase.search.vote_records import BANDS, Calibration, VoteRecord, band_of, logit

MIN_PATIENTS = 5
"""With fewer of either class, a vote is not measured at all."""
MIN_AUC = 0.6
FALSE_SKILL = 0.005
"""The chance that any of a kind's votes is given although the labels are random."""
YOUNG_FALSE_SKILL, YOUNG_SHARE = 0.05, 0.6
"""A young library cannot prove much. A shipped vote needs only this significance there, and this share of its skill."""
SLOPE_SPREAD, INTERCEPT_SPREAD = 1.0, 0.25
"""The deviations of the normal priors, about 0, of Platt's two numbers. A raw vote's threshold is already about 50%."""
ROC_POINTS = 21


class Trial(NamedTuple):
    """A raw vote on one case, from a search that its patient's labels had no part in."""

    vote: float
    truth: bool
    patient_id: str
    seen: bool = False
    """Whether a shipped model was trained on the patient."""


def measure(
    trials: Mapping[str, Sequence[Trial]], shipped: Mapping[str, Calibration] | None = None
) -> dict[str, VoteRecord]:
    """A record of each vote that has enough trials.

    A vote that has a `shipped` calibration keeps it until the library has more unseen patients than that rests on.
    Until then the seen patients count in the test of skill: they can only flatter it, so failing there is decisive.
    """
    measurable = {name: own for name, own in trials.items() if min(_patients(own)) >= MIN_PATIENTS}
    records = {}
    for name, every in measurable.items():
        unseen, fallback = [trial for trial in every if not trial.seen], (shipped or {}).get(name)
        young = fallback if fallback and min(_patients(unseen)) <= fallback.patients else None
        if young or min(_patients(unseen)) >= MIN_PATIENTS:
            records[name] = _record(every if young else unseen, young, FALSE_SKILL / len(measurable))
    return records


def _record(trials: Sequence[Trial], shipped: Calibration | None, significance: float) -> VoteRecord:
    truth, votes = _arrays(trials)
    area = auc(truth, votes)
    # The Mann-Whitney test, in patients and not in cases, since one patient's cases are much alike.
    positives, negatives = _patients(trials)
    chance = NormalDist(0.5, math.sqrt((positives + negatives + 1) / (12 * positives * negatives)))
    least = chance.inv_cdf(1 - significance)
    if shipped:
        least = min(least, max(chance.inv_cdf(1 - YOUNG_FALSE_SKILL), 0.5 + YOUNG_SHARE * (shipped.auc - 0.5)))
    calibration = shipped or calibrate(trials)
    return VoteRecord(
        cases=len(trials),
        positives=int(truth.sum()),
        patients=len({trial.patient_id for trial in trials}),
        auc=round(area, 4),
        flattered=any(trial.seen for trial in trials),
        given=area >= max(least, MIN_AUC) and calibration.slope > 0,
        roc=_roc(truth, votes),
        calibration=calibration,
    )


def calibrate(trials: Sequence[Trial]) -> Calibration:
    """Fit Platt's scaling at equal class weights (Platt 1999), to trials of both classes."""
    from scipy.optimize import minimize  # Only training needs it, and it is slow to import.

    truth, votes = _arrays(trials)
    patients = _patients(trials)
    # Each class weighs as much as the evidence is worth, in patients.
    weights = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum()) * 2 / (1 / patients[0] + 1 / patients[1])
    signed = np.column_stack([list(map(logit, votes)), np.ones(len(votes))]) * np.where(truth, 1, -1)[:, None]
    spreads = np.array([SLOPE_SPREAD, INTERCEPT_SPREAD])

    def loss(numbers: NDArray[np.float64]) -> float:
        prior = ((numbers / spreads) ** 2).sum() / 2
        return float(weights @ np.logaddexp(0, -signed @ numbers) + prior)

    best = minimize(loss, np.zeros(2)).x
    # The slope is lowered by its standard error, lest a few patients who happen to be easy make the votes too sure.
    wrong = (1 - np.tanh(signed @ best / 2)) / 2
    information = (signed.T * weights * wrong * (1 - wrong)) @ signed + np.diag(1 / spreads**2)
    slope, intercept = round(float(best[0] - np.sqrt(np.linalg.inv(information)[0, 0])), 4), round(float(best[1]), 4)
    fitted = Calibration(slope=slope, intercept=intercept, patients=min(patients), auc=round(auc(truth, votes), 4))
    bands = np.array([band_of(fitted(vote)) for vote in votes.tolist()])
    cases, positives = (tuple(np.bincount(chosen, minlength=BANDS).tolist()) for chosen in (bands, bands[truth]))
    return msgspec.structs.replace(fitted, cases=cases, positives=positives)


def auc(truth: NDArray[np.bool_], votes: NDArray[np.float64]) -> float:
    """The area under the ROC curve: the chance that a positive case has the higher vote, with ties as half."""
    negatives, positives = np.sort(votes[~truth]), votes[truth]
    if not (len(negatives) and len(positives)):
        return math.nan
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def _roc(truth: NDArray[np.bool_], votes: NDArray[np.float64]) -> tuple[tuple[float, float], ...]:
    steps = np.linspace(0, 1, ROC_POINTS // 2 + 1)
    cuts = np.unique(np.concatenate([np.quantile(votes[side], steps, method="lower") for side in (truth, ~truth)]))
    rates = [[round(float((votes[side] >= cut).mean()), 3) for side in (~truth, truth)] for cut in cuts[::-1]]
    return ((0.0, 0.0), *((false, true) for false, true in rates))


def _arrays(trials: Sequence[Trial]) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    return np.array([trial.truth for trial in trials], bool), np.array([trial.vote for trial in trials], float)


def _patients(trials: Sequence[Trial]) -> tuple[int, int]:
    """How many patients have a positive case, and how many a negative one."""
    positive, negative = ({trial.patient_id for trial in trials if trial.truth == side} for side in (True, False))
    return len(positive), len(negative)
