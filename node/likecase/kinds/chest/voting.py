"""The vote on an exam: a tally for each finding and diagnosis in the reports of its neighbours."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from likecase.cases import Tally, Vote
from likecase.search.voting import corrected

EXAM_VOTERS = 10
MIN_REPORTED_EXAMS = 20
FEWEST_TO_NAME = 3
"""A finding that fewer of the voters have gets no line, however rare it is in the library: it may well be chance."""


def stands_out(tally: Tally) -> bool:
    """Whether enough voters have a finding, and more than the library would lead one to expect."""
    return tally.count >= FEWEST_TO_NAME and tally.vote > 0.5


def vote_on_exam(voters: Sequence[Collection[str]], reported: int, in_library: Callable[[str], int]) -> Vote:
    """A tally for each term that a voter's report affirms, out of `reported` exams of which `in_library` affirm it."""
    if reported < MIN_REPORTED_EXAMS or len(voters) < EXAM_VOTERS:
        stated = (
            f"the library has {reported} exams of other patients with a report"
            if reported
            else "the library is empty of reported exams"
        )
        return Vote(abstention=f"{stated}, and a vote needs {MIN_REPORTED_EXAMS}, from {EXAM_VOTERS} patients")
    tallies = []
    for term, count in Counter(term for terms in voters for term in terms).items():
        library_share = max(in_library(term), count) / reported
        tallies.append(Tally(term, corrected(count / len(voters), library_share, len(voters)), count, library_share))
    tallies.sort(key=lambda tally: (not stands_out(tally), -tally.vote, tally.term))
    return Vote(tallies=tuple(tallies), voters=len(voters))
