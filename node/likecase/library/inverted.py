"""Inverted files, for visual words, report terms and vectors alike.

New cases go into a new segment, and small segments merge into larger ones up to a fixed size. So adding or removing a
case takes a bounded time however large the library is, and a removed case leaves nothing behind.
"""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from likecase.library import kernels, pruning
from likecase.library.codes import CodedQuery
from likecase.library.segments import Floats, Numbers, Postings, Segment
from likecase.library.tables import Table, number_key

SEGMENT_BYTES = 16 << 20
ONE_LIST = np.zeros(1, np.uint32)
"""The terms of a vector that is posted, or sought, in the single list that holds them all."""


class InvertedFile:
    """One index of one generation, within one transaction. A segment's key ends in its first case's number."""

    def __init__(self, table: Table, prefix: bytes) -> None:
        self._table = table
        self._prefix = prefix

    def add(self, cases: Sequence[tuple[int, Postings]]) -> None:
        """Post cases whose numbers rise, and lie above all those already posted."""
        cases = [(number, postings) for number, postings in cases if len(postings.terms)]
        if not cases:
            return
        key, run = self._prefix + number_key(cases[0][0]), [Segment.of_cases(cases)]
        size = run[0].numbers.nbytes + run[0].values.nbytes
        merged_keys = []
        for older_key in reversed(self._table.keys_under(self._prefix)):
            older = self._stored(older_key)
            if len(older) > 4 * size or len(older) + size > SEGMENT_BYTES:
                break
            merged_keys.append(key)
            key, size = older_key, size + len(older)
            run.insert(0, Segment.from_buffer(older))
        stored = (Segment.merge(run) if merged_keys else run[0]).to_bytes()
        for merged_key in merged_keys:
            self._table.delete(merged_key)
        self._table.put(key, stored)

    def remove(self, numbers: Sequence[int]) -> None:
        for key in self._keys_holding(numbers):
            segment = self._segment(key)
            rest = segment.without(numbers)
            if not len(rest.numbers):
                self._table.delete(key)
            elif rest is not segment:
                self._table.put(key, rest.to_bytes())

    def rows(self, numbers: Sequence[int]) -> dict[int, Floats]:
        """The vectors of these cases, in an index of vectors."""
        rows: dict[int, Floats] = {}
        for segment in map(self._segment, self._keys_holding(numbers)):
            wanted = np.isin(segment.numbers, numbers)
            rows.update(zip(segment.numbers[wanted].tolist(), segment.values[wanted], strict=True))
        return rows

    def segments(self) -> list[Segment]:
        return self._mapped()[0]

    def look_up(self, terms: Numbers) -> "PostingLists":
        """Find the posting lists of a query's terms in every segment."""
        segments, layout = self._mapped()
        return PostingLists(segments, layout, kernels.find_spans(layout, terms))

    def whole(self) -> "PostingLists":
        """All the postings, as one list."""
        segments, layout = self._mapped()
        spans = np.array([(0, len(segment.numbers)) for segment in segments], np.int64)
        return PostingLists(segments, layout, spans.reshape(-1, 1, 2))

    def _mapped(self) -> tuple[list[Segment], kernels.Layout]:
        def read() -> tuple[list[Segment], kernels.Layout]:
            segments = [Segment.from_buffer(value) for _, value in self._table.scan(self._prefix)]
            rows = [(segment.terms.ctypes.data, len(segment.terms), *segment.values.shape) for segment in segments]
            return segments, np.array(rows, np.int64).reshape(-1, 4)

        return self._table.cached(self._prefix, read)

    def _keys_holding(self, numbers: Sequence[int]) -> set[bytes]:
        keys = self._table.keys_under(self._prefix)
        return {keys[at - 1] for number in numbers if (at := bisect_right(keys, self._prefix + number_key(number)))}

    def _segment(self, key: bytes) -> Segment:
        return Segment.from_buffer(self._stored(key))

    def _stored(self, key: bytes) -> memoryview:
        stored = self._table.get(key)
        assert stored is not None
        return stored


class PostingLists:
    """The posting lists of a query's terms."""

    def __init__(self, segments: list[Segment], layout: kernels.Layout, spans: kernels.Spans) -> None:
        self._segments = segments  # They keep the memory that the layout points to.
        self._layout = layout
        self._spans = spans

    def lengths(self) -> NDArray[np.int64]:
        """How many cases have each term."""
        return (self._spans[..., 1] - self._spans[..., 0]).sum(axis=0)

    def lengths_among(self, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many of some cases have each term. `chosen` has a flag for every case number."""
        lengths = np.zeros(self._spans.shape[1], np.int64)
        for segment, spans in zip(self._segments, self._spans, strict=True):
            for term in np.flatnonzero(spans[:, 1] > spans[:, 0]):
                lengths[term] += np.count_nonzero(chosen[segment.numbers[spans[term, 0] : spans[term, 1]]])
        return lengths

    def scores(self, weights: Floats, next_number: int) -> Floats:
        """Each case number's sparse dot product with the query's weights."""
        scores = np.zeros(next_number, np.float32)
        kernels.accumulate(self._layout, self._spans, weights, scores)
        return scores

    def best_of_unit_vectors(self, weights: Floats, excluded: NDArray[np.bool_], count: int) -> tuple[Numbers, Floats]:
        """The `count` best cases by their `scores`, if those are above 0, in a file of unit vectors. See `pruning`."""
        order = np.argsort(self.lengths() / np.maximum(weights, 1e-9) ** 2, kind="stable")
        return pruning.best(self._layout, self._spans.take(order, axis=1), weights[order], count, excluded)

    def dot_products(self, vector: Floats) -> tuple[Numbers, Floats]:
        """The cases in these lists, and the dot product of each one's vector with the query's."""
        return kernels.dot_products(self._layout, self._spans, vector)

    def products_of(self, numbers: Numbers, vector: Floats) -> Floats:
        """The same products for some cases of a single list, which are given by rising number."""
        return kernels.products_of(self._layout, self._spans, numbers, vector)

    def code_products(self, query: CodedQuery, offsets: Floats) -> tuple[Numbers, Floats]:
        """The cases in these lists of codes, and each one's product with the query plus the offset of its list."""
        return kernels.code_products(self._layout, self._spans, query, offsets)
