"""Turns readings into sparse unit vectors, whose dot product is the similarity of two reports.

text1 to text7 are the variants of Ramos et al. The default, "findings", weighs what a report affirms.
"""

import random
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from likecase.text.reading import Reading, Role

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Vector = tuple[NDArray[np.uint32], NDArray[np.float32]]

_BUCKETS = 1 << 20
"""Reports are counted in this many buckets of terms, so that memory does not grow with the vocabulary."""
_SAMPLE = 2000
_SAMPLE_TERMS = 2000
_RELATED_TERMS = 1024
_WINDOW = 10
_EXPANSION = 0.5

_CLASS_WEIGHTS = {"diagnosis": 2, "finding": 1.5, "anatomy": 1, "intensifier": 0.5, "other": 0.5, "word": 0.5}
_ROLE_WEIGHTS: dict[Role, float] = {
    "finding": 1,
    "diagnosis": 0.5,
    "detail": 0.4,
    "incidental": 0.2,
    "doubted": 0.2,
    "word": 0.4,  # all of a report's together
}
_MOST_WORDS = 20
"""Beside its findings a report keeps only its strongest words: each costs a posting."""


@dataclass(frozen=True)
class _Variant:
    drops_irrelevant: bool = False
    by_class: bool = False
    expands: bool = False
    by_distance: bool = False
    most_terms: int = 512


_VARIANTS = {
    "findings": _Variant(most_terms=256),
    "text1": _Variant(),
    "text2": _Variant(drops_irrelevant=True),
    "text3": _Variant(drops_irrelevant=True, by_class=True),
    "text4": _Variant(expands=True),
    "text5": _Variant(expands=True, by_distance=True),
    "text6": _Variant(drops_irrelevant=True, by_class=True, expands=True),
    # The paper prints "4 combined with 5", but 5 already holds 4, and its scores are those of 3 with 5.
    "text7": _Variant(drops_irrelevant=True, by_class=True, expands=True, by_distance=True),
}


