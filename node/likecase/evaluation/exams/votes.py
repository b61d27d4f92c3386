"""Scores the votes that the node would give on exams, by nested folds: each fold's library calibrates its own."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from likecase.chest.space import Space, Supervision
from likecase.evaluation.exams.subjects import EvaluatedExam
from likecase.kinds.chest.measuring import FOLDS, MIN_PATIENTS, ReportedExam, exam_trials, fold_trials, split
from likecase.search.calibration import Trial, measure
from likecase.search.sampling import patient_share

LEVELS = (0.5, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class SureVotes:
    """The votes from one level up, over all exams and terms."""

    level: float
    votes: int
    right: float
    """The share of them whose exam's own report affirms the term, with each term's two classes at equal weight."""


@dataclass(frozen=True)
class VoteScores:
    given: dict[str, int]
    """In how many folds each term was voted on."""
    calibrated: list[SureVotes]
    raw: list[SureVotes]
    """The same for every term's vote before calibration."""


def score_votes(
    subjects: Sequence[EvaluatedExam], unseen: Collection[str], progress: Callable[[int, int], None]
) -> VoteScores | None:
    """The default method's votes against each exam's own report, or None if there are too few patients."""
    by_patient = defaultdict(list)
    for exam in subjects:
        if exam.description and exam.terms is not None:
            by_patient[exam.patient].append(ReportedExam(exam.patient, exam.description, exam.terms))
    patients = [by_patient[patient] for patient in sorted(by_patient, key=patient_share)]
    if len(patients) * (FOLDS - 1) // FOLDS < MIN_PATIENTS:
        return None
    terms = list(dict.fromkeys(term for hers in patients for exam in hers for term in exam.terms))
    raw: dict[str, list[Trial]] = defaultdict(list)
    calibrated: dict[str, list[Trial]] = defaultdict(list)
    given: dict[str, int] = defaultdict(int)
    for fold in range(FOLDS):
        progress(fold, FOLDS)
        library, queries = split(patients, fold)
        records = measure(exam_trials(library, _fit, unseen, lambda exams: None))
        for term, trials in fold_trials(library, queries, _fit, terms, lambda exams: None).items():
            raw[term] += trials
            record = records[term] if term in records and records[term].given else None
            given[term] += bool(record)
            calibrated[term] += [one._replace(vote=record.calibration(one.vote) if record else 0) for one in trials]
    counted = {term: folds for term, folds in given.items() if folds}
    return VoteScores(counted, _sure(list(calibrated.values())), _sure(list(raw.values())))


def _fit(exams: Sequence[ReportedExam]) -> Space:
    labels = Supervision([exam.terms for exam in exams], None, [""] * len(exams), [exam.patient_id for exam in exams])
    return Space.fit([exam.description for exam in exams], labels, "findings", "mean")


def _sure(by_term: Sequence[Sequence[Trial]]) -> list[SureVotes]:
    votes = np.array([[trial.vote for trial in trials] for trials in by_term])
    truth = np.array([[trial.truth for trial in trials] for trials in by_term])
    weights = 1 / np.where(truth, truth.sum(axis=1, keepdims=True), (~truth).sum(axis=1, keepdims=True))
    return [
        SureVotes(
            level, int(sure.sum()), float(np.average(truth[sure], weights=weights[sure])) if sure.any() else np.nan
        )
        for level in LEVELS
        for sure in [votes >= level]
    ]
