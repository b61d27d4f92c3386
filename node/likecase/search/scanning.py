"""The exact search of vectors that form no tight clusters: it reads all their codes, and then the few that may win."""

import numpy as np
from numpy.typing import NDArray

from likecase.library import codes, selection
from likecase.library.generations import Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.segments import Floats, Numbers, Postings
from likecase.search.ranking import Best


def postings(vector: Floats) -> Postings:
    """The posting in the file "codes" of a vector whose numbers lie between -1 and 1."""
    return Postings(ONE_LIST, codes.encoded(vector, np.zeros_like(vector)).view(np.float32))


def scan(live: Generation, vector: Floats, among: NDArray[np.bool_] | None, *, coded: bool) -> Best:
    """The best cases by their dot products with a vector. `among` may flag those that count, by case number.

    The file "vectors" must hold one list. With `coded`, the file "codes" holds the same cases.
    """
    vectors = live.inverted("vectors").look_up(ONE_LIST)
    if coded:
        lists = live.inverted("codes").look_up(ONE_LIST)
        numbers, dots = lists.code_products(codes.as_query(vector), np.zeros(1, np.float32))
    else:
        numbers, dots = vectors.dot_products(vector)
    if among is not None:
        kept = np.flatnonzero(among.take(numbers))
        numbers, dots = numbers.take(kept), dots.take(kept)

    def best(count: int) -> tuple[Numbers, Floats]:
        first = selection.best(numbers, dots, count)
        if not (coded and len(numbers)):
            return first
        # The true best reach at least what these do, so their codes fall short of that by no more than the error.
        least = vectors.products_of(np.sort(first[0]), vector).min()
        contenders = numbers[dots >= least - codes.greatest_error(vector)]
        return selection.best(contenders, vectors.products_of(contenders, vector), count)

    return best
