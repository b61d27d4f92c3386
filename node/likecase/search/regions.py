"""Searching regions of mammograms by the vocabulary tree, by the encoder, or by both."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cv2
import msgspec
import numpy as np

from likecase.cases import Match, Patient, Region, Result
from likecase.errors import LikecaseError
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.segments import Floats, Postings
from likecase.library.shelf import Neighbour, Record, Shelf
from likecase.mammo import encoder, sift
from likecase.mammo.kmeans import Descriptors
from likecase.mammo.patches import Patch, view
from likecase.mammo.tree import VocabularyTree, idf
from likecase.search import voting
from likecase.search.catalogue import Catalogue, Draft, Progress, sample
from likecase.search.ranking import Found, best_first, matching, one_for_each_patient, own_cases
from likecase.settings import RegionMethod
from likecase.text.breast import margin_terms, shape_terms
from likecase.text.weighting import TextModel

MAX_REGIONS_FITTED = 10_000
TREE_WEIGHT = 0.1
"""The tree's part in the fused similarity."""
PICTURE_CONTEXT, PICTURE_SIZE = 2.0, 256


def pack_patch(patch: Patch) -> bytes:
    _, jpeg = cv2.imencode(".jpg", patch.pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])
    return msgspec.msgpack.encode((jpeg.tobytes(), [float(fact) for fact in patch.facts]))


def unpack_patch(material: bytes) -> Patch:
    jpeg, facts = msgspec.msgpack.decode(material)
    return Patch(np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8), tuple(facts))


def draft_region(region: Region, source: str, patch: Patch) -> Draft[Region]:
    """The slow part of adding a region, which needs no library and so can run anywhere."""
    material = pack_patch(patch)
    return Draft(region, source, material, {"vector": _vector(material)})


def picture(patch: Patch) -> Any:
    return view(patch, PICTURE_CONTEXT, PICTURE_SIZE)


def _vector(material: bytes) -> Floats:
    return encoder.encode([unpack_patch(material)])[0].vector


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A tree, and how it was told to see a region."""

    tree: VocabularyTree
    keypoints: str
    adaptive: bool

    def words(self, patch: Patch) -> Postings:
        return Postings(*self.tree.vector(sift.describe(patch, self.keypoints), adaptive=self.adaptive))


class Regions(Catalogue[Region, Vocabulary | None]):
    """Until the first training there is no tree, and the encoder searches alone."""

    kind = "regions"

    def image_recipe(self) -> dict[str, str]:
        chosen = self.settings.mammography
        return {
            "features": encoder.NAME,
            "keypoints": chosen.keypoints,
            "weights": "adaptive" if chosen.adaptive_weights else "idf",
            "tree": f"{chosen.branching}^{chosen.depth}",
        }

    def fit_image_models(self, shelf: Shelf[Region], text: TextModel, progress: Progress) -> dict[str, Arrays]:
        chosen = self.settings.mammography
        regions: list[Descriptors] = []
        for record in sample(shelf, MAX_REGIONS_FITTED):
            regions.append(sift.describe(unpack_patch(shelf.material(record.number)), chosen.keypoints))
            progress(0)
        return {"tree": VocabularyTree.fit(regions, chosen.branching, chosen.depth).arrays()} if regions else {}

    def load_image_models(self, arrays: Mapping[str, Arrays], recipe: Mapping[str, str]) -> Vocabulary | None:
        if "tree" not in arrays:
            return None
        return Vocabulary(
            VocabularyTree.from_arrays(arrays["tree"]), recipe["keypoints"], recipe["weights"] == "adaptive"
        )

    def image_entries(self, models: Vocabulary | None, draft: Draft[Region]) -> Entries:
        vector = draft.features["vector"] if "vector" in draft.features else _vector(draft.material)
        entries = {"vectors": Postings(ONE_LIST, vector)}
        if models:
            entries["words"] = models.words(unpack_patch(draft.material))
        return entries

    def stored_features(self, shelf: Shelf[Region], numbers: Sequence[int]) -> Mapping[int, Arrays]:
        if not self.has_current_features(shelf.state):
            return {}
        return {number: {"vector": row} for number, row in Generation(shelf).index("vectors").rows(numbers).items()}

    def search(
        self,
        patch: Patch,
        asker: Sequence[Patient] = (),
        *,
        k: int = voting.USUAL_VOTERS,
        method: RegionMethod | None = None,
        pictures: bool = False,
        encoding: encoder.Encoding | None = None,
    ) -> Found:
        """The k most similar regions of patients other than `asker`, and the vote, which does not depend on k."""
        encoding = encoding or encoder.encode([patch])[0]
        with self.shelf() as shelf:
            mix = voting.Mix.of(shelf.state, [record.case for record in own_cases(shelf, asker)])
            ranked = self._rank(shelf, patch, encoding.vector, method or self.settings.mammography.method)
            neighbours = list(islice(one_for_each_patient(ranked, asker), max(k, mix.voters)))
            vote = voting.vote_on_region(neighbours[: mix.voters], mix, encoding.doubt)
            listed = voting.listed(neighbours, vote, k)
            matches = [
                self.match(n, picture(unpack_patch(shelf.material(n.record.number))) if pictures else None)
                for n in listed
            ]
            result = Result(vote=vote, matches=tuple(matches), picture=picture(patch) if pictures else None)
            return Found(result, tuple(n.record.case.id for n in listed), shelf.state.generation)

    def _rank(
        self, shelf: Shelf[Region], patch: Patch, vector: Floats, method: RegionMethod
    ) -> Iterator[tuple[Record[Region], float]]:
        vocabulary = self.models(shelf).image
        if method == "tree" and vocabulary:
            return matching(shelf, tree_similarities(shelf, vocabulary.words(patch)))
        if method == "tree" and shelf.state.count():
            raise LikecaseError("the library has no vocabulary tree yet: run `likecase train`")
        numbers, scores = Generation(shelf).index("vectors").look_up(ONE_LIST).dot_products(vector)
        if method == "fused" and vocabulary:
            scores += TREE_WEIGHT * (tree_similarities(shelf, vocabulary.words(patch))[numbers] - scores)
        return best_first(shelf, numbers, scores)

    def match(self, neighbour: Neighbour[Region], picture: Any = None) -> Match:
        region = neighbour.record.case
        return Match(
            reference=neighbour.record.reference,
            rank=neighbour.rank,
            score=neighbour.score,
            label=region.label,
            pathology=region.pathology,
            shape=shape_terms(self.reader, region.shape),
            margins=margin_terms(self.reader, region.margins),
            picture=picture,
        )


def tree_scores(shelf: Shelf[Region], words: Postings) -> tuple[Floats, float]:
    """s(q, d) of eq. 1 for every case number d, and s(q, q)."""
    lists = Generation(shelf).index("words").look_up(words.terms)
    weights = idf(shelf.state.count(), lists.lengths()) * words.values
    return lists.scores(weights, shelf.state.next_number), float(weights @ words.values)


def tree_similarities(shelf: Shelf[Region], words: Postings) -> Floats:
    """Eq. 1 has no upper bound, so scores are given as shares of the query's own, or of the best if that is higher."""
    scores, own = tree_scores(shelf, words)
    return scores / (max(own, scores.max()) or 1)
