"""Pairs the two views of one lesion, where side, distance from the nipple, size and look agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from likecase.cases import Box
from likecase.kinds.mammography.features import Query
from likecase.mammo.patches import Mammogram

CRANIOCAUDAL, OBLIQUE, LATERAL = {"CC", "XCC", "XCCL", "XCCM", "FB"}, {"MLO", "LMO"}, {"ML", "LM"}
DISTANCE_MM, SIZE_RATIO, LOOK = 13.0, 0.25, 0.5
"""How much two views of one lesion usually differ: in distance from the nipple, log size and cosine distance."""
MOST_MISMATCH = 9.0
AMBIGUOUS = 1.0
"""A pair is in doubt if one of its regions has another partner whose mismatch is less than this much greater."""


@dataclass(frozen=True, eq=False)
class View:
    """A region of one mammogram, with what pairing needs to know of it."""

    query: Query
    side: str
    projection: str
    nipple_mm: float | None

    @classmethod
    def of(cls, mammogram: Mammogram, box: Box, side: str, projection: str) -> Self:
        distance = mammogram.distance_from_nipple(box, oblique=projection in OBLIQUE)
        return cls(Query.on(mammogram, box), side, projection, distance)


def mismatch(one: View, other: View) -> float:
    """How unlike two views of one lesion these are, as a sum of squared deviations. Infinite if they cannot be."""
    across = [view.projection in CRANIOCAUDAL for view in (one, other)]
    sideways = [view.projection in OBLIQUE | LATERAL for view in (one, other)]
    if not (one.side and one.side == other.side and any(across) and any(sideways)):
        return math.inf
    if one.nipple_mm is None or other.nipple_mm is None or one.query.doubt or other.query.doubt:
        return math.inf
    first, second = (view.query.encoding.lesion_vector[2:] for view in (one, other))
    look = 1 - float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))
    size = math.log(one.query.patch.extent_mm / other.query.patch.extent_mm)
    return ((one.nipple_mm - other.nipple_mm) / DISTANCE_MM) ** 2 + (size / SIZE_RATIO) ** 2 + (look / LOOK) ** 2


def pair_views(views: Sequence[View]) -> list[tuple[int, ...]]:
    """The places of each lesion's views, in the order of its first one. A region in doubt stays alone."""
    costs = {pair: mismatch(views[pair[0]], views[pair[1]]) for pair in combinations(range(len(views)), 2)}
    lesions: list[tuple[int, ...]] = []
    free = set(range(len(views)))
    for pair, cost in sorted(costs.items(), key=lambda item: item[1]):
        rivals = (costs[other] for other in costs if len({*other} & {*pair}) == 1 and free.issuperset(other))
        if cost <= MOST_MISMATCH and free.issuperset(pair) and min(rivals, default=math.inf) >= cost + AMBIGUOUS:
            lesions.append(pair)
            free -= {*pair}
    return sorted([*lesions, *((place,) for place in free)])
