"""The space in which exams are ranked. A query is placed by its images alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from likecase.chest.description import Description
from likecase.chest.findings import FindingsModel
from likecase.chest.paper import PaperModel
from likecase.chest.supervision import Supervision

__all__ = ["Space", "Supervision"]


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

    def case_vector(self, description: Description, findings: tuple[str, ...] | None) -> NDArray[np.float32]:
        return self.model.case_vector(description, findings).astype(np.float32)

    def query_vector(self, description: Description) -> NDArray[np.float32]:
        return self.model.query_vector(description).astype(np.float32)

    def similarity(self, dots: NDArray) -> NDArray:
        """Dot products as scores from 0 to 1, in the same order."""
        return np.clip(self.model.similarity(np.asarray(dots)), 0, 1)

    def arrays(self) -> dict[str, NDArray]:
        return {field.name: np.asarray(getattr(self.model, field.name)) for field in fields(self.model)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> Self:
        return cls(PaperModel(**arrays) if "codebook" in arrays else FindingsModel(**arrays))
