"""The space in which exams are ranked. A query is placed by its images alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from likecase.chest.description import Description
from likecase.chest.findings import FindingsModel, Ranking
from likecase.chest.paper import PaperModel
from likecase.chest.supervision import Supervision

__all__ = ["SHORTLIST", "Space", "Supervision"]

SHORTLIST = 100
"""How many patients' best exams `Space.diversified` should be given."""


@dataclass(frozen=True, eq=False)
class Space:
    """Rank library exams by the dot product of their case vectors with the query vector, highest first."""

    model: FindingsModel | PaperModel

    @classmethod
    def fit(cls, descriptions: Iterable[Description], supervision: Supervision, method: str, summary: str) -> Self:
        """Fits the space on a bounded sample of the descriptions. With too few reports it is unsupervised."""
        if method == "findings" or len(supervision.findings) < 2:
            return cls(FindingsModel.fit(descriptions, supervision))
        return cls(PaperModel.fit(descriptions, supervision, method, summary))

    @property
    def supervised(self) -> bool:
        return self.model.supervised

    @property
    def uses_vois(self) -> bool:
        return isinstance(self.model, PaperModel)

    @property
    def bounded(self) -> bool:
        """Whether every number of every vector lies between -1 and 1."""
        return isinstance(self.model, FindingsModel)

    def case_vector(self, description: Description, findings: tuple[str, ...] | None) -> NDArray[np.float32]:
        return self.model.case_vector(description, findings).astype(np.float32)

    def query_vector(self, description: Description) -> NDArray[np.float32]:
        return self.model.query_vector(description).astype(np.float32)

    def diversified(
        self, query: NDArray, scores: NDArray, findings: Sequence[tuple[str, ...] | None]
    ) -> tuple[list[int], NDArray]:
        """Orders a shortlist so that its first ten spread over the query's likely findings, not just the likeliest.

        `query` is the query vector. `scores`, from the highest, and `findings` have an entry for each exam listed.
        Returns their positions in the new order, and their discounted scores, which fall along it.
        """
        if isinstance(self.model, FindingsModel) and self.supervised and len(scores):
            return self.model.diversified(query, scores, findings)
        return list(range(len(scores))), scores

    def similarity(self, dots: NDArray) -> NDArray:
        """Dot products as scores from 0 to 1, in the same order."""
        return np.clip(self.model.similarity(np.asarray(dots)), 0, 1)

    def arrays(self) -> dict[str, NDArray]:
        return {name: value for name, value in vars(self.model).items() if isinstance(value, np.ndarray)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> Self:
        return cls(PaperModel(**arrays) if "codebook" in arrays else FindingsModel(**arrays, ranking=Ranking()))
