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

TERMS = np.array([0, 1, 5, 70_000, 2**31, 2**32 - 1], np.uint32)
rows = st.lists(st.sampled_from([0, 0, 0.25, 1, 3]), min_size=len(TERMS), max_size=len(TERMS))
steps = st.lists(st.tuples(st.lists(rows, max_size=5), st.sets(st.integers(1, 30), max_size=3)), max_size=12)


@given(steps, rows, st.sampled_from([200, 1 << 20]))
def test_scores_and_list_lengths_equal_a_dense_matrix_through_adds_merges_and_removals(steps, query, segment_bytes):
    dense, next_number = np.zeros((61, len(TERMS)), np.float32), 1
    with (
        TemporaryDirectory() as folder,
        patch.object(inverted, "SEGMENT_BYTES", segment_bytes),
        open_library(Path(folder)).transaction("regions", write=True) as transaction,
    ):
        index = Generation(transaction).inverted("terms")
        for added, removed in steps:
            numbers = range(next_number, next_number := next_number + len(added))
            dense[numbers] = np.reshape(added, (-1, len(TERMS)))
            index.add([(n, Postings(TERMS[dense[n] > 0], dense[n][dense[n] > 0])) for n in numbers])
            index.remove(list(removed))
            dense[list(removed)] = 0
        lists = index.look_up(TERMS)
        assert lists.lengths().tolist() == (dense > 0).sum(axis=0).tolist()
        np.testing.assert_allclose(lists.scores(np.array(query, np.float32), len(dense)), dense @ query)


def test_a_reader_sees_each_change_and_leaves_no_pages_pinned(tmp_path):
    store, ones = open_library(tmp_path), np.ones(len(TERMS), np.float32)
    for number in range(1, 300):
        with store.transaction("regions", write=True) as transaction:
            Generation(transaction).inverted("terms").add([(number, Postings(TERMS, ones))])
        for _ in range(2):
            with store.transaction("regions") as transaction:
                assert Generation(transaction).inverted("terms").look_up(TERMS).scores(ones, 300).sum() == number * len(
                    TERMS
                )
    assert (tmp_path / "data.mdb").stat().st_size < 1 << 20


def test_cases_added_one_at_a_time_end_up_in_few_segments(tmp_path):
    with open_library(tmp_path).transaction("regions", write=True) as transaction:
        index = Generation(transaction).inverted("terms")
        for number in range(1, 1000):
            index.add([(number, Postings(TERMS, np.ones(len(TERMS), np.float32)))])
        assert len(list(index.segments())) <= 6
