"""Tries the votes on the library's own exams, by folds of its patients. Each fold's space is fitted without them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Exam
from likecase.chest.description import Description
from likecase.chest.space import SHORTLIST, Space
from likecase.kinds.chest.voting import EXAM_VOTERS, raw_tally
from likecase.library.records import Record
from likecase.search.calibration import Trial
from likecase.search.prepared import Progress

FOLDS = 5
MOST_EXAMS = 2000


@dataclass(frozen=True, eq=False)
class ReportedExam:
    """An exam with its description, and the terms that its report affirms."""

    record: Record[Exam]
    description: Description
    terms: tuple[str, ...]


def exam_trials(
    patients: Sequence[Sequence[ReportedExam]],
    fit: Callable[[Sequence[ReportedExam]], Space],
    is_seen: Callable[[str], bool],
    progress: Progress,
) -> dict[str, list[Trial]]:
    """The trials of each term that the descriptor can see. `patients` holds each one's exams, in a random order."""
    terms = list(filter(is_seen, dict.fromkeys(term for hers in patients for exam in hers for term in exam.terms)))
    trials = defaultdict(list)
    for fold in range(FOLDS):
        library = [exam for place, hers in enumerate(patients) if place % FOLDS != fold for exam in hers]
        space, in_library = fit(library), Counter(term for exam in library for term in exam.terms)
        vectors = np.array([space.case_vector(exam.description, exam.terms) for exam in library])
        for query in (exam for hers in patients[fold::FOLDS] for exam in hers):
            voters = _voters(space, space.query_vector(query.description), library, vectors)
            counts = Counter(term for voter in voters for term in voter.terms)
            for term in terms:
                vote = raw_tally(term, counts[term], len(voters), in_library[term] / len(library)).vote
                trials[term].append(Trial(vote, term in query.terms, query.record.case.patient.id))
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
        if (patient_id := library[row].record.case.patient.id) not in listed:
            listed.add(patient_id)
            yield row
        if len(listed) == SHORTLIST:
            return
