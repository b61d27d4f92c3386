"""What the reports say of a library's exams."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MIN_REPORTS = 20
"""With fewer, a space is unsupervised."""
MAX_EXAMS = 20_000
"""The most that a space is fitted on."""


@dataclass(frozen=True, eq=False)
class Supervision:
    """A library's labels. Each field has one entry for each exam, in the order of the descriptions."""

    findings: Sequence[tuple[str, ...] | None]
    """Affirmed findings and diagnoses, or None for an exam with no report."""
    reports: csr_array | None
    """Unit report vectors, with an empty row where there is no report. Only Sammon mapping needs them."""
    classes: Sequence[str]
    """The diagnosis, or "" where it is unknown."""
    groups: Sequence[Hashable]
    """The patient."""


def training_rows(reported: Iterable[bool]) -> list[int]:
    """The exams to fit on, in order. Reported ones are preferred if the library is too large to take whole."""
    flags = np.fromiter(reported, bool)
    rows = sample(np.flatnonzero(flags), MAX_EXAMS)
    return sorted(rows + sample(np.flatnonzero(~flags), MAX_EXAMS - len(rows)))


def sample(rows: ArrayLike, most: int) -> list[int]:
    """At most `most` of the rows, in order, and the same ones each time."""
    return np.sort(np.random.default_rng(0).permutation(np.array(rows, int))[:most]).tolist()
