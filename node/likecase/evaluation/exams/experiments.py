"""Scores chest CT search by image and by report, in folds by patient with everything refitted in each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from likecase.errors import UnusableError
from likecase.evaluation.exams.subjects import EvaluatedExam
from likecase.evaluation.exams.systems import (
    CANDIDATES,
    NESTED,
    Fold,
    System,
    first_of_each_patient,
    image_systems,
    report_systems,
)
from likecase.evaluation.exams.votes import VoteScores
from likecase.evaluation.findings import Matches, Truth

RECALLS = np.linspace(0, 1, 11)
INNER_FOLDS = 4


@dataclass(frozen=True)
class Plan:
    folds: int | None = 5
    """None leaves out one patient at a time."""
    seed: int = 0
    whole_table: bool = False
    join_reports: bool = False
    nested: bool = False
    """Whether to score the default method also with its settings chosen by folds inside each fold's library."""


@dataclass(frozen=True)
class ExamScores:
    """One system's figures. Each is NaN where the exams cannot give it: the last two need classes."""

    ndcg: float
    vote_auc: float
    mean_average_precision: float
    precisions: list[float]
    """Interpolated precision at recalls 0, 0.1 and so on up to 1."""


@dataclass(frozen=True)
class Comparison:
    exams: int
    patients: int
    folds: int
    scores: dict[str, ExamScores]


@dataclass(frozen=True)
class ExamEvaluation:
    plan: Plan
    truth: str
    """Where the findings come from: "table" or "reports"."""
    by_image: Comparison | None
    by_report: Comparison | None
    left_out: list[str]
    votes: VoteScores | None = None


def evaluate(
    subjects: Sequence[EvaluatedExam], plan: Plan, progress: Callable[[int, int], None]
) -> tuple[Comparison | None, Comparison | None]:
    """Scores search by image and search by report, each where at least two patients allow it."""
    imaged = [exam for exam in subjects if exam.description]
    reported = [exam for exam in subjects if exam.reading]
    with_classes = any(exam.class_name for exam in imaged)
    systems = image_systems(plan.whole_table, with_classes) + [NESTED] * plan.nested
    by_image = _compare(imaged, systems, plan, progress)
    by_report = _compare(reported, report_systems(), plan, progress)
    if not (by_image or by_report):
        raise UnusableError("an evaluation needs usable exams of at least two patients")
    return by_image, by_report


def assign_folds(patients: Sequence[str], plan: Plan) -> NDArray[np.intp]:
    names, numbers = np.unique(patients, return_inverse=True)
    return (np.random.default_rng(plan.seed).permutation(len(names)) % (plan.folds or len(names)))[numbers]


def precision_and_recall(relevant: NDArray[np.bool_]) -> NDArray[np.float64]:
    """A ranking's average precision, then its precision at each of RECALLS. It must hold a relevant exam."""
    ranks = np.flatnonzero(relevant) + 1
    precisions = np.arange(1, len(ranks) + 1) / ranks
    best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
    needed = np.ceil(RECALLS * len(ranks) - 1e-9).astype(int)
    return np.append(precisions.mean(), best_from_here[np.maximum(needed - 1, 0)])


class _Rankings:
    """What one system retrieved for each query."""

    def __init__(self, exams: Sequence[EvaluatedExam]) -> None:
        self._classes = np.array([exam.class_name for exam in exams])
        self._curves: list[NDArray[np.float64]] = []
        self._matches: dict[int, list[int]] = {}

    def add(self, query: int, ranking: NDArray[np.intp], listed: NDArray[np.intp]) -> None:
        self._matches[query] = listed.tolist()
        classes = self._classes[ranking]
        relevant = classes[classes != ""] == self._classes[query]
        if relevant.any():
            self._curves.append(precision_and_recall(relevant))

    def scores(self, truth: Truth) -> ExamScores:
        return _scores(truth, self._matches, self._curves)


def _scores(truth: Truth, matches: Matches, curves: Sequence[NDArray[np.float64]]) -> ExamScores:
    found = truth.score(matches)
    average, *precisions = np.mean(curves, axis=0).tolist() if curves else [float("nan")]
    return ExamScores(found.ndcg, found.vote_auc, average, precisions)


def _best_candidate(library: Sequence[EvaluatedExam], plan: Plan) -> System:
    """The candidate with the highest sum of nDCG and vote AUC, by folds of this library's patients alone."""
    named = {str(number): system for number, system in enumerate(CANDIDATES)}
    systems = [replace(system, name=name) for name, system in named.items()]
    inner = _compare(library, systems, replace(plan, folds=INNER_FOLDS), lambda *_: None)
    if not inner:
        return CANDIDATES[0]
    return named[max(named, key=lambda name: np.nansum([inner.scores[name].ndcg, inner.scores[name].vote_auc]))]


def _compare(
    exams: Sequence[EvaluatedExam], systems: Sequence[System], plan: Plan, progress: Callable[[int, int], None]
) -> Comparison | None:
    patients = [exam.patient for exam in exams]
    if len(set(patients)) < 2:
        return None
    folds, rng = assign_folds(patients, plan), np.random.default_rng(plan.seed)
    count = int(folds.max()) + 1
    rankings = {name: _Rankings(exams) for name in [*(system.name for system in systems), "random"]}
    for number in range(count):
        # Shuffled, so that the table's order does not settle ties.
        library, queries = rng.permutation(np.flatnonzero(folds != number)), np.flatnonzero(folds == number).tolist()
        fold = Fold([exams[row] for row in library], [exams[row] for row in queries], plan.join_reports)
        for place, system in enumerate(systems):
            progress(number * len(systems) + place, count * len(systems))
            found = fold.rankings(_best_candidate(fold.library, plan) if system is NESTED else system)
            for query, (ranking, listed) in zip(queries, found, strict=True):
                rankings[system.name].add(query, library[ranking], library[listed])
        for query in queries:
            ranking = library[np.argsort(-rng.random(len(library)))]
            rankings["random"].add(query, ranking, np.array(first_of_each_patient(ranking, np.array(patients))))
    truth = Truth([exam.truth for exam in exams], folds.tolist())
    scores = {name: ranked.scores(truth) for name, ranked in rankings.items()}
    scores["best constant answer"] = _scores(truth, truth.best_constant(range(len(exams))), [])
    return Comparison(len(exams), len(set(patients)), count, scores)
