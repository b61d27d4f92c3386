"""How well the exams retrieved share a query's findings, and what a trivial answer would score."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DEPTH = 10
_DISCOUNTS = 1 / np.log2(np.arange(DEPTH) + 2)

Matches = Mapping[int, Sequence[int]]
"""For each query's row, the rows that it retrieved, best first."""


@dataclass(frozen=True)
class FindingScores:
    """Retrieval scores, averaged over findings so that a common one counts no more. NaN if undefined."""

    ndcg: float
    vote_auc: float


class Truth:
    """The true findings of each row, and its group: a patient, or a fold. A query matches other groups only."""

    def __init__(self, findings: Sequence[Collection[str]], groups: Sequence[str] | Sequence[int]) -> None:
        names = sorted({name for row in findings for name in row})
        self._has = np.array([[name in row for name in names] for row in findings], dtype=np.float64)
        self._groups = np.unique(groups, return_inverse=True)[1]
        self._counts = self._has.sum(axis=1)

    def score(self, matches: Matches) -> FindingScores:
        """Finding nDCG@10 and vote AUC over the queries given."""
        ndcg, votes = np.zeros(len(matches)), np.zeros((len(matches), self._has.shape[1]))
        for place, (query, found) in enumerate(matches.items()):
            rows = np.asarray(found[:DEPTH], dtype=np.intp)
            if (self._groups[rows] == self._groups[query]).any():
                raise ValueError("a query matched a row of its own group")
            ndcg[place] = self._gains(query)[rows] @ _DISCOUNTS[: len(rows)]
            votes[place] = self._has[rows].sum(axis=0) / max(len(rows), 1)
        has = self._has[list(matches)].T > 0
        return FindingScores(
            _mean([ndcg[column].mean() for column in has if column.any()]),
            _mean([_auc(v[h], v[~h]) for v, h in zip(votes.T, has, strict=True) if h.any() and not h.all()]),
        )

    def random(self, queries: Sequence[int], seed: int = 0) -> Matches:
        rng = np.random.default_rng(seed)
        return {query: self.best(query, rng.random(len(self._groups))) for query in queries}

    def best_constant(self, queries: Sequence[int]) -> Matches:
        """The one ranking that scores best for these queries, chosen with the truth in hand."""
        has = self._has[list(queries)]
        shares = has @ (1 / np.maximum(has.sum(axis=0), 1))
        worth = np.zeros(len(self._groups))
        for query, share in zip(queries, shares, strict=True):
            worth += share * self._gains(query)
        return {query: self.best(query, worth) for query in queries}

    def best(self, query: int, similarities: NDArray[np.floating]) -> list[int]:
        """The ten rows of other groups that are most similar to the query."""
        others = np.flatnonzero(self._groups != self._groups[query])
        return others[np.argsort(-similarities[others], kind="stable")[:DEPTH]].tolist()

    def _gains(self, query: int) -> NDArray[np.float64]:
        """Every row's Jaccard overlap with the query, over the DCG of the best answer that the query could get."""
        shared = self._has @ self._has[query]
        overlap = shared / np.maximum(self._counts + self._counts[query] - shared, 1)
        ideal = overlap[self.best(query, overlap)]
        return overlap / (ideal @ _DISCOUNTS[: len(ideal)] or 1)


def _auc(positives: NDArray[np.float64], negatives: NDArray[np.float64]) -> float:
    """The chance that a positive outvotes a negative, a tie counting half."""
    negatives = np.sort(negatives)
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if values else float("nan")
