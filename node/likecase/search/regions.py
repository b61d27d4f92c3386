"""Searching regions of mammograms by the vocabulary tree, by the encoder, or by both."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Match, Patient, Region, Result
from likecase.errors import LikecaseError
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.segments import Floats, Numbers, Postings
from likecase.library.shelf import Neighbour, Record, Shelf
from likecase.mammo import encoder
from likecase.mammo.kmeans import Descriptors
from likecase.mammo.patches import Patch
from likecase.mammo.tree import VocabularyTree, Words, idf
from likecase.search import voting
from likecase.search.catalogue import BATCH, Catalogue, Draft, Progress, Spread, sample
from likecase.search.cells import FITTED_A_CELL, PROBES, Cells
from likecase.search.ranking import Found, best_first, matching, one_for_each_patient, own_cases
from likecase.search.region_drafts import Query, feature, picture, unpack_patch, with_features
from likecase.settings import RegionMethod
from likecase.text.weighting import TextModel

MAX_REGIONS_FITTED = 10_000
TREE_WEIGHT = 0.3
"""The tree's part in the fused similarity."""
SHORTLIST = 5
"""How many of the encoder's best cases the tree ranks again, for each voter."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A tree, and how it was told to see a region."""

    tree: VocabularyTree
    keypoints: str
    adaptive: bool

    def words(self, descriptors: Descriptors) -> Words:
        return self.tree.words(descriptors, adaptive=self.adaptive)


@dataclass(frozen=True, eq=False)
class RegionModels:
    vocabulary: Vocabulary | None
    """Until the first training there is no tree, and the encoder searches alone."""
    cells: Cells


