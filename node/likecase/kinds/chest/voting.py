"""The vote on an exam: a tally for each finding and diagnosis in the reports of its neighbours."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from likecase.cases import Tally, Vote
from likecase.search.vote_records import VoteRecords
from likecase.search.voting import corrected

if TYPE_CHECKING:
    from likecase.text.terminology import Terminology

EXAM_VOTERS = 10
MIN_REPORTED_EXAMS = 20
FEWEST_TO_NAME = 3
"""A finding that fewer of the voters have gets no line, however rare it is in the library: it may well be chance."""


UNSEEN = frozenset(
    [
        *("nodule", "mass", "granuloma", "calcified nodule", "spiculated", "malignancy", "hamartoma", "thymoma"),
        *("lymph node", "hilar enlargement", "mediastinal shift", "pneumomediastinum", "subcutaneous emphysema"),
        *(
            "cardiomegaly",
            "pericardial effusion",
            "pericardial thickening",
            "atherosclerosis",
            "aneurysm",
            "dissection",
        ),
        *("arterial calcification", "coronary calcification", "valve calcification", "aortic dilatation", "thrombus"),
        *("pulmonary embolism", "pulmonary artery dilatation", "pulmonary hypertension", "medical device"),
        *("pleural plaque", "hiatal hernia", "diaphragmatic hernia", "breast cyst", "breast calcifications"),
    ]
)
"""Findings that are small or lie outside the lungs, with all that imply them. The descriptor averages the lungs."""
SEEN_INCIDENTAL = frozenset(["increased lung markings", "edema", "thickening"])
"""The terminology's incidental findings lie outside the lungs too, except for these."""
NOT_SEEN = "the search compares the lungs as a whole, and cannot see it"


def unseen_terms(terminology: "Terminology") -> set[str]:
    """Every term that the descriptor cannot see, and that therefore gets no vote."""
    return terminology.implying(*UNSEEN) | (terminology.lists["incidental"] - SEEN_INCIDENTAL)


def stands_out(tally: Tally) -> bool:
    """Whether enough voters have a finding, and more than the library would lead one to expect."""
    return tally.count >= FEWEST_TO_NAME and tally.vote > 0.5


def vote_on_exam(voters: Sequence[Collection[str]], reported: int, in_library: Callable[[str], int]) -> Vote:
    """A raw tally for each term that a voter's report affirms. Of the `reported` exams, `in_library` affirm it."""
    if reported < MIN_REPORTED_EXAMS or len(voters) < EXAM_VOTERS:
        stated = (
            f"the library has {reported} exams of other patients with a report"
            if reported
            else "the library is empty of reported exams"
        )
        return Vote(abstention=f"{stated}, and a vote needs {MIN_REPORTED_EXAMS}, from {EXAM_VOTERS} patients")
    tallies = []
    for term, count in Counter(term for terms in voters for term in terms).items():
        tallies.append(raw_tally(term, count, len(voters), max(in_library(term), count) / reported))
    return Vote(tallies=_ordered(tallies), voters=len(voters))


def raw_tally(term: str, count: int, voters: int, library_share: float) -> Tally:
    return Tally(term, corrected(count / voters, library_share, voters), count, library_share)


def earned(vote: Vote, records: VoteRecords, unseen: Collection[str]) -> Vote:
    """A raw vote with only the terms that have earned one, calibrated. Those that several voters have say why not."""
    reasons = {one.term: NOT_SEEN if one.term in unseen else records.withheld(one.term) for one in vote.tallies}
    given = [records.calibrated(tally) for tally in vote.tallies if not reasons[tally.term]]
    named = (tally.term for tally in vote.tallies if tally.count >= FEWEST_TO_NAME)
    return replace(
        vote, tallies=_ordered(given), withheld=tuple((term, reasons[term]) for term in named if reasons[term])
    )


def _ordered(tallies: Sequence[Tally]) -> tuple[Tally, ...]:
    return tuple(sorted(tallies, key=lambda tally: (not stands_out(tally), -tally.vote, tally.term)))
