"""The inner loops of searching an inverted file. Each goes through all of its segments in one call."""

import numpy as np
from numba import carray, njit
from numpy.typing import NDArray

from likecase.library.codes import UNIT, CodedQuery, Codes
from likecase.library.intrinsics import LANES, Scalar, lane_products, pointer_to, prefetch
from likecase.library.segments import Floats, Numbers

Layout = NDArray[np.int64]
"""A row for each segment: the address of its terms, their number, the number of its postings, and their width."""
Spans = NDArray[np.int64]
"""For each segment and each term, where its postings begin and end."""

_LINE = 16
"""How many 32-bit words a cache line holds."""
_SPANS_AHEAD, _WORDS_AHEAD = 6, 16 * _LINE
"""How far ahead memory is asked for. Most spans are too short for the processor to find that out in time."""


@njit(cache=True, nogil=True)
def arrays_of(layout: Layout, segment: int) -> tuple[Numbers, Numbers, Numbers, Floats]:
    """A segment's terms, starts, case numbers and flattened values, as `Segment.to_bytes` lays them out."""
    address, terms, postings, width = layout[segment, 0], layout[segment, 1], layout[segment, 2], layout[segment, 3]
    words = carray(pointer_to(address), 2 * terms + 1 + postings, np.uint32)
    values = carray(pointer_to(address + 4 * len(words)), postings * width, np.float32)
    return words[:terms], words[terms : 2 * terms + 1], words[2 * terms + 1 :], values


@njit(cache=True, nogil=True)
def locate(ordered: Numbers, first: int, end: int, wanted: Numbers, places: Numbers) -> None:
    """Write to `places` where each wanted number lies between `first` and `end`, or else some place between them.

    All the binary searches take each step together, so that their reads of memory overlap.
    """
    left = end - first
    for i in range(len(wanted)):
        places[i] = first
    while left > 1:
        half = np.uint32(left >> 1)
        for i in range(len(wanted)):
            places[i] += half * np.uint32(ordered[places[i] + half] <= wanted[i])
        left -= left >> 1


@njit(cache=True, nogil=True)
def find_spans(layout: Layout, wanted: Numbers) -> Spans:
    """Where the postings of the wanted terms lie. An absent term has an empty span."""
    spans, places = np.zeros((len(layout), len(wanted), 2), np.int64), np.empty(len(wanted), np.uint32)
    for segment in range(len(layout)):
        terms, starts, numbers, _ = arrays_of(layout, segment)
        locate(terms, 0, len(terms), wanted, places)
        for i in range(len(wanted) if len(terms) else 0):
            at = np.int64(places[i])
            if terms[at] == wanted[i] and starts[at] <= starts[at + 1] <= len(numbers):
                spans[segment, i, 0], spans[segment, i, 1] = starts[at], starts[at + 1]
    return spans


@njit(cache=True, nogil=True)
def accumulate(layout: Layout, spans: Spans, weights: Floats, scores: Floats) -> None:
    """Add each posting's value, times its term's weight, to its case's score."""
    for segment in range(len(layout)):
        _, _, numbers, values = arrays_of(layout, segment)
        for i in range(len(weights)):
            if i + _SPANS_AHEAD < len(weights):
                prefetch_span(numbers, values, spans[segment, i + _SPANS_AHEAD, 0], spans[segment, i + _SPANS_AHEAD, 1])
            if weights[i]:
                add_span(numbers, values, spans[segment, i, 0], spans[segment, i, 1], weights[i], scores, 0)


@njit(cache=True, nogil=True, inline="always")
def prefetch_span(numbers: Numbers, values: Floats, first: int, end: int) -> None:
    """Ask for as much of a span as `add_span` would otherwise wait for."""
    for at in range(first, min(end, first + _WORDS_AHEAD), _LINE):
        prefetch(numbers, at)
        prefetch(values, at)


@njit(cache=True, nogil=True, inline="always")
def add_span(
    numbers: Numbers, values: Floats, first: int, end: int, weight: Scalar, scores: Floats, base: Scalar
) -> None:
    """Add the weighted values of one span to `scores`, whose first belongs to the case numbered `base`."""
    # Unsigned places spare numba's test for those that count from the end.
    while first + _LINE <= end:
        prefetch(numbers, first + _WORDS_AHEAD)
        prefetch(values, first + _WORDS_AHEAD)
        for step in range(_LINE):
            at = np.uint64(first + step)
            scores[np.uint64(numbers[at]) - np.uint64(base)] += weight * values[at]
        first += _LINE
    for last in range(np.uint64(first), np.uint64(end)):
        scores[np.uint64(numbers[last]) - np.uint64(base)] += weight * values[last]


