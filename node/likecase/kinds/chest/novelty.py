"""Tells an exam that is unlike the library, so that the votes' records say nothing of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

MARGIN = 1.25
"""How much further from the library's centre than all but a hundredth of its own exams a query may lie."""
CLIPPED = 6
"""No single feature counts for more standard deviations than this."""


@dataclass(frozen=True, eq=False)
class Novelty:
    """The centre and spread of the library's appearance features, and how far from them its own exams lie."""

    centre: NDArray
    scale: NDArray
    limit: NDArray

    @classmethod
    def fit(cls, features: NDArray) -> Self:
        fitted = cls(features.mean(axis=0), features.std(axis=0) + 1e-3, np.array(np.inf))
        # A new exam lies further out than those that the centre and spread were taken from, most so if they are few.
        allowance = MARGIN * (1 + 10 / len(features))
        return cls(fitted.centre, fitted.scale, np.array(allowance * np.quantile(fitted._distance(features), 0.99)))

    def is_novel(self, features: NDArray) -> bool:
        return bool(self._distance(features) > self.limit)

    def _distance(self, features: NDArray) -> NDArray:
        return np.sqrt((((features - self.centre) / self.scale).clip(-CLIPPED, CLIPPED) ** 2).mean(axis=-1))


def other_form(is_volume: bool, voters_are_volumes: Sequence[bool]) -> str:
    """Why there is no vote if most voters are single slices and the query is a volume, or the other way round."""
    if 2 * sum(one == is_volume for one in voters_are_volumes) >= len(voters_are_volumes):
        return ""
    forms = ("a volume", "single slices") if is_volume else ("a single slice", "volumes")
    return "this exam is {}, and those most like it in the library are {}".format(*forms)
