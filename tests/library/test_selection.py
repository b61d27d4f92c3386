import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from likecase.library import selection


@given(st.integers(0, 2**32 - 1), st.integers(0, 3000), st.integers(1, 200), st.sampled_from([0, 1, 6]))
def test_the_best_are_those_of_a_sort_by_score_and_then_number(seed, size, count, digits):
    random = np.random.default_rng(seed)
    scores = random.normal(size=size).round(digits).astype(np.float32) + np.float32(0)
    numbers = random.choice(2**32, size, replace=False).astype(np.uint32)
    for given_numbers, meant in ((numbers, numbers), (selection.BY_PLACE, np.arange(size))):
        order = np.lexsort((meant, -scores))[:count]
        found, their_scores = selection.best(given_numbers, scores, count)
        assert (found.tolist(), their_scores.tolist()) == (meant[order].tolist(), scores[order].tolist())
