"""An index of regions that ranks by a learned vector, by a vocabulary tree of local descriptors, or by both."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.errors import LikecaseError
from likecase.library.generations import Arrays, Entries, Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.records import C, Record
from likecase.library.segments import Floats, Numbers, Postings
from likecase.library.transaction import CaseTransaction
from likecase.mammo.kmeans import Descriptors
from likecase.mammo.tree import VocabularyTree, Words, idf
from likecase.search.fitting import Fitting, next_batch, sample
from likecase.search.index import CaseIndex
from likecase.search.prepared import Mapper, PreparedCase
from likecase.search.quantizer import PROBES, VECTORS_FITTED_A_CELL, CoarseQuantizer
from likecase.search.ranking import best_first, matching
from likecase.search.voting import USUAL_VOTERS
from likecase.settings import RegionMethod

MAX_CASES_FITTED = 10_000
SIFT_LENGTH = 128
CASES_A_TASK = 50
SHORTLIST = 5
"""How many of the best cases by their vectors the tree ranks again, for each voter."""
CANDIDATES_A_RESULT = 4
"""Only the best of so many in the nearest cells is taken. Below them, too many better ones lie in other cells."""

Describe = Callable[[bytes, str], NDArray[Any]]
"""Computes one feature of a case's material: its unit "vector", or its descriptors at the named keypoints."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A tree, with the keypoints and weights that it was fitted for."""

    tree: VocabularyTree
    keypoints: str
    adaptive: bool

    def words(self, descriptors: Descriptors) -> Words:
        return self.tree.words(descriptors, adaptive=self.adaptive)


@dataclass(frozen=True, eq=False)
class FusedModels:
    vocabulary: Vocabulary | None
    """Until the first training there is no tree, and the vectors are searched alone."""
    quantizer: CoarseQuantizer | None
    """A small library has none, nor has one that 0.1.0 trained. Its searches read every vector."""


