"""The measures of a search for regions. Each gives masses and normals equal weight, whatever their numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Region, Vote
from likecase.evaluation.intervals import Interval, Rows, bootstrap
from likecase.search import calibration

Values = NDArray[np.float64]
DEPTH = 20
"""How many matches are scored."""
BINS = 10


@dataclass(frozen=True)
class QueryResult:
    """What a method said of one query."""

    query: Region
    matches: Sequence[Region]
    scores: Sequence[float]
    vote: Vote
    seconds: float

    @property
    def mass_vote(self) -> float:
        return mass.vote if (mass := self.vote.tally("mass")) else np.nan


@dataclass(frozen=True)
class ByClass:
    mass: float
    normal: float
    total: Interval


@dataclass(frozen=True)
class RegionScores:
    precision: dict[int, ByClass]
    """Precision by K, as in the paper's Table I."""
    accuracy_at: dict[int, ByClass]
    """Accuracy by K, as in the paper's Table II."""
    accuracy: ByClass
    """Accuracy of the node's own vote. Its figures for mass and normal are sensitivity and specificity."""
    auc: Interval
    calibration_error: Interval
    abstentions: float
    seconds: float


class MethodRun:
    """One method's results to all the queries, from a library of which `mass_share` is masses."""

    def __init__(self, results: Sequence[QueryResult], mass_share: float) -> None:
        self.results, self._mass_share = results, mass_share
        self.is_mass = np.array([outcome.query.label == "mass" for outcome in results])
        self.votes = np.array([outcome.mass_vote for outcome in results])
        self.right = np.where(self.is_mass, self.votes > 0.5, self.votes <= 0.5)  # an abstention is wrong

    @cached_property
    def scores(self) -> RegionScores:
        depths = (1, 5, DEPTH)
        return RegionScores(
            precision={k: self._by_class([_precision(outcome, k) for outcome in self.results]) for k in depths},
            accuracy_at={k: self._by_class([self._right_at(outcome, k) for outcome in self.results]) for k in depths},
            accuracy=self._by_class(self.right.tolist()),
            auc=self._interval(lambda rows: auc(self.is_mass[rows], self.votes[rows])),
            calibration_error=self._interval(lambda rows: calibration_error(self.is_mass[rows], self.votes[rows])),
            abstentions=float(np.isnan(self.votes).mean()),
            seconds=float(np.mean([outcome.seconds for outcome in self.results])),
        )

    def _right_at(self, outcome: QueryResult, k: int) -> bool:
        """Eq. 6 over the first k, with each class's sum divided by its share of the library."""
        lean = sum(
            score / self._mass_share if match.label == "mass" else -score / (1 - self._mass_share)
            for match, score in zip(outcome.matches[:k], outcome.scores, strict=False)
        )
        return lean > 0 if outcome.query.label == "mass" else lean < 0

    def _by_class(self, by_query: Sequence[float]) -> ByClass:
        values, is_mass = np.array(by_query, float), self.is_mass
        total = self._interval(
            lambda rows: (mean(values[rows][is_mass[rows]]) + mean(values[rows][~is_mass[rows]])) / 2
        )
        return ByClass(mean(values[is_mass]), mean(values[~is_mass]), total)

    def _interval(self, measure: Callable[[Rows], float]) -> Interval:
        return bootstrap(measure, [outcome.query.patient.id for outcome in self.results])


def mean(values: Values) -> float:
    return float(values.mean()) if values.size else np.nan


def _precision(outcome: QueryResult, k: int) -> float:
    return sum(match.label == outcome.query.label for match in outcome.matches[:k]) / k


def auc(is_mass: NDArray[np.bool_], votes: Values) -> float:
    """The area under the ROC curve, by the Mann-Whitney statistic. An abstention counts as a vote of 0.5."""
    return calibration.auc(is_mass, np.nan_to_num(votes, nan=0.5))


def reliability(is_mass: NDArray[np.bool_], votes: Values) -> tuple[Values, Values, Values]:
    """For each tenth of the vote's range that is used: its weight, its mean vote, and its share of masses."""
    is_mass, votes = is_mass[~np.isnan(votes)], votes[~np.isnan(votes)]
    weights = 0.5 / np.where(is_mass, is_mass.sum(), (~is_mass).sum())
    bins = np.minimum(votes * BINS, BINS - 1).astype(int)
    weight, vote, masses = (np.bincount(bins, weights * values, BINS).astype(float) for values in (1, votes, is_mass))
    used = weight > 0
    return weight[used], vote[used] / weight[used], masses[used] / weight[used]


def calibration_error(is_mass: NDArray[np.bool_], votes: Values) -> float:
    weight, vote, masses = reliability(is_mass, votes)
    return float(weight @ np.abs(vote - masses)) if weight.size else np.nan


@dataclass(frozen=True)
class TraitAgreement:
    """How often the masses among a mass's first five matches share a trait with it, and how often any mass does."""

    retrieved: Interval
    random: float


def likeness(results: Sequence[QueryResult], library: Sequence[Region], trait: str) -> TraitAgreement:
    """Measures agreement on `trait`, a field of Region. Where several terms are named, one in common is enough."""

    def terms(regions: Sequence[Region]) -> list[set[str]]:
        named = (getattr(region, trait) for region in regions if region.label == "mass")
        return [set(name.split("-")) for name in named if name]

    patients, retrieved, random = [], [], []
    all_masses = terms(library)
    for outcome in results:
        own, matches = terms([outcome.query]), terms(outcome.matches[:5])
        if own and matches:
            patients.append(outcome.query.patient.id)
            retrieved.append(np.mean([bool(own[0] & other) for other in matches]))
            random.append(np.mean([bool(own[0] & other) for other in all_masses]))
    shares = np.array(retrieved)
    return TraitAgreement(bootstrap(lambda rows: mean(shares[rows]), patients), mean(np.array(random)))
