"""Finds the unit vectors with the highest sparse dot products exactly, without reading all of the query's lists.

It is MaxScore (Turtle and Flood, Inf. Process. Manage. 31(6), 1995) with the bound of Cauchy and Schwarz, which needs
nothing stored: the unread terms add at most the length of the query's unread part times that of the case's. So in each
segment, lists are read whole until few cases can still beat the best so far, and then only those are looked up.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from likecase.library.intrinsics import Scalar, prefetch
from likecase.library.kernels import Layout, Spans, add_span, arrays_of, locate, prefetch_span
from likecase.library.segments import Floats, Numbers
from likecase.library.selection import BLOCK, Heap, any_reaches, drained, new_heap, offer

POSTINGS_A_LOOK_UP = 24
"""How many postings can be read in the time of looking up one case."""
_SAMPLE = 2048
"""So many of a segment's cases tell how many are still in the running."""
_ROUNDING = 1e-4
"""It is more than rounding can add to a score or to a squared length."""
_LEAST_SCORE = np.finfo(np.float32).tiny


@njit(cache=True, nogil=True)
def best(
    layout: Layout, spans: Spans, weights: Floats, count: int, excluded: NDArray[np.bool_]
) -> tuple[Numbers, Floats]:
    """The numbers and scores of the `count` best cases above 0, in order. No weight or value may be negative.

    The terms are read in the order given. `excluded` has a flag for every case number, or is empty.
    """
    unread = np.zeros(len(weights) + 1)
    for i in range(len(weights) - 1, -1, -1):
        unread[i] = unread[i + 1] + np.float64(weights[i]) ** 2
    heap, least = new_heap(count), np.float64(_LEAST_SCORE)
    # The newest segments are the smallest, and cheaply give a first score to beat.
    for segment in range(len(layout) - 1, -1, -1):
        _, _, numbers, values = arrays_of(layout, segment)
        least = _search_segment(numbers, values, spans[segment], weights, unread, excluded, heap, least)
    return drained(heap)


@njit(cache=True, nogil=True)
def _search_segment(
    numbers: Numbers,
    values: Floats,
    spans: Spans,
    weights: Floats,
    unread: NDArray[np.float64],
    excluded: NDArray[np.bool_],
    heap: Heap,
    least: Scalar,
) -> Scalar:
    """Offer the heap each case that reaches `least`, and return that anew.

    `unread[i]` is the squared length of the query from term i on.
    """
    base, last, postings = np.int64(2**32), np.int64(-1), 0
    for i in range(len(spans)):
        if spans[i, 0] < spans[i, 1]:
            base, last = min(base, np.int64(numbers[spans[i, 0]])), max(last, np.int64(numbers[spans[i, 1] - 1]))
            postings += spans[i, 1] - spans[i, 0]
    if not postings:
        return least
    scores, read, needed = np.zeros(((last - base) // BLOCK + 1) * BLOCK, np.float32), 0, np.float32(0)
    while read < len(spans):
        if needed > 0 and POSTINGS_A_LOOK_UP * _about_reaching(scores, needed) * (len(spans) - read) < postings:
            break
        if read + 1 < len(spans):
            prefetch_span(numbers, values, spans[read + 1, 0], spans[read + 1, 1])
        add_span(numbers, values, spans[read, 0], spans[read, 1], weights[read], scores, base)
        postings -= spans[read, 1] - spans[read, 0]
        read += 1
        needed = np.float32(_needed(least, unread[0], unread[read]))

    cases, running = np.empty(len(scores), np.uint32), 0
    needed = max(needed, _LEAST_SCORE)
    for first in range(0, len(scores), BLOCK):
        if any_reaches(scores, first, needed):
            for at in range(first, first + BLOCK):
                cases[np.uint64(running)] = base + at
                running += scores[np.uint64(at)] >= needed
    sums, squares, places = np.empty(running, np.float32), np.empty(running), np.empty(running, np.uint32)
    for j in range(running):
        sums[j] = scores[cases[j] - base]
        squares[j] = np.float64(sums[j]) ** 2 / (unread[0] - unread[read])  # The least that gives such a sum.

    for i in range(read, len(spans)):
        first, end, kept, rest = spans[i, 0], spans[i, 1], 0, math.sqrt(unread[i + 1])
        if first == end:
            continue
        locate(numbers, first, end, cases[:running], places)
        for j in range(running):
            prefetch(values, places[j])
        for j in range(running):
            value = values[places[j]] * np.float32(numbers[places[j]] == cases[j])
            total, square = sums[j] + weights[i] * value, squares[j] + value * value
            cases[kept], sums[kept], squares[kept] = cases[j], total, square
            kept += total + rest * math.sqrt(max(1 + _ROUNDING - square, 0)) >= least - _ROUNDING
        running = kept
    for j in range(running):
        if sums[j] >= least and not (len(excluded) and excluded[cases[j]]):
            least = max(least, offer(heap, cases[j], sums[j]))
    return least


@njit(cache=True, nogil=True)
def _needed(least: Scalar, whole: Scalar, unread: Scalar) -> Scalar:
    """The sum p that a case needs from the terms read, if it is to reach `least`.

    With the squared lengths S and R of the query's read and unread parts, p + sqrt(R (1 - p² / S)) >= least.
    """
    least -= _ROUNDING
    read = whole - unread
    return (read * least - math.sqrt(read * unread * max(whole - least**2, 0))) / whole


@njit(cache=True, nogil=True)
def _about_reaching(scores: Floats, needed: Scalar) -> Scalar:
    size, reaching = min(len(scores), _SAMPLE), np.int32(0)
    for at in range(size):
        reaching = np.int32(reaching + np.int32(scores[at] >= needed))
    return reaching * len(scores) // size