class FusedIndex(CaseIndex[C, FusedModels]):
    """Keeps the files "vectors", "codes", "words" and "paths".

    Its configuration names the "keypoints", the "weights" ("adaptive" or "idf") and the "tree" ("<branching>^<depth>").
    """

    tree_weight = 0.3
    """The tree's part in the fused similarity."""

    @abstractmethod
    def describer(self) -> Describe:
        """The function that computes features. It is sent to other processes."""

    def feature_names(self, case: C) -> Sequence[str]:
        """The features that indexing a case takes."""
        return "vector", self.config["keypoints"]

    def fit_image_models(self, fitting: Fitting[C]) -> dict[str, Arrays]:
        models = self._fit_tree(fitting)
        if (cells := CoarseQuantizer.cells_for(fitting.cases.state.count())) > 1:
            vectors = []
            for number, vector, is_stored in self._sampled(fitting, "vector", cells * VECTORS_FITTED_A_CELL):
                vectors.append(vector)
                if not is_stored:
                    fitting.features[number] = {**fitting.features.get(number, {}), "vector": vector}
            models["quantizer"] = vars(CoarseQuantizer.fit(np.array(vectors), cells))
        return models

    def _fit_tree(self, fitting: Fitting[C]) -> dict[str, Arrays]:
        """The tree of a sample, if there are cases. Their descriptors wait for indexing in a nameless, mapped file."""
        keypoints, spans, rows = self.config["keypoints"], {}, 0
        with TemporaryFile(dir=self.store.folder) as file:
            for number, descriptors, _ in self._sampled(fitting, keypoints, MAX_CASES_FITTED):
                spans[number] = slice(rows, rows := rows + len(descriptors))
                file.write(descriptors.tobytes())
            if not spans:
                return {}
            file.write(bytes(SIFT_LENGTH))  # An empty file cannot be mapped.
            file.flush()
            every = np.asarray(np.memmap(file, np.uint8, shape=(rows + 1, SIFT_LENGTH)))[:rows]
        fitting.features.update({number: {keypoints: every[span]} for number, span in spans.items()})
        shape = map(int, self.config["tree"].split("^"))
        return {"tree": VocabularyTree.fit_joined(every, [every[span] for span in spans.values()], *shape).arrays()}

    def _sampled(self, fitting: Fitting[C], name: str, count: int) -> Iterator[tuple[int, NDArray[Any], bool]]:
        """A sample of the cases: each one's number, one of its features, and whether the live files held that."""
        records = sample(fitting.cases, count)
        while batch := next_batch(fitting.cases, records):
            stored = self.prepared(fitting.cases, batch)
            described = _with_features(self.describer(), stored, lambda case: [name], fitting.mapper)
            for record, before, one in zip(batch, stored, described, strict=True):
                fitting.progress(0)
                yield record.number, one.features[name], name in before.features

    def load_image_models(self, arrays: Mapping[str, Arrays], config: Mapping[str, str]) -> FusedModels:
        vocabulary = None
        if "tree" in arrays:
            tree = VocabularyTree.from_arrays(arrays["tree"])
            vocabulary = Vocabulary(tree, config["keypoints"], config["weights"] == "adaptive")
        quantizer = CoarseQuantizer(**arrays["quantizer"]) if "quantizer" in arrays else None
        return FusedModels(vocabulary, quantizer)

    def described(self, prepared: Sequence[PreparedCase[C]], mapper: Mapper) -> Iterable[PreparedCase[C]]:
        return _with_features(self.describer(), prepared, self.feature_names, mapper)

    def feature(self, prepared: PreparedCase[C], name: str) -> NDArray[Any]:
        """One feature of a case, which is computed unless the case has it."""
        return prepared.features[name] if name in prepared.features else self.describer()(prepared.material, name)

    def image_entries(self, models: FusedModels, prepared: PreparedCase[C]) -> Entries:
        vector = self.feature(prepared, "vector")
        entries = {"vectors": Postings(ONE_LIST, vector)}
        if models.quantizer:
            entries["codes"] = models.quantizer.postings(vector)
        if vocabulary := models.vocabulary:
            words = vocabulary.words(self.feature(prepared, vocabulary.keypoints))
            entries |= {"words": Postings(words.nodes, words.a), "paths": Postings(words.leaves, words.weights)}
        return entries

    def stored_features(self, cases: CaseTransaction[C], numbers: Sequence[int]) -> Mapping[int, Arrays]:
        if not self.has_current_features(cases.state):
            return {}
        return {number: {"vector": row} for number, row in Generation(cases).inverted("vectors").rows(numbers).items()}

    def rank(
        self,
        cases: CaseTransaction[C],
        vector: Floats,
        descriptors: Callable[[str], Descriptors],
        voters: int,
        method: RegionMethod = "fused",
        *,
        exhaustive: bool = False,
    ) -> Iterator[tuple[Record[C], float]]:
        """The cases by falling similarity to a query, whose `descriptors` are asked for by their keypoints.

        The more `voters` are wanted, the further the search looks. With `exhaustive` it reads every vector.
        """
        models, live = self.image_models(cases), Generation(cases)
        vocabulary = models.vocabulary if method != "encoder" else None
        words = vocabulary.words(descriptors(vocabulary.keypoints)) if vocabulary else None
        if method == "tree" and words:
            scores, own = tree_scores(cases, words)
            # Eq. 1 has no upper bound, so a score is a share of the query's own, or of the best if that is higher.
            scale = max(own, float(scores.max()))
            return ((record, score / scale) for record, score in matching(cases, scores))
        if method == "tree" and cases.state.count():
            raise LikecaseError("the library has no vocabulary tree yet: run `likecase train`")
        quantizer = None if exhaustive else models.quantizer
        numbers, scores = vector_scores(live, quantizer, vector, voters)
        share = 1.0
        if vocabulary and words and len(scores):
            self._fuse(live, vocabulary.tree, words, numbers, scores, SHORTLIST * voters)
            share -= self.tree_weight
        ranked = best_first(cases, numbers, scores)
        if not quantizer:
            return ranked
        return _continued(cases, islice(ranked, len(scores) // CANDIDATES_A_RESULT), np.float32(share) * vector)

    def _fuse(
        self, live: Generation, tree: VocabularyTree, words: Words, numbers: Numbers, scores: Floats, most: int
    ) -> None:
        """Mix the tree's similarity into the `most` best of the vectors' scores.

        The top of the tree holds nearly every case, so its lists are left alone and the few cases' own paths are read.
        """
        best = np.argpartition(scores, -min(most, len(scores)))[-most:]
        similarities = tree.similarities(words, *live.forward("paths").read(numbers[best].tolist()))
        scores *= 1 - self.tree_weight
        scores[best] += self.tree_weight * np.minimum(similarities, 1)


def vector_scores(
    live: Generation, quantizer: CoarseQuantizer | None, vector: Floats, voters: int = USUAL_VOTERS
) -> tuple[Numbers, Floats]:
    """The cases in the cells near a vector, or all without a quantizer, and their dot products with it."""
    if quantizer is None:
        return live.inverted("vectors").whole().dot_products(vector)
    return quantizer.dot_products(live.inverted("codes"), vector, PROBES * math.isqrt(max(voters // USUAL_VOTERS, 1)))


def _continued(
    cases: CaseTransaction[C], first: Iterable[tuple[Record[C], float]], vector: Floats
) -> Iterator[tuple[Record[C], float]]:
    """The best cases of the nearest cells, and for a reader who passes over too many, all others by an exact scan."""
    given, ceiling = set(), math.inf
    for record, ceiling in first:
        given.add(record.number)
        yield record, ceiling
    for record, score in best_first(cases, *vector_scores(Generation(cases), None, vector)):
        if record.number not in given:
            yield record, min(score, ceiling)


def tree_scores(cases: CaseTransaction[Any], words: Words) -> tuple[Floats, float]:
    """s(q, d) of eq. 1 for every case number d, and s(q, q)."""
    lists = Generation(cases).inverted("words").look_up(words.nodes)
    weights = idf(cases.state.count(), lists.lengths()) * words.a
    return lists.scores(weights, cases.state.next_number), float(weights @ words.a)


def _with_features(
    describe: Describe, prepared: Sequence[PreparedCase[C]], names: Callable[[C], Sequence[str]], mapper: Mapper
) -> Iterator[PreparedCase[C]]:
    """The cases, each with all the named features."""
    lacking = [(one.material, [name for name in names(one.case) if name not in one.features]) for one in prepared]
    wanted = [(material, missing) for material, missing in lacking if missing]
    tasks = [wanted[start : start + CASES_A_TASK] for start in range(0, len(wanted), CASES_A_TASK)]
    computed = chain.from_iterable(mapper(partial(_describe_all, describe), tasks))
    for one, (_, missing) in zip(prepared, lacking, strict=True):
        yield replace(one, features={**one.features, **next(computed)}) if missing else one


def _describe_all(describe: Describe, wanted: Sequence[tuple[bytes, Sequence[str]]]) -> list[Arrays]:
    return [{name: describe(material, name) for name in names} for material, names in wanted]
