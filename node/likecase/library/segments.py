"""A segment: the postings of a run of cases, sorted by term, in one value that is searched where it lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.uint32]
Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Postings:
    """One case's entries in one inverted file: distinct terms, each with a weight or with a vector."""

    terms: Numbers
    values: Floats


@dataclass(frozen=True, eq=False)
class Segment:
    """Postings `starts[i]` to `starts[i + 1]` belong to `terms[i]`, in the order of their case numbers."""

    terms: Numbers
    starts: Numbers
    numbers: Numbers
    values: Floats
    """One row a posting."""

    @classmethod
    def of_cases(cls, cases: Sequence[tuple[int, Postings]]) -> Self:
        sizes = [len(postings.terms) for _, postings in cases]
        return cls._sort(
            np.concatenate([postings.terms for _, postings in cases]),
            np.repeat([number for number, _ in cases], sizes),
            np.concatenate([postings.values.reshape(len(postings.terms), -1) for _, postings in cases]),
        )

    @classmethod
    def merge(cls, segments: Sequence[Self]) -> Self:
        return cls._sort(
            np.concatenate([segment.term_of_each_posting() for segment in segments]),
            np.concatenate([segment.numbers for segment in segments]),
            np.concatenate([segment.values for segment in segments]),
        )

    def without(self, numbers: Sequence[int]) -> Self:
        gone = np.isin(self.numbers, np.array(numbers, np.uint32), kind="sort" if len(numbers) < 10 else "table")
        if not gone.any():
            return self
        starts = (self.starts - np.searchsorted(np.flatnonzero(gone), self.starts)).astype(np.uint32)
        filled = np.diff(starts) > 0
        values = np.compress(~gone, self.values, axis=0)
        return type(self)(self.terms[filled], starts[np.append(filled, True)], self.numbers[~gone], values)

    def term_of_each_posting(self) -> Numbers:
        return np.repeat(self.terms, np.diff(self.starts))

    @classmethod
    def _sort(cls, terms: NDArray[np.integer], numbers: NDArray[np.integer], values: Floats) -> Self:
        order = np.argsort(terms, kind="stable")
        terms = terms[order]
        starts = np.flatnonzero(np.diff(terms, prepend=np.int64(-1)))
        return cls(
            terms[starts].astype(np.uint32),
            np.append(starts, len(terms)).astype(np.uint32),
            numbers[order].astype(np.uint32),
            values[order].astype(np.float32),
        )

    def to_bytes(self) -> bytes:
        """Little-endian 32-bit words: the three sizes, then the four arrays."""
        sizes = np.array([len(self.terms), *self.values.shape], "<u4")
        return b"".join(part.tobytes() for part in (sizes, self.terms, self.starts, self.numbers, self.values))

    @classmethod
    def from_buffer(cls, buffer: memoryview) -> Self:
        words = np.frombuffer(buffer, "<u4")
        if not words.flags.aligned:  # LMDB aligns only large values, so this copies little.
            words = np.frombuffer(bytes(buffer), "<u4")
        terms, postings, width = words[:3].tolist()
        starts, numbers, values = 3 + terms, 4 + 2 * terms, 4 + 2 * terms + postings
        return cls(
            words[3:starts],
            words[starts:numbers],
            words[numbers:values],
            words[values:].view("<f4").reshape(postings, width),
        )
