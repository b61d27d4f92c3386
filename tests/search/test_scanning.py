from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from likecase.kinds.registry import open_library
from likecase.library import inverted
from likecase.library.generations import Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.segments import Postings
from likecase.search import scanning

CASES = 150


@given(
    st.integers(0, 2**32 - 1), st.sampled_from([1, 62, 63, 256]), st.sampled_from([1e-3, 0.02, 1]), st.integers(1, 200)
)
def test_the_search_by_codes_is_exact_also_where_rounding_hides_the_differences(seed, length, spread, count):
    random = np.random.default_rng(seed)
    vectors = (random.uniform(-1, 1, length) + random.normal(0, spread, (CASES, length))).clip(-1, 1).astype(np.float32)
    query = (random.uniform(-1, 1, length) / np.sqrt(length)).astype(np.float32)
    among, removed = random.random(CASES) < random.choice([0, 0.3, 1]), list(range(0, CASES, 9))
    with (
        TemporaryDirectory() as folder,
        patch.object(inverted, "SEGMENT_BYTES", 200 * length),
        open_library(Path(folder)).transaction("exams", write=True) as cases,
    ):
        live = Generation(cases)
        entries = [{"vectors": Postings(ONE_LIST, one), "codes": scanning.postings(one)} for one in vectors]
        for first in range(0, CASES, 50):
            live.add(list(enumerate(entries[first : first + 50], first)))
        live.remove(removed)
        by_codes, by_vectors = (scanning.scan(live, query, among, coded=coded)(count) for coded in (True, False))
    among[removed] = False
    assert by_codes[0].tolist() == by_vectors[0].tolist()
    np.testing.assert_allclose(by_codes[1], np.sort(vectors[among] @ query)[::-1][:count], atol=1e-5)
