"""Tries the votes on the library's own exams, by folds of its patients. Each fold's space is fitted without them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from likecase.chest.description import Description
from likecase.chest.space import SHORTLIST, Space
from likecase.kinds.chest.voting import EXAM_VOTERS, raw_tally
from likecase.search.calibration import Trial
from likecase.search.prepared import Progress

FOLDS = 5
MOST_EXAMS = 2000
MIN_PATIENTS = 2 * EXAM_VOTERS
"""With fewer, the votes are not tried."""


@dataclass(frozen=True, eq=False)
class ReportedExam:
    """An exam with its description, and the terms that its report affirms."""

    patient_id: str
    description: Description
    terms: tuple[str, ...]


Patients = Sequence[Sequence[ReportedExam]]
"""Each patient's exams, with the patients in a random order."""
Fit = Callable[[Sequence[ReportedExam]], Space]


def exam_trials(patients: Patients, fit: Fit, unseen: Collection[str], progress: Progress) -> dict[str, list[Trial]]:
    """The trials of each term but those that the descriptor cannot see."""
    affirmed = dict.fromkeys(term for hers in patients for exam in hers for term in exam.terms)
    terms = [term for term in affirmed if term not in unseen]
    trials: dict[str, list[Trial]] = defaultdict(list)
    for fold in range(FOLDS):
        for term, more in fold_trials(*split(patients, fold), fit, terms, progress).items():
            trials[term] += more
    return trials


def split(patients: Patients, fold: int) -> tuple[Patients, Patients]:
    """The patients outside a fold, and those in it."""
    return [hers for place, hers in enumerate(patients) if place % FOLDS != fold], patients[fold::FOLDS]


def fold_trials(
    known: Patients, asked: Patients, fit: Fit, terms: Sequence[str], progress: Progress
) -> dict[str, list[Trial]]:
    """Each term's raw vote on every exam of the patients `asked`, from a library of the patients `known`."""
    library, trials = list(chain.from_iterable(known)), defaultdict(list)
    space, in_library = fit(library), Counter(term for exam in library for term in exam.terms)
    vectors = np.array([space.case_vector(exam.description, exam.terms) for exam in library])
    for query in chain.from_iterable(asked):
        voters = _voters(space, space.query_vector(query.description), library, vectors)
        counts = Counter(term for voter in voters for term in voter.terms)
        for term in terms:
            vote = raw_tally(term, counts[term], len(voters), in_library[term] / len(library)).vote
            trials[term].append(Trial(vote, term in query.terms, query.patient_id))
        progress(0)
    return trials


def _voters(space: Space, query: NDArray, library: Sequence[ReportedExam], vectors: NDArray) -> list[ReportedExam]:
    """The exams that the search would list first."""
    dots = vectors @ query
    shortlist = list(_best_of_each_patient(np.argsort(-dots, kind="stable").tolist(), library))
    order, _ = space.diversified(query, space.similarity(dots[shortlist]), [library[row].terms for row in shortlist])
    return [library[shortlist[place]] for place in order[:EXAM_VOTERS]]


def _best_of_each_patient(rows: Sequence[int], library: Sequence[ReportedExam]) -> Iterator[int]:
    listed: set[str] = set()
    for row in rows:
        if (patient_id := library[row].patient_id) not in listed:
            listed.add(patient_id)
            yield row
        if len(listed) == SHORTLIST:
            return
