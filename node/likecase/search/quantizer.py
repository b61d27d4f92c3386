"""Makes the search of a large library quick: it reads only the cells near the query, and a byte for each number.

This is an inverted file of scalar-quantised residuals (Jégou, Douze and Schmid, IEEE Trans. PAMI 33(1), 2011).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from likecase.library import codes, kernels, selection
from likecase.library.inverted import InvertedFile
from likecase.library.segments import Floats, Numbers, Postings

FROM_CASES = 20_000
"""A smaller library has no cells, and its search is exact."""
VECTORS_FITTED_A_CELL = 40
PROBES = 22
"""How many cells a search reads."""


@dataclass(frozen=True, eq=False)
class CoarseQuantizer:
    """The centres of the cells. A unit vector is posted in the nearest, as its code about that centre."""

    centres: Floats

    @staticmethod
    def cells_for(cases: int) -> int:
        """How many cells a library of this size should have."""
        return 1 if cases < FROM_CASES else round(4 * math.sqrt(cases))

    @classmethod
    def fit(cls, vectors: Floats, count: int) -> Self:
        from sklearn.cluster import KMeans

        centres = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0).fit(vectors).cluster_centers_
        return cls((centres / np.linalg.norm(centres, axis=1, keepdims=True)).astype(np.float32))

    @cached_property
    def _coded_centres(self) -> codes.Codes:
        """Differences are taken from these, so their rounding costs nothing."""
        return np.array([codes.encoded(centre, np.zeros_like(centre)) for centre in self.centres])

    def postings(self, vector: Floats) -> Postings:
        """A vector's posting. A segment holds 32-bit words, so each four bytes of the code pass for one."""
        cell, _ = self._nearest(codes.as_query(vector), 1)
        centre = codes.decoded(self._coded_centres[cell[0]], len(vector))
        return Postings(cell, codes.encoded(vector, centre).view(np.float32))

    def dot_products(self, file: InvertedFile, vector: Floats, probes: int) -> tuple[Numbers, Floats]:
        """The cases in the `probes` cells nearest to a unit vector, and its products with them, to about 0.0001."""
        query = codes.as_query(vector)
        cells, to_centres = self._nearest(query, probes)
        return file.look_up(cells).code_products(query, to_centres)

    def _nearest(self, query: codes.CodedQuery, count: int) -> tuple[Numbers, Floats]:
        return selection.best(selection.BY_PLACE, kernels.row_products(self._coded_centres, query), count)