@dataclass(frozen=True, eq=False)
class TextModel:
    """The term statistics of a library's reports, by which a reading becomes a vector."""

    variant: str
    reports: int
    frequencies: NDArray[np.uint32]
    """How many reports held a term of each bucket."""
    related_terms: NDArray[np.uint32]
    relatedness: NDArray[np.float32]
    """Row i: the shares in which related_terms[i] passes weight to the others."""

    @classmethod
    def fit(cls, readings: Iterable[Reading], variant: str) -> Self:
        """Counts the terms of the readings in one pass, in bounded memory."""
        frequencies = np.zeros(_BUCKETS, np.uint32)
        sample: list[NDArray[np.uint32]] = []
        rng, reports = random.Random(0), 0
        for reports, reading in enumerate(readings, 1):
            numbers = term_numbers(name for name, _ in _occurrences(reading, variant))
            frequencies[np.unique(numbers % _BUCKETS)] += 1
            if _VARIANTS[variant].expands:  # reservoir sampling
                if len(sample) < _SAMPLE:
                    sample.append(numbers[:_SAMPLE_TERMS].copy())
                elif (place := rng.randrange(reports)) < _SAMPLE:
                    sample[place] = numbers[:_SAMPLE_TERMS].copy()
        return cls(variant, reports, frequencies, *_co_occurrence(sample, _VARIANTS[variant].by_distance))

    def vector(self, reading: Reading) -> Vector:
        """Returns a reading's sorted term numbers and their weights. Both are empty for a text with no words."""
        terms, weights = self._weigh_findings(reading) if self.variant == "findings" else self._weigh_terms(reading)
        kept = np.sort(np.argsort(-weights, kind="stable")[: _VARIANTS[self.variant].most_terms])
        return terms[kept], (weights[kept] / np.linalg.norm(weights[kept])).astype(np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the model as arrays that can be stored without pickle."""
        buckets = np.flatnonzero(self.frequencies).astype(np.uint32)
        return {
            "variant": np.array(self.variant),
            "reports": np.array(self.reports),
            "buckets": buckets,
            "frequencies": self.frequencies[buckets],
            "related_terms": self.related_terms,
            "relatedness": self.relatedness,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuilds a model from what `arrays` returned."""
        frequencies = np.zeros(_BUCKETS, np.uint32)
        frequencies[arrays["buckets"]] = arrays["frequencies"]
        variant, reports = str(arrays["variant"]), int(arrays["reports"])
        return cls(variant, reports, frequencies, arrays["related_terms"], arrays["relatedness"])

    def _idf(self, terms: NDArray[np.uint32]) -> NDArray[np.float64]:
        """Returns inverse document frequencies, smoothed to stay above 0 so that a small library can search."""
        return np.log((self.reports + 2) / (self.frequencies[terms % _BUCKETS] + 1.0))

    def _weigh_terms(self, reading: Reading) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        occurrences = _occurrences(reading, self.variant)
        terms, counts = _summed(term_numbers(name for name, _ in occurrences), [weight for _, weight in occurrences])
        weights = counts * self._idf(terms)
        if not len(self.related_terms):
            return terms, weights
        _, ours, rows = np.intersect1d(terms, self.related_terms, assume_unique=True, return_indices=True)
        passed = _EXPANSION * weights[ours] @ self.relatedness[rows]
        gained = passed > 0
        return _summed(np.concatenate([terms, self.related_terms[gained]]), np.concatenate([weights, passed[gained]]))

    def _weigh_findings(self, reading: Reading) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        """Weighs each finding by its role, without idf, which made searches worse. Other words break ties."""
        concepts: dict[str, float] = {}
        for name, role in reading.stated:
            if role != "word":  # Joined reports may both doubt and affirm a finding.
                concepts[name] = max(concepts.get(name, 0), _ROLE_WEIGHTS[role])
        words, counts = np.unique(term_numbers(n for n, role in reading.stated if role == "word"), return_counts=True)
        weights = (1 + np.log(counts)) * self._idf(words)
        kept = np.argsort(-weights, kind="stable")[: _MOST_WORDS if concepts else None]
        of_words = _ROLE_WEIGHTS["word"] * weights[kept] / np.linalg.norm(weights[kept])
        return _summed(np.concatenate([term_numbers(concepts), words[kept]]), np.r_[list(concepts.values()), of_words])


def matrix(vectors: Iterable[Vector]) -> "csr_array":
    """Builds a sparse matrix with a row for each vector, and a column for each term that any of them holds."""
    from scipy.sparse import csr_array

    rows = list(vectors)
    terms, columns = np.unique(np.concatenate([np.empty(0, np.uint32), *(t for t, _ in rows)]), return_inverse=True)
    weights = np.concatenate([np.empty(0, np.float32), *(w for _, w in rows)])
    return csr_array((weights, columns, np.cumsum([0, *(len(t) for t, _ in rows)])), shape=(len(rows), len(terms)))


def _occurrences(reading: Reading, variant: str) -> list[tuple[str, float]]:
    """Lists the variant's terms in the order of the text, each with the weight of its class."""
    rules = _VARIANTS[variant]
    if variant == "findings":
        return [(name, 1) for name, role in reading.stated if role == "word"]
    if not rules.drops_irrelevant:
        return [(stem, 1) for stem in reading.stems]
    return [(t.name, _CLASS_WEIGHTS[t.kind] if rules.by_class else 1) for t in reading.terms if t.kind != "irrelevant"]


def term_numbers(names: Iterable[str]) -> NDArray[np.uint32]:
    """Hashes terms to the numbers under which they are indexed."""
    return np.array([zlib.crc32(name.encode()) for name in names], np.uint32)


def _summed(
    terms: NDArray[np.uint32], weights: Sequence[float] | NDArray[np.float64]
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    unique, places = np.unique(terms, return_inverse=True)
    return unique, np.bincount(places, weights, len(unique)).astype(np.float64)


def _co_occurrence(
    texts: Sequence[NDArray[np.uint32]], by_distance: bool
) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """Finds the commonest terms, and how often each pair occurs together: in one text, or by 1 / distance."""
    terms, counts = np.unique(np.concatenate([np.empty(0, np.uint32), *map(np.unique, texts)]), return_counts=True)
    terms = np.sort(terms[np.argsort(-counts, kind="stable")[:_RELATED_TERMS]])
    together = np.zeros((len(terms), len(terms)), np.float32)
    for text in texts:
        places = np.flatnonzero(np.isin(text, terms))
        rows = np.searchsorted(terms, text[places])
        if by_distance:
            for step in range(1, _WINDOW + 1):
                np.add.at(together, (rows[:-step], rows[step:]), 1 / (places[step:] - places[:-step]))
        else:
            together[np.ix_(np.unique(rows), np.unique(rows))] += 1
    together = together + together.T
    np.fill_diagonal(together, 0)
    return terms, together / np.maximum(together.sum(axis=1, keepdims=True), np.float32(1e-9))
