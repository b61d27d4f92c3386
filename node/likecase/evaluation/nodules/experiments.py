"""Scores the nodule search on patients that its library does not hold, beside size alone and chance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box
from likecase.errors import UnusableError
from likecase.evaluation.intervals import Interval, Rows, bootstrap
from likecase.kinds.engine import Engine
from likecase.kinds.nodules import voting
from likecase.kinds.nodules.features import prepare_nodule
from likecase.kinds.nodules.rows import NoduleRow
from likecase.kinds.nodules.schema import Nodule
from likecase.kinds.nodules.tables import patch_of, slice_of
from likecase.nodules.descriptor import describe
from likecase.nodules.patches import Patch, longer_side
from likecase.nodules.traits import TRAITS
from likecase.search import calibration
from likecase.search.ranking import Found
from likecase.tables.images import attempt
from likecase.tables.rows import sound

COMPARED = 5
MIDDLE_SIZES_MM = (8, 20)
LOOSE_SCALES, LOOSE_SHIFT = (1.0, 1.8), 0.2


@dataclass(frozen=True)
class Scores:
    auc: Interval
    """Of the vote, suspicious against unsuspicious. A query that gets no vote counts as 0.5."""
    middle_auc: Interval
    """The same for boxes of 8 to 20 mm."""
    trait_agreement: Interval
    """The share of the first five matches with the query's value, averaged over values and then over traits."""
    abstentions: int


@dataclass(frozen=True)
class Evaluation:
    library: int
    queries: int
    methods: dict[str, Scores]


_Outcome = tuple[float | None, list[Nodule]]
"""A query's vote and matches."""


def evaluate(
    cases: Sequence[NoduleRow], asked: Sequence[NoduleRow], scratch: Path, say: Callable[[str], None]
) -> Evaluation:
    """Builds a library of `cases` in `scratch`, and scores each method on the rows `asked`."""
    if not (cases and asked):
        raise UnusableError("the library and the queries each need at least one nodule")
    if shared := {row.patient.id for row in cases} & {row.patient.id for row in asked}:
        raise UnusableError(f"{len(shared)} patients are in both tables: the queries must be other patients")
    say(f"Indexing {len(cases):,} nodules")
    index, known, queries = Engine(scratch / "library").nodules, _patches(cases), _patches(asked)
    index.update(
        [prepare_nodule(row.nodule, row.id, one, describe(one)) for row, one in zip(cases, known, strict=True)]
    )
    index.train()
    by_id, rng = {row.id: row.nodule for row in cases}, np.random.default_rng(0)

    def outcome(found: Found) -> _Outcome:
        tally = found.result.vote.tally("suspicious")
        return tally.vote if tally else None, [by_id[case_id] for case_id in found.case_ids]

    say(f"Searching for {len(asked):,} nodules")
    tight = list(map(describe, queries))
    loose = [describe(patch) for patch in _patches([_loosened(row, rng) for row in asked])]
    outcomes = {
        name: [outcome(index.search(query, k=COMPARED, method=method)) for query in described]
        for name, method, described in (
            ("Likecase", "fused", tight),
            ("Likecase, loose boxes", "fused", loose),
            ("Learned descriptor alone", "encoder", tight),
            ("Vocabulary tree alone", "tree", tight),
        )
    }
    nodules, sizes, asked_sizes = [row.nodule for row in cases], _sizes(known), _sizes(queries)
    outcomes["Size alone"] = [_nearest(nodules, np.abs(np.log(sizes / size))) for size in asked_sizes]
    outcomes["Random"] = [_nearest(nodules, rng.random(len(nodules))) for _ in asked]
    truths = [row.nodule for row in asked]
    return Evaluation(len(cases), len(asked), {name: score(truths, asked_sizes, one) for name, one in outcomes.items()})


def _patches(rows: Sequence[NoduleRow]) -> list[Patch]:
    return sound(attempt(lambda one: patch_of(slice_of(one), one), row) for row in rows)


def _sizes(patches: Sequence[Patch]) -> NDArray[np.float64]:
    return np.array([longer_side(patch.box) for patch in patches])


def _loosened(row: NoduleRow, rng: np.random.Generator) -> NoduleRow:
    box = row.nodule.box
    sides = np.array([box.width, box.height])
    centre, drawn = box.centre + sides * rng.uniform(-LOOSE_SHIFT, LOOSE_SHIFT, 2), sides * rng.uniform(*LOOSE_SCALES)
    return replace(row, nodule=replace(row.nodule, box=Box(*(centre - drawn / 2).tolist(), *drawn.tolist())))


def _nearest(nodules: Sequence[Nodule], distances: NDArray[np.float64]) -> _Outcome:
    nearest = [nodules[place] for place in np.argsort(distances, kind="stable")[: voting.USUAL_VOTERS]]
    ballots = [voting.ballot(rating) for one in nearest if (rating := one.voting_rating)]
    return float(np.mean(ballots)) if ballots else None, nearest[:COMPARED]


def score(truths: Sequence[Nodule], sizes_mm: NDArray[np.float64], outcomes: Sequence[_Outcome]) -> Scores:
    """One method's figures, from each query's true facts, its size, and its vote and matches."""
    votes = np.array([0.5 if vote is None else vote for vote, _ in outcomes])
    positive, negative = (np.array([one.label == name for one in truths]) for name in voting.CLASSES)
    middle = (sizes_mm >= MIDDLE_SIZES_MM[0]) & (sizes_mm <= MIDDLE_SIZES_MM[1])
    # For each trait, every query's value and the share of its matches that have that.
    stated = {trait: np.array([getattr(one, trait) for one in truths]) for trait in TRAITS}
    agreeing = {
        trait: np.array(
            [
                sum(getattr(match, trait) == value for match in matches) / COMPARED
                for value, (_, matches) in zip(values, outcomes, strict=True)
            ]
        )
        for trait, values in stated.items()
    }

    def auc(rows: Rows) -> float:
        rated = rows[(positive | negative)[rows]]
        return calibration.auc(positive[rated], votes[rated])

    def agreement(rows: Rows) -> float:
        means = []
        for trait, values in TRAITS.items():
            shares = [agreeing[trait][rows[stated[trait][rows] == value]] for value in values]
            if present := [one.mean() for one in shares if len(one)]:
                means.append(np.mean(present))
        return float(np.mean(means)) if means else np.nan

    patients = [one.patient.id for one in truths]
    return Scores(
        auc=bootstrap(auc, patients),
        middle_auc=bootstrap(lambda rows: auc(rows[middle[rows]]), patients),
        trait_agreement=bootstrap(agreement, patients),
        abstentions=sum(vote is None for vote, _ in outcomes),
    )
