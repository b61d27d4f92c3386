"""The inner loops of searching one segment."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from likecase.library.segments import Floats, Numbers

Spans = NDArray[np.int64]


@njit(cache=True, nogil=True)
def find_spans(terms: Numbers, starts: Numbers, wanted: Numbers) -> Spans:
    """For each wanted term, where its postings begin and end. An absent term has an empty span."""
    spans = np.zeros((len(wanted), 2), np.int64)
    for i in range(len(wanted)):
        at = lower_bound(terms, 0, len(terms), wanted[i])
        if at < len(terms) and terms[at] == wanted[i]:
            spans[i, 0], spans[i, 1] = starts[at], starts[at + 1]
    return spans


@njit(cache=True, nogil=True, inline="always")
def lower_bound(ordered: Numbers, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@njit(cache=True, nogil=True)
def accumulate(numbers: Numbers, values: Floats, spans: Spans, weights: Floats, scores: Floats) -> None:
    """Add each posting's value, times its term's weight, to its case's score."""
    for i in range(len(spans)):
        cases, posted, weight = numbers[spans[i, 0] : spans[i, 1]], values[spans[i, 0] : spans[i, 1]], weights[i]
        for j in range(len(cases)):
            scores[cases[j]] += weight * posted[j]


@njit(cache=True, nogil=True, fastmath=True)
def dot_products(numbers: Numbers, values: Floats, spans: Spans, vector: Floats) -> tuple[Numbers, Floats]:
    """The cases posted within the spans, and the dot product of each one's vector with `vector`."""
    size = 0
    for i in range(len(spans)):
        size += spans[i, 1] - spans[i, 0]
    found, dots = np.empty(size, np.uint32), np.empty(size, np.float32)
    filled = 0
    for i in range(len(spans)):
        for posting in range(spans[i, 0], spans[i, 1]):
            row, total = values[posting], np.float32(0)
            for j in range(len(vector)):
                total += row[j] * vector[j]
            found[filled], dots[filled] = numbers[posting], total
            filled += 1
    return found, dots
