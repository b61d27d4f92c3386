"""Searching regions of mammograms by the vocabulary tree, by the encoder, or by both."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from likecase.cases import Box, Image, Match, Patient, Picture, Region, Result, Vote
from likecase.errors import LikecaseError
from likecase.kinds.mammography import features, lesions, malignancy, measuring
from likecase.kinds.mammography.features import Query, unpack_patch
from likecase.kinds.mammography.lesions import LesionSearch
from likecase.kinds.mammography.records import IMAGE_TYPES, record_name, records_for, type_of_lesion
from likecase.kinds.mammography.voting import CLASSES, MALIGNANCY, label_of, mass_vote_name, vote_on_region
from likecase.kinds.mammography.wording import RegionWording
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.records import Neighbour, Record, Terms
from likecase.library.segments import Floats
from likecase.library.transaction import CaseTransaction
from likecase.mammo import networks
from likecase.mammo.patches import Mammogram, Patch
from likecase.mammo.version import comparable
from likecase.search import voting
from likecase.search.calibration import Trial
from likecase.search.fused import Describe, FusedIndex, FusedModels
from likecase.search.prepared import PreparedCase, Progress
from likecase.search.ranking import Found, consulted, own_cases
from likecase.search.vote_records import Calibration, read_shipped
from likecase.settings import RegionMethod
from likecase.text.breast.cells import margin_terms, shape_terms
from likecase.text.reading import Reader

SHIPPED_CALIBRATIONS = Path(__file__).with_name("calibrations.json")


class RegionIndex(FusedIndex[Region]):
    def search(
        self,
        region: Patch | Query,
        asker: Sequence[Patient] = (),
        *,
        k: int | None = voting.USUAL_VOTERS,
        method: RegionMethod | None = None,
        pictures: bool = False,
        exhaustive: bool = False,
    ) -> Found:
        """The k most similar regions of patients other than `asker`, and the votes, which do not depend on k.

        With k as None, every voter is listed.
        """
        query = region if isinstance(region, Query) else Query.of(region)
        found = self.search_view(query, asker, k=k, method=method, pictures=pictures, exhaustive=exhaustive)
        return self.as_lesion([(found, query.encoding.lesion_vector)], asker)[0]

    def search_view(
        self,
        query: Query,
        asker: Sequence[Patient],
        *,
        k: int | None = voting.USUAL_VOTERS,
        method: RegionMethod | None = None,
        pictures: bool = False,
        exhaustive: bool = False,
    ) -> Found:
        """One view of a lesion, with the mass vote alone. `as_lesion` completes it."""
        method = method or self.settings.mammography.method
        with self.transaction() as cases:
            counts = _class_counts(cases, asker)
            k = max(counts.voters, voting.USUAL_VOTERS) if k is None else k
            ranked = self.rank(
                cases, query.encoding.vector, query.descriptors, counts.voters, method, exhaustive=exhaustive
            )
            neighbours = consulted(ranked, asker, counts, k)
            raw = vote_on_region(neighbours, counts, query.doubt)
            records, borrowed = records_for(self.vote_records(cases), mass_vote_name(method), query.image_type)
            vote = records.between_classes(raw, mass_vote_name(method))
            listed, size = voting.listed(neighbours, vote, k, label_of), query.patch.size_mm
            result = Result(
                vote=vote,
                matches=self._matches(cases, listed, pictures),
                picture=features.picture(query.patch) if pictures else None,
                image_type=query.image_type,
                size_mm=size,
                picture_mm=size and size * RegionWording.picture_context,
            )
            case_ids, notes = tuple(n.record.case.id for n in listed), (borrowed,) if borrowed and vote.tallies else ()
            return Found(result, case_ids, cases.state.generation, notes, {MALIGNANCY: None})

    def as_lesion(self, views: Sequence[tuple[Found, Floats]], asker: Sequence[Patient]) -> list[Found]:
        """The views of one lesion, given with their lesion vectors, each with their joint malignancy vote.

        There is such a vote, with the nearest malignant and benign masses, if any view is voted a mass.
        """
        voted = [(mass.vote, vector) for found, vector in views if (mass := found.result.vote.tally("mass"))]
        if not any(vote > 0.5 and vector.size for vote, vector in voted):
            return [found for found, _ in views]
        with self.transaction() as cases:
            if not self.has_current_features(cases.state):
                return [malignancy.withheld(found, "the library is being described anew") for found, _ in views]
            search = LesionSearch(cases, [vector for _, vector in voted], asker)
            pictures = views[0][0].result.picture is not None
            image_type = type_of_lesion(found.result.image_type for found, _ in views)
            records, borrowed = records_for(self.vote_records(cases), MALIGNANCY, image_type)
            outcome = malignancy.assess(search, records, lambda near: self._matches(cases, near, pictures))
        notes = (borrowed,) if borrowed and outcome.tally else ()
        return [outcome.added_to(replace(found, notes=found.notes + notes)) for found, _ in views]

    def _matches(
        self, cases: CaseTransaction[Region], neighbours: Sequence[Neighbour[Region]], pictures: bool
    ) -> tuple[Match, ...]:
        matches = []
        for neighbour in neighbours:
            material = cases.material(neighbour.record.number)
            match = self.match(neighbour, self.picture(material) if pictures else None)
            matches.append(replace(match, size_mm=features.stored_size(material), picture_mm=self.picture_mm(material)))
        return tuple(matches)

    def search_like(self, material: bytes, asker: Sequence[Patient]) -> Found:
        return self.search(unpack_patch(material), asker, k=None, pictures=True)

    def trials(self, cases: CaseTransaction[Region], progress: Progress) -> Mapping[str, Sequence[Trial]]:
        method = self.settings.mammography.method

        def raw_vote(record: Record[Region], vector: Floats) -> Vote:
            asker, descriptors = [record.case.patient], partial(features.describe, cases.material(record.number))
            if (counts := _class_counts(cases, asker)).lacks:
                return Vote()
            ranked = self.rank(cases, vector, descriptors, counts.voters, method)
            return vote_on_region(consulted(ranked, asker, counts), counts)

        masses, outcomes = (
            measuring.mass_trials(cases, raw_vote, progress),
            measuring.malignancy_trials(cases, progress),
        )
        by_vote = {mass_vote_name(method): masses, MALIGNANCY: outcomes}
        return {record_name(vote, typed): own for vote, by_type in by_vote.items() for typed, own in by_type.items()}

    def shipped_calibrations(self) -> Mapping[str, Calibration]:
        shipped = read_shipped(SHIPPED_CALIBRATIONS)
        return {record_name(vote, typed): one for vote, one in shipped.items() for typed in IMAGE_TYPES}

    def is_comparable(self, features: str) -> bool:
        return comparable(features)

    def describer(self) -> Describe:
        return features.describe

    def feature_names(self, case: Region) -> Sequence[str]:
        return [*super().feature_names(case), *(["lesion_vector"] if case.label == "mass" else [])]

    def image_entries(self, models: FusedModels, prepared: PreparedCase[Region]) -> Entries:
        entries = dict(super().image_entries(models, prepared))
        if prepared.case.label == "mass":
            entries[lesions.FILE] = lesions.postings(prepared.case, self.feature(prepared, "lesion_vector"))
        return entries

    def stored_features(self, cases: CaseTransaction[Region], numbers: Sequence[int]) -> Mapping[int, Arrays]:
        stored, masses = super().stored_features(cases, numbers), Generation(cases).inverted(lesions.FILE).rows(numbers)
        return {n: {**one, "lesion_vector": masses[n]} if n in masses else one for n, one in stored.items()}

    def warm_up(self) -> None:
        networks.session("proposer")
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
            credit=region.credit,
            traits=_traits(region),
            picture=self.shown(neighbour.record, picture),
        )

    def picture(self, material: bytes) -> Picture:
        return features.picture(unpack_patch(material))

    def picture_mm(self, material: bytes) -> float | None:
        size = features.stored_size(material)
        return size and size * RegionWording.picture_context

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


def _traits(region: Region) -> tuple[str, ...]:
    """A mass's BI-RADS category, and the type of an image from tomosynthesis."""
    # A table may hold any text as the category, which must not reach another's record.
    is_category = region.label == "mass" and re.fullmatch(r"[0-6][ABC]?", region.assessment.upper())
    image = {"": "", "synthesised": "synthesised view", "slice": "tomosynthesis slice"}[region.image_type]
    return tuple(filter(None, [f"BI-RADS {region.assessment.upper()}" if is_category else "", image]))


def _class_counts(cases: CaseTransaction[Region], asker: Sequence[Patient]) -> voting.ClassCounts:
    return voting.ClassCounts.of(cases.state, CLASSES, (record.case.label for record in own_cases(cases, asker)))


@lru_cache(1024)
def _outline(reader: Reader, shape: str, margins: str) -> dict[str, str]:
    """A mass's shape and margins in the terminology's words. The same few recur, so they are cached."""
    return {"shape": shape_terms(reader, shape), "margins": margin_terms(reader, margins)}
