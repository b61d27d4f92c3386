"""Vectors of numbers between -1 and 1 at a byte a number, which a search reads four times as fast.

A code holds a vector's difference from a centre, which may be 0. Its last byte is the factor by which the others are
multiplied. The one before is what rounding took from the product with the centre: queries that read the code lie near
that centre, so adding it back removes most of their error.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from likecase.library.intrinsics import LANES
from likecase.library.segments import Floats

Codes = NDArray[np.int8]
CodedQuery = NDArray[np.int16]

_STEP = 2 / 127**2
"""What 1 stands for in a code whose factor is 1. With the highest factor, a code reaches from -2 to 2."""
_QUERY_STEP = 2.0**-14
_CORRECTION_STEP = 1 / 32
UNIT = _STEP * _QUERY_STEP
"""What 1 stands for in the product of a code and a query."""


@njit(cache=True, nogil=True)
def _width(vector: Floats) -> int:
    return ((len(vector) + 1) // LANES + 1) * LANES


@njit(cache=True, nogil=True)
def encoded(vector: Floats, centre: Floats) -> Codes:
    """The code of a vector, in a multiple of `LANES` bytes."""
    code, factor, lost = np.zeros(_width(vector), np.int8), 1, 0.0
    for j in range(len(vector)):
        factor = min(max(factor, math.ceil(abs(vector[j] - centre[j]) / (127 * _STEP))), 127)
    for j in range(len(vector)):
        steps = (vector[j] - centre[j]) / (factor * _STEP)
        code[j] = min(max(np.rint(steps), -127), 127)
        lost += (steps - code[j]) * centre[j]
    code[-2], code[-1] = min(max(np.rint(lost / _CORRECTION_STEP), -127), 127), factor
    return code


def decoded(code: Codes, length: int) -> Floats:
    """The difference from its centre that a code stands for."""
    return code[:length] * np.float32(_STEP * code[-1])


@njit(cache=True, nogil=True)
def as_query(vector: Floats) -> CodedQuery:
    """A vector in the form in which it is multiplied with codes."""
    query = np.zeros(_width(vector), np.int16)
    for j in range(len(vector)):
        query[j] = np.rint(vector[j] / _QUERY_STEP)
    query[-2] = _CORRECTION_STEP / _QUERY_STEP
    return query


def greatest_error(query: Floats) -> float:
    """How far a query's product with a code about the centre 0 can be from that with the vector itself."""
    highest_factor = math.ceil(1 / (127 * _STEP))
    return float(np.abs(query).sum()) * highest_factor * _STEP / 2 + len(query) * _QUERY_STEP
