from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from likecase.kinds.registry import open_library
from likecase.library import inverted
from likecase.library.generations import Generation
from likecase.library.segments import Postings

TERMS, CASES = 12, 1500


def unit_vectors(random, count):
    """Few weights and common terms, so that many cases tie."""
    rows = random.choice([0.1, 0.4, 1], (count, TERMS)) * (
        random.random((count, TERMS)) < np.linspace(0.02, 0.7, TERMS)
    )
    return (rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)).astype(np.float32)


def test_the_pruned_search_gives_the_best_of_all_scores_with_ties_in_the_order_of_numbers():
    dense = unit_vectors(np.random.default_rng(0), CASES)
    with (
        TemporaryDirectory() as folder,
        patch.object(inverted, "SEGMENT_BYTES", 12_000),
        open_library(Path(folder)).transaction("exams", write=True) as cases,
    ):
        file = Generation(cases).inverted("terms")
        for first in range(0, CASES, 250):
            rows = enumerate(dense[first : first + 250], first)
            file.add([(n, Postings(np.flatnonzero(row).astype(np.uint32), row[row > 0])) for n, row in rows])
        file.remove(range(0, CASES, 7))
        dense[::7] = 0

        @given(st.integers(0, 2**32 - 1), st.sampled_from([1, 3, 20, 2 * CASES]), st.sampled_from([0, 0.5, 0.99]))
        def check(seed, count, share_excluded):
            random = np.random.default_rng(seed)
            query = dense[random.integers(CASES)] if seed % 2 else unit_vectors(random, 1)[0]
            excluded, terms = random.random(CASES) < share_excluded, np.flatnonzero(query).astype(np.uint32)
            lists, exact = file.look_up(terms), dense @ query * ~excluded
            numbers, scores = lists.best_of_unit_vectors(query[terms], excluded, count)
            np.testing.assert_allclose(scores, np.sort(exact[exact > 0])[::-1][:count], atol=1e-6)
            np.testing.assert_allclose(scores, exact[numbers], atol=1e-6)
            # Asked for every case, it can prune nothing.
            assert numbers.tolist() == lists.best_of_unit_vectors(query[terms], excluded, CASES)[0][:count].tolist()

        check()
