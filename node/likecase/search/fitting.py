"""What a kind is given to fit the models of a new generation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from likecase.library.generations import Arrays
from likecase.library.records import C, Record
from likecase.library.transaction import CaseTransaction
from likecase.search.prepared import Mapper, Progress
from likecase.text.weighting import TextModel

BATCH, BATCH_BYTES = 1000, 16 << 20
"""The most cases, and about the most of their material, to have in memory at a time."""


@dataclass(frozen=True, eq=False)
class Fitting(Generic[C]):
    """One training's view of the library, and the means to work on it."""

    cases: CaseTransaction[C]
    text: TextModel
    """The new generation's text model, already fitted."""
    progress: Progress
    mapper: Mapper
    features: dict[int, Arrays] = field(default_factory=dict)
    """What fitting has computed, by case number. Indexing takes it from here, and does not compute it again."""


def next_batch(cases: CaseTransaction[C], records: Iterator[Record[C]]) -> list[Record[C]]:
    """As many of the next records as may have their material in memory together."""
    batch: list[Record[C]] = []
    size = 0
    while len(batch) < BATCH and size < BATCH_BYTES and (record := next(records, None)):
        batch.append(record)
        size += cases.material_size(record.number)
    return batch


def sample(cases: CaseTransaction[C], size: int) -> Iterator[Record[C]]:
    """Every case, or a seeded choice of `size` of them."""
    count = cases.state.count()
    chosen = np.zeros(count, bool)
    chosen[np.random.default_rng(0).choice(count, min(count, size), replace=False)] = True
    return (record for record, taken in zip(cases.records(), chosen, strict=True) if taken)
