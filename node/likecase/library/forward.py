"""A forward file: postings by case, for scoring a few chosen cases without going through everybody's lists."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from likecase.library.segments import Floats, Numbers, Postings
from likecase.library.tables import Table, number_key


class ForwardFile:
    """One forward file of one generation. A case's value is pairs of little-endian 32-bit words: term and weight."""

    def __init__(self, table: Table, prefix: bytes) -> None:
        self._table = table
        self._prefix = prefix

    def add(self, cases: Sequence[tuple[int, Postings]]) -> None:
        for number, postings in cases:
            pairs = np.column_stack([postings.terms, postings.values.view(np.uint32)])
            self._table.put(self._prefix + number_key(number), pairs.tobytes())

    def remove(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._table.delete(self._prefix + number_key(number))

    def read(self, numbers: Sequence[int]) -> tuple[Numbers, Floats, NDArray[np.int64]]:
        """These cases' terms and weights, end to end, and how many each case has."""
        stored = [self._table.get(self._prefix + number_key(number)) or b"" for number in numbers]
        words = np.frombuffer(b"".join(stored), "<u4")
        return words[::2], words[1::2].view("<f4"), np.array([len(value) // 8 for value in stored], np.int64)