@njit(cache=True, nogil=True)
def _posted_numbers(layout: Layout, spans: Spans) -> Numbers:
    """The case numbers within the spans, end to end."""
    size = 0
    for segment in range(len(layout)):
        _, _, numbers, _ = arrays_of(layout, segment)
        for i in range(spans.shape[1]):
            size += spans[segment, i, 1] - spans[segment, i, 0]
            prefetch(numbers, spans[segment, i, 0])
            prefetch(numbers, spans[segment, i, 0] + _LINE)
    found, filled = np.empty(size, np.uint32), 0
    for segment in range(len(layout)):
        _, _, numbers, _ = arrays_of(layout, segment)
        for i in range(spans.shape[1]):
            for at in range(np.uint64(spans[segment, i, 0]), np.uint64(spans[segment, i, 1])):
                found[np.uint64(filled)] = numbers[at]
                filled += 1
    return found


@njit(cache=True, nogil=True, fastmath=True)
def _dot(row: Floats, vector: Floats) -> Scalar:
    total = np.float32(0)
    for j in range(min(len(row), len(vector))):
        total += row[j] * vector[j]
    return total


@njit(cache=True, nogil=True)
def products_of(layout: Layout, spans: Spans, wanted: Numbers, vector: Floats) -> Floats:
    """The dot products of `vector` with those of some cases of one list, which are given by rising number."""
    dots, places, done = np.zeros(len(wanted), np.float32), np.empty(len(wanted), np.uint32), 0
    for segment in range(len(layout)):
        (_, _, numbers, values), width = arrays_of(layout, segment), layout[segment, 3]
        first, end, here = spans[segment, 0, 0], spans[segment, 0, 1], 0
        while first < end and done + here < len(wanted) and wanted[done + here] <= numbers[end - 1]:
            here += 1
        locate(numbers, first, end, wanted[done : done + here], places)
        for i in range(here):
            for ahead in range(0, width, _LINE):
                prefetch(values, places[min(i + 4, here - 1)] * width + ahead)
            dots[done + i] = _dot(values[places[i] * width : (places[i] + 1) * width], vector)
        done += here
    return dots


@njit(cache=True, nogil=True)
def dot_products(layout: Layout, spans: Spans, vector: Floats) -> tuple[Numbers, Floats]:
    """The cases posted within the spans, and the dot product of each one's vector with `vector`."""
    found, filled = _posted_numbers(layout, spans), 0
    dots = np.empty(len(found), np.float32)
    for segment in range(len(layout)):
        values, width = arrays_of(layout, segment)[3], layout[segment, 3]
        for i in range(spans.shape[1]):
            for first in range(spans[segment, i, 0] * width, spans[segment, i, 1] * width, width):
                for ahead in range(first, first + width, _LINE):
                    prefetch(values, ahead + 4 * _WORDS_AHEAD)
                dots[filled] = _dot(values[first : first + width], vector)
                filled += 1
    return found, dots


@njit(cache=True, nogil=True, inline="always")
def _code_product(codes: Codes, first: int, query: CodedQuery) -> Scalar:
    """The product of a query and the code that begins at byte `first`."""
    total = lane_products(codes, first, query, 0)
    for lane in range(LANES, len(query), LANES):
        total += lane_products(codes, first + lane, query, lane)
    return np.float32(UNIT) * np.float32(total) * np.float32(codes[np.uint64(first + len(query) - 1)])


@njit(cache=True, nogil=True)
def row_products(codes: Codes, query: CodedQuery) -> Floats:
    """The product of each code with a query."""
    products, flat = np.empty(len(codes), np.float32), codes.reshape(-1)
    for row in range(len(codes)):
        products[row] = _code_product(flat, row * len(query), query)
    return products


@njit(cache=True, nogil=True)
def code_products(layout: Layout, spans: Spans, query: CodedQuery, offsets: Floats) -> tuple[Numbers, Floats]:
    """The cases posted within the spans, and each one's product with the query plus the offset of its term."""
    found, filled, width = _posted_numbers(layout, spans), 0, len(query)
    products = np.empty(len(found), np.float32)
    for segment in range(len(layout)):
        codes = arrays_of(layout, segment)[3].view(np.int8)
        if 4 * layout[segment, 3] != width:
            raise ValueError("the codes differ in width from the query")
        for i in range(len(offsets)):
            first, end, offset = spans[segment, i, 0] * width, spans[segment, i, 1] * width, offsets[i]
            # Memory is asked for at a fixed distance, which near the end of a span reaches into the next.
            lead = min(8 * _WORDS_AHEAD, end - first)
            gap = spans[segment, min(i + 1, len(offsets) - 1), 0] * width - end
            for at in range(first, end, width):
                ahead = at + lead + gap * (at + lead >= end)
                prefetch(codes, ahead)
                for lane in range(LANES, width, LANES):
                    prefetch(codes, ahead + lane)
                products[np.uint64(filled)] = offset + _code_product(codes, at, query)
                filled += 1
    return found, products
