"""Searching lung nodules by their learned vector, fused with the vocabulary tree."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from likecase.cases import Box, Match, Patient, Picture, Result, Vote
from likecase.errors import LikecaseError
from likecase.kinds.nodules import features, voting
from likecase.kinds.nodules.schema import USUAL_RATINGS, Nodule, is_from_lidc
from likecase.kinds.nodules.wording import COMPARED
from likecase.library.generations import Entries
from likecase.library.records import Neighbour, Record, Terms
from likecase.library.transaction import CaseTransaction
from likecase.mammo import sift
from likecase.nodules import patches
from likecase.nodules.descriptor import Description, describe, with_stated_traits
from likecase.nodules.patches import Patch
from likecase.nodules.traits import TRAITS
from likecase.nodules.version import CALIBRATION
from likecase.search import public
from likecase.search.calibration import Trial
from likecase.search.fused import Describe, FusedIndex, FusedModels
from likecase.search.prepared import PreparedCase, Progress
from likecase.search.ranking import Found, one_for_each_patient, own_cases
from likecase.search.sampling import by_patient
from likecase.search.vote_records import Calibration, read_shipped
from likecase.search.voting import ClassCounts
from likecase.settings import RegionMethod

LISTED, MOST_LISTED = 20, 100
MOST_READ = 5000
"""How far down the ranking rated nodules are looked for, in a library where few are rated."""
MOST_TRIALS = 1000
PICTURE_SIZE = 320
LEAST_FIELD_MM, FIELD_CONTEXT = 40, 1.6


class NoduleIndex(FusedIndex[Nodule]):
    tree_weight = 0.05

    def describer(self) -> Describe:
        return features.describe

    def image_entries(self, models: FusedModels, prepared: PreparedCase[Nodule]) -> Entries:
        known = prepared.features
        vector = known["vector"] if "vector" in known else features.describe(prepared.material, "vector")
        stated = with_stated_traits(vector, prepared.case.traits)
        return super().image_entries(models, replace(prepared, features={**known, "vector": stated}))

    def revised(self, cases: CaseTransaction[Nodule], record: Record[Nodule], case: Nodule) -> PreparedCase[Nodule]:
        # The stored vector holds the traits that were stated, so a trait that is taken back must be predicted again.
        (stored,) = self.prepared(cases, [record], afresh=case.traits != record.case.traits)
        return replace(stored, case=case)

    def search(
        self,
        query: Description,
        asker: Sequence[Patient] = (),
        *,
        k: int | None = LISTED,
        method: RegionMethod = "fused",
        shown: Patch | None = None,
    ) -> Found:
        """The k most similar nodules of patients other than `asker`, and the vote, which does not depend on k.

        With k as None, every voter is listed. With the query's own patch as `shown`, it and the matches get pictures,
        all at one scale.
        """
        with self.transaction() as cases:
            neighbours, raw = self.raw_vote(cases, query, asker, k or 0, method)
            listed = [(one, cases.material(one.record.number)) for one in neighbours[: k or MOST_LISTED]]
            vote, generation = self.vote_records(cases).between_classes(raw), cases.state.generation
        sizes = [one.record.case.size_mm or features.measured_size(material) for one, material in listed]
        field = _field(max([query.size_mm, *sizes[:COMPARED]]))

        def pictured(patch: Patch) -> Picture:
            return patches.picture(patch, field, PICTURE_SIZE)

        matches = tuple(
            replace(
                self.match(one, pictured(features.unpack_patch(material)) if shown else None),
                size_mm=size,
                picture_mm=field,
            )
            for (one, material), size in zip(listed, sizes, strict=True)
        )
        picture, width = (pictured(shown), field) if shown else (None, None)
        result = Result(vote=vote, matches=matches, size_mm=query.size_mm, picture=picture, picture_mm=width)
        return Found(result, tuple(one.record.case.id for one, _ in listed), generation)

    def raw_vote(
        self,
        cases: CaseTransaction[Nodule],
        query: Description,
        asker: Sequence[Patient],
        k: int = 0,
        method: RegionMethod = "fused",
    ) -> tuple[list[Neighbour[Nodule]], Vote]:
        """At least the k nearest neighbours, and their vote before it is calibrated."""
        counts = ClassCounts.of(cases.state, voting.CLASSES, (one.case.label for one in own_cases(cases, asker)))
        voters = voting.voter_count(counts)
        ranked = self.rank(cases, query.vector, lambda _: sift.describe_grid(query.margin_view), voters, method)
        neighbours = _enough(
            one_for_each_patient(public.in_use(ranked, counts.public_share), asker),
            max(k, LISTED),
            0 if counts.lacks else voters,
        )
        return neighbours, voting.vote_on_nodule(
            neighbours, counts, public.count_in_use(cases.state, "indeterminate", counts.public_share), query.doubt
        )

    def trial(self, cases: CaseTransaction[Nodule], nodule: Nodule, query: Description) -> Trial | None:
        """The raw vote on a nodule that was rated one way or the other, if it gets one."""
        tally = self.raw_vote(cases, query, [nodule.patient])[1].tally("suspicious")
        if not (tally and nodule.label in voting.CLASSES):
            return None
        return Trial(tally.vote, nodule.label == "suspicious", nodule.patient.id, is_from_lidc(nodule.patient))

    def trials(self, cases: CaseTransaction[Nodule], progress: Progress) -> Mapping[str, Sequence[Trial]]:
        rated = (record for record in cases.records() if record.case.label in voting.CLASSES)
        trials = []
        for record in chain.from_iterable(by_patient(rated, sum(map(cases.state.count, voting.CLASSES)), MOST_TRIALS)):
            # It is described anew, since its stored vector holds what its readers stated.
            trials.append(
                self.trial(cases, record.case, describe(features.unpack_patch(cases.material(record.number))))
            )
            progress(0)
        return {"suspicious": list(filter(None, trials))}

    def shipped_calibrations(self) -> Mapping[str, Calibration]:
        return read_shipped(CALIBRATION)

    def search_like(self, material: bytes, asker: Sequence[Patient]) -> Found:
        patch = features.unpack_patch(material)
        return self.search(describe(patch), asker, k=None, shown=patch)

    def warm_up(self) -> None:
        with suppress(LikecaseError):
            self.search(describe(patches.cut(np.zeros((32, 32), np.int16), (1, 1), Box(8, 8, 16, 16))), k=1)

    def match(self, neighbour: Neighbour[Nodule], picture: Picture | None = None) -> Match:
        nodule = neighbour.record.case
        return Match(
            reference=neighbour.record.reference,
            rank=neighbour.rank,
            score=neighbour.score,
            label=f"rated {nodule.label}" if nodule.label else "not rated",
            pathology=nodule.pathology,
            credit=nodule.credit,
            certainty=nodule.certainty,
            histology=nodule.histology,
            traits=tuple(nodule.traits.values()),
            size_mm=nodule.size_mm,
            picture=self.shown(neighbour.record, picture),
        )

    def picture(self, material: bytes) -> Picture:
        return patches.picture(features.unpack_patch(material), self.picture_mm(material), PICTURE_SIZE)

    def picture_mm(self, material: bytes) -> float:
        return _field(features.measured_size(material))

    def further_pictures(self, material: bytes) -> Sequence[Picture]:
        """All that is kept of the nodule's surroundings, which an answer about a larger one may show."""
        return [patches.in_lung_window(features.unpack_patch(material).hounsfield)]

    def facets(self, case: Nodule, terms: Terms) -> dict[str, Iterable[str]]:
        stated = {trait: [getattr(case, trait)] for trait in TRAITS}
        return {"label": [case.label], "pathology": [case.pathology], **stated, **super().facets(case, terms)}

    def facet_values(self) -> dict[str, Sequence[str]]:
        return {"label": list(USUAL_RATINGS), "pathology": ["malignant", "benign"], **TRAITS, **super().facet_values()}


def _enough(ranked: Iterator[Neighbour[Nodule]], listed: int, voters: int) -> list[Neighbour[Nodule]]:
    """The best neighbours, until they fill the list and enough of them are rated."""
    neighbours: list[Neighbour[Nodule]] = []
    for neighbour in ranked:
        neighbours.append(neighbour)
        voters -= bool(neighbour.record.case.label)
        if len(neighbours) >= (listed if voters <= 0 else max(listed, MOST_READ)):
            break
    return neighbours


def _field(size_mm: float) -> float:
    """The side of a picture that has room for a nodule, in whole centimetres."""
    return float(max(LEAST_FIELD_MM, 10 * np.ceil(FIELD_CONTEXT * size_mm / 10)))
