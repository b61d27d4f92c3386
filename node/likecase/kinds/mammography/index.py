"""Searching regions of mammograms by the vocabulary tree, by the encoder, or by both."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import numpy as np

from likecase.cases import Box, Image, Match, Patient, Picture, Region, Result
from likecase.errors import LikecaseError
from likecase.kinds.mammography import features
from likecase.kinds.mammography.features import Query, unpack_patch
from likecase.kinds.mammography.voting import CLASSES, label_of, vote_on_region
from likecase.library.records import Neighbour, Terms
from likecase.mammo.patches import Mammogram, Patch
from likecase.mammo.version import comparable
from likecase.search import voting
from likecase.search.fused import Describe, FusedIndex
from likecase.search.ranking import Found, one_for_each_patient, own_cases
from likecase.settings import RegionMethod
from likecase.text.breast.cells import margin_terms, shape_terms
from likecase.text.reading import Reader


class RegionIndex(FusedIndex[Region]):
    def describer(self) -> Describe:
        return features.describe

    def is_comparable(self, features: str) -> bool:
        return comparable(features)

    def search(
        self,
        region: Patch | Query,
        asker: Sequence[Patient] = (),
        *,
        k: int = voting.USUAL_VOTERS,
        method: RegionMethod | None = None,
        pictures: bool = False,
        exhaustive: bool = False,
    ) -> Found:
        """The k most similar regions of patients other than `asker`, and the vote, which does not depend on k."""
        query = region if isinstance(region, Query) else Query.of(region)
        method = method or self.settings.mammography.method
        with self.transaction() as cases:
            counts = voting.ClassCounts.of(cases.state, CLASSES, (r.case.label for r in own_cases(cases, asker)))
            vector, voters = query.encoding.vector, counts.voters
            ranked = self.rank(cases, vector, query.descriptors, voters, method, exhaustive=exhaustive)
            neighbours = list(islice(one_for_each_patient(ranked, asker), max(k, voters + voting.SMOOTHING_NEIGHBOURS)))
            vote = vote_on_region(neighbours, counts, query.encoding.doubt)
            listed = voting.listed(neighbours, vote, k, label_of)
            matches = [
                self.match(n, self.picture(cases.material(n.record.number)) if pictures else None) for n in listed
            ]
            shown = features.picture(query.patch) if pictures else None
            result = Result(vote=vote, matches=tuple(matches), picture=shown)
            return Found(result, tuple(n.record.case.id for n in listed), cases.state.generation)

    def search_like(self, material: bytes, asker: Sequence[Patient]) -> Found:
        return self.search(unpack_patch(material), asker, pictures=True)

    def warm_up(self) -> None:
        blank = Mammogram(Image(np.full((64, 64), 128, np.uint8))).patch(Box(16, 16, 32, 32))
        with suppress(LikecaseError):
            self.search(blank, k=1)

    def match(self, neighbour: Neighbour[Region], picture: Picture | None = None) -> Match:
        region, known = neighbour.record.case, self.terms(neighbour.record).attributes
        return Match(
            reference=neighbour.record.reference,
            rank=neighbour.rank,
            score=neighbour.score,
            label=region.label,
            pathology=region.as_shown.pathology,
            certainty=region.as_shown.certainty,
            histology=region.as_shown.histology,
            shape=known["shape"],
            margins=known["margins"],
            picture=self.shown(neighbour.record, picture),
        )

    def picture(self, material: bytes) -> Picture:
        return features.picture(unpack_patch(material))

    def read_terms(self, case: Region) -> Terms:
        shown = case.as_shown
        return replace(super().read_terms(case), attributes=_outline(self.reader, shown.shape, shown.margins))

    def facets(self, case: Region, terms: Terms) -> dict[str, Iterable[str]]:
        return {
            "label": [case.label],
            "pathology": [case.as_shown.pathology],
            "shape": terms.attributes["shape"].split(", "),
            "margin": terms.attributes["margins"].split(", "),
            **super().facets(case, terms),
        }

    def facet_values(self) -> dict[str, Sequence[str]]:
        lists = self.reader.terminology.lists
        return {
            "label": CLASSES,
            "pathology": ["malignant", "benign"],
            "shape": sorted(lists["shapes"]),
            "margin": sorted(lists["margins"]),
            **super().facet_values(),
        }


@lru_cache(1024)
def _outline(reader: Reader, shape: str, margins: str) -> dict[str, str]:
    """A mass's shape and margins in the terminology's words. The same few recur, so they are cached."""
    return {"shape": shape_terms(reader, shape), "margins": margin_terms(reader, margins)}
