"""Picks the best few of many scored cases. Of two with one score, the lower number is the better."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from likecase.library.intrinsics import Scalar
from likecase.library.segments import Floats, Numbers

Heap = NDArray[np.int64]
"""The best cases so far, with the worst first. Each is one integer, which is the higher the better the case is."""

BY_PLACE = np.zeros(0, np.uint32)
"""Stands for the numbers of cases that have those of their places among the scores."""

_VACANT = np.iinfo(np.int64).min
BLOCK = 16


@njit(cache=True, nogil=True)
def new_heap(count: int) -> Heap:
    return np.full(max(count, 1), _VACANT, np.int64)


@njit(cache=True, nogil=True, inline="always")
def _ordered(bits: Scalar) -> Scalar:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@njit(cache=True, nogil=True, inline="always")
def _score(key: Scalar) -> Scalar:
    return np.int32(_ordered(key >> 32)).view(np.float32)


@njit(cache=True, nogil=True, inline="always")
def _sink(heap: Heap, size: int, key: Scalar) -> None:
    """Put a key in the place of the worst among the first `size`."""
    at, child = 0, 1
    while child < size:
        child += heap[np.uint64(min(child + 1, size - 1))] < heap[np.uint64(child)]
        if key <= heap[np.uint64(child)]:
            break
        heap[np.uint64(at)] = heap[np.uint64(child)]
        at, child = child, 2 * child + 1
    heap[np.uint64(at)] = key


@njit(cache=True, nogil=True)
def offer(heap: Heap, number: int, score: Scalar) -> Scalar:
    """Keep a case if it is among the best. Returns the score that the next must reach."""
    key = (_ordered(np.int64(np.float32(score).view(np.int32))) << 32) | (0xFFFFFFFF - np.int64(number))
    if key > heap[0]:
        _sink(heap, len(heap), key)
    return np.float32(-np.inf) if heap[0] == _VACANT else _score(heap[0])


@njit(cache=True, nogil=True)
def drained(heap: Heap) -> tuple[Numbers, Floats]:
    """The numbers and scores in a heap, the best first. The heap is spent."""
    numbers, scores, filled = np.empty(len(heap), np.uint32), np.empty(len(heap), np.float32), 0
    for last in range(len(heap) - 1, -1, -1):
        if heap[0] != _VACANT:
            numbers[last], scores[last] = 0xFFFFFFFF - (heap[0] & 0xFFFFFFFF), _score(heap[0])
            filled += 1
        _sink(heap, last, heap[last])
    return numbers[:filled], scores[:filled]


@njit(cache=True, nogil=True)
def best(numbers: Numbers, scores: Floats, count: int) -> tuple[Numbers, Floats]:
    """The numbers and scores of the `count` best cases, in order."""
    heap, least = new_heap(min(count, len(scores))), _reached_by(scores, count)
    for first in range(0, len(scores), BLOCK):
        if first + BLOCK > len(scores) or any_reaches(scores, first, least):
            for at in range(first, min(first + BLOCK, len(scores))):
                if scores[at] >= least:
                    least = max(least, offer(heap, numbers[at] if len(numbers) else at, scores[at]))
    return drained(heap)


@njit(cache=True, nogil=True, inline="always")
def any_reaches(scores: Floats, first: int, least: Scalar) -> bool:
    """Whether any of a block of scores is at least `least`. It compiles to a few vector instructions."""
    reached = False
    for step in range(BLOCK):
        reached |= scores[np.uint64(first + step)] >= least
    return reached


@njit(cache=True, nogil=True)
def _reached_by(scores: Floats, count: int) -> Scalar:
    """A score that at least `count` reach, and seldom many more, so that few ever enter the heap.

    The scores are dealt out to a few times `count` piles, and it is the top of the `count`-th highest pile.
    """
    piles = 2 * count + -2 * count % 32
    if not 0 < 4 * piles < len(scores):
        return np.float32(-np.inf)
    tops = np.full(piles, -np.inf, np.float32)
    for first in range(0, len(scores) - piles + 1, piles):
        for pile in range(piles):
            score = scores[np.uint64(first + pile)]
            tops[pile] = score if score > tops[pile] else tops[pile]
    heap = new_heap(count)
    least: Scalar = np.float32(-np.inf)
    for top in tops:
        if top >= least:
            least = offer(heap, 0, top)
    return least
