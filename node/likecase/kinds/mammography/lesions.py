"""Searching the library's masses for a lesion, by the mean of its views' lesion vectors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from likecase.cases import Patient, Region, Tally
from likecase.kinds.mammography.voting import outcome_counts, outcome_of, vote_on_malignancy
from likecase.library.generations import Generation
from likecase.library.records import Neighbour
from likecase.library.segments import Floats, Numbers, Postings
from likecase.library.transaction import CaseTransaction
from likecase.search import public
from likecase.search.ranking import best_first, one_for_each_patient, own_cases
from likecase.search.voting import SMOOTHING_NEIGHBOURS

T = TypeVar("T")

FILE = "lesions"
_LISTS = {"": 0, "malignant": 1, "benign": 2}
"""A mass is posted in the list of its outcome."""


def postings(region: Region, lesion_vector: Floats) -> Postings:
    return Postings(np.array([_LISTS[outcome_of(region)]], np.uint32), lesion_vector)


@dataclass(frozen=True, eq=False)
class LesionSearch:
    """The searches for one lesion, without the cases of the patient `asker`."""

    cases: CaseTransaction[Region]
    vectors: Sequence[Floats]
    asker: Sequence[Patient]

    @cached_property
    def _scores(self) -> dict[str, tuple[Numbers, Floats]]:
        """The numbers and similarities of the masses with each outcome."""
        mean, file = np.mean(self.vectors, axis=0), Generation(self.cases).inverted(FILE)
        lists = {outcome: file.look_up(np.array([term], np.uint32)) for outcome, term in _LISTS.items() if outcome}
        return {outcome: posted.dot_products(mean / np.linalg.norm(mean)) for outcome, posted in lists.items()}

    def nearest(self, *outcomes: str) -> Iterator[Neighbour[Region]]:
        """The masses with these outcomes, most similar first."""
        numbers, scores = map(np.concatenate, zip(*(self._scores[outcome] for outcome in outcomes), strict=True))
        ranked = best_first(self.cases, numbers, scores)
        return one_for_each_patient(public.in_use(ranked, outcome_counts(self.cases.state).public_share), self.asker)

    def raw_vote(self) -> Tally | None:
        """The malignancy vote before calibration, or None if too few masses have a known outcome."""
        counts = outcome_counts(self.cases.state, [record.case for record in own_cases(self.cases, self.asker)])
        neighbours = islice(self.nearest("malignant", "benign"), counts.voters + SMOOTHING_NEIGHBOURS)
        return vote_on_malignancy(list(neighbours), counts)


def known_lesions(masses: Iterable[tuple[Region, T]]) -> list[list[T]]:
    """Group whatever goes with each labelled mass by lesion.

    Masses of one patient, study, side and outcome are one lesion where each view has a single one.
    """
    breasts = defaultdict(list)
    for region, item in masses:
        breasts[region.patient, region.study_uid, region.laterality].append((region, item))

    def split(breast: list[tuple[Region, T]]) -> list[list[T]]:
        regions, items = zip(*breast, strict=True)
        distinct_views = len({region.view for region in regions} - {""}) == len(regions)
        together = regions[0].laterality and distinct_views and len(set(map(outcome_of, regions))) == 1
        return [list(items)] if together else [[item] for item in items]

    return list(chain.from_iterable(map(split, breasts.values())))