class Regions(Catalogue[Region, RegionModels]):
    kind = "regions"

    def image_recipe(self) -> dict[str, str]:
        chosen = self.settings.mammography
        return {
            "features": encoder.NAME,
            "keypoints": chosen.keypoints,
            "weights": "adaptive" if chosen.adaptive_weights else "idf",
            "tree": f"{chosen.branching}^{chosen.depth}",
        }

    def fit_image_models(
        self, shelf: Shelf[Region], text: TextModel, progress: Progress, spread: Spread
    ) -> dict[str, Arrays]:
        def features(name: str, count: int) -> Iterator[NDArray[Any]]:
            records = iter(sample(shelf, count))
            while batch := list(islice(records, BATCH)):
                for draft in with_features(self.drafts(shelf, batch), [name], spread):
                    progress(0)
                    yield draft.features[name]

        chosen, models = self.settings.mammography, dict[str, Arrays]()
        if regions := list(features(chosen.keypoints, MAX_REGIONS_FITTED)):
            models["tree"] = VocabularyTree.fit(regions, chosen.branching, chosen.depth).arrays()
        if (count := Cells.count_for(shelf.state.count())) > 1:
            models["cells"] = vars(Cells.fit(np.array(list(features("vector", count * FITTED_A_CELL))), count))
        return models

    def load_image_models(self, arrays: Mapping[str, Arrays], recipe: Mapping[str, str]) -> RegionModels:
        vocabulary = None
        if "tree" in arrays:
            tree = VocabularyTree.from_arrays(arrays["tree"])
            vocabulary = Vocabulary(tree, recipe["keypoints"], recipe["weights"] == "adaptive")
        return RegionModels(vocabulary, Cells(**arrays["cells"]) if "cells" in arrays else Cells.single())

    def described(self, drafts: Sequence[Draft[Region]], spread: Spread) -> Iterable[Draft[Region]]:
        return with_features(drafts, ["vector", self.settings.mammography.keypoints], spread)

    def image_entries(self, models: RegionModels, draft: Draft[Region]) -> Entries:
        vector = feature(draft, "vector")
        entries = {"vectors": Postings(models.cells.nearest(vector, 1), vector)}
        if vocabulary := models.vocabulary:
            words = vocabulary.words(feature(draft, vocabulary.keypoints))
            entries |= {"words": Postings(words.nodes, words.a), "paths": Postings(words.leaves, words.weights)}
        return entries

    def stored_features(self, shelf: Shelf[Region], numbers: Sequence[int]) -> Mapping[int, Arrays]:
        if not self.has_current_features(shelf.state):
            return {}
        return {number: {"vector": row} for number, row in Generation(shelf).index("vectors").rows(numbers).items()}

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
        with self.shelf() as shelf:
            mix = voting.Mix.of(shelf.state, [record.case for record in own_cases(shelf, asker)])
            ranked = self._rank(shelf, query, method or self.settings.mammography.method, mix.voters, exhaustive)
            neighbours = list(islice(one_for_each_patient(ranked, asker), max(k, mix.voters + voting.ONLOOKERS)))
            vote = voting.vote_on_region(neighbours, mix, query.encoding.doubt)
            listed = voting.listed(neighbours, vote, k)
            matches = [
                self.match(n, picture(unpack_patch(shelf.material(n.record.number))) if pictures else None)
                for n in listed
            ]
            result = Result(vote=vote, matches=tuple(matches), picture=picture(query.patch) if pictures else None)
            return Found(result, tuple(n.record.case.id for n in listed), shelf.state.generation)

    def _rank(
        self, shelf: Shelf[Region], query: Query, method: RegionMethod, voters: int, exhaustive: bool
    ) -> Iterator[tuple[Record[Region], float]]:
        models, vector = self.models(shelf).image, query.encoding.vector
        vocabulary = models.vocabulary if method != "encoder" else None
        words = vocabulary.words(query.descriptors(vocabulary.keypoints)) if vocabulary else None
        if method == "tree" and words:
            scores, own = tree_scores(shelf, words)
            # Eq. 1 has no upper bound, so a score is a share of the query's own, or of the best if that is higher.
            scale = max(own, float(scores.max()))
            return ((record, score / scale) for record, score in matching(shelf, scores))
        if method == "tree" and shelf.state.count():
            raise LikecaseError("the library has no vocabulary tree yet: run `likecase train`")
        probes = len(models.cells.centres) if exhaustive else PROBES * math.isqrt(max(voters // voting.USUAL_VOTERS, 1))
        numbers, scores = (
            Generation(shelf).index("vectors").look_up(models.cells.nearest(vector, probes)).dot_products(vector)
        )
        if vocabulary and words and len(scores):
            _fuse(Generation(shelf), vocabulary.tree, words, numbers, scores, SHORTLIST * voters)
        return best_first(shelf, numbers, scores)

    def match(self, neighbour: Neighbour[Region], picture: Any = None) -> Match:
        region, known = neighbour.record.case, self.terms(neighbour.record)
        return Match(
            reference=neighbour.record.reference,
            rank=neighbour.rank,
            score=neighbour.score,
            label=region.label,
            pathology=region.as_shown.pathology,
            shape=known.shape,
            margins=known.margins,
            picture=None if region.burned_in_text else picture,
        )


def tree_scores(shelf: Shelf[Region], words: Words) -> tuple[Floats, float]:
    """s(q, d) of eq. 1 for every case number d, and s(q, q)."""
    lists = Generation(shelf).index("words").look_up(words.nodes)
    weights = idf(shelf.state.count(), lists.lengths()) * words.a
    return lists.scores(weights, shelf.state.next_number), float(weights @ words.a)


def _fuse(live: Generation, tree: VocabularyTree, words: Words, numbers: Numbers, scores: Floats, most: int) -> None:
    """Mix the tree's similarity into the best of the encoder's scores.

    The top of the tree holds nearly every case, so its lists are left alone and the few cases' own paths are read.
    """
    best = np.argpartition(scores, -min(most, len(scores)))[-most:]
    scores *= 1 - TREE_WEIGHT
    scores[best] += TREE_WEIGHT * np.minimum(tree.similarities(words, *live.paths.read(numbers[best].tolist())), 1)
