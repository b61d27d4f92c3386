"""Cuts the space of unit vectors into cells, so that a search of a large library reads only those near the query."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from likecase.library.segments import Floats, Numbers

FROM_CASES = 20_000
"""A smaller library is one cell, and its search is exact."""
VECTORS_FITTED_A_CELL = 40
PROBES = 14
"""How many cells a search reads."""


@dataclass(frozen=True, eq=False)
class CoarseQuantizer:
    """The centres of the cells. A vector lies in the cell whose centre is nearest."""

    centres: Floats

    @staticmethod
    def cells_for(cases: int) -> int:
        """How many cells a library of this size should have."""
        return 1 if cases < FROM_CASES else round(2 * math.sqrt(cases))

    @classmethod
    def single(cls) -> Self:
        return cls(np.zeros((1, 0), np.float32))

    @classmethod
    def fit(cls, vectors: Floats, count: int) -> Self:
        from sklearn.cluster import KMeans

        centres = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0).fit(vectors).cluster_centers_
        return cls((centres / np.linalg.norm(centres, axis=1, keepdims=True)).astype(np.float32))

    def nearest(self, vector: Floats, count: int) -> Numbers:
        """The numbers of the `count` cells nearest to a vector, rising."""
        if count >= len(self.centres):
            return np.arange(len(self.centres), dtype=np.uint32)
        closeness = self.centres @ vector
        return np.sort(np.argpartition(closeness, -count)[-count:]).astype(np.uint32)
