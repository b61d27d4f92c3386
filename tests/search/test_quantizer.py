"""The search of a library that is large enough to have cells."""

from dataclasses import replace

import numpy as np
import pytest

from likecase.cases import Patient
from likecase.kinds.engine import Engine
from likecase.library.generations import Generation
from likecase.library.records import Record
from likecase.library.segments import Postings
from likecase.search.checking import find_faults
from likecase.search.fused import vector_scores
from likecase.search.quantizer import CoarseQuantizer
from tests.support.library import region, unit, vector_length

CASES = 400


def near_one_of_ten(seed):
    random = np.random.default_rng(seed)
    return unit(np.random.default_rng(seed % 10).normal(size=vector_length()) + random.normal(0, 0.3, vector_length()))


@pytest.fixture
def regions(tmp_path, monkeypatch):
    """It has 80 cells and no tree."""
    regions, like = Engine(tmp_path).regions, region("", 0)
    vectors = np.array([near_one_of_ten(seed) for seed in range(10, 10 + CASES)])
    monkeypatch.setattr(regions, "fit_image_models", lambda _: {"quantizer": vars(CoarseQuantizer.fit(vectors, 80))})
    regions.train()
    cases = (replace(like.case, id=f"R{n}", patient=Patient(f"P{n}")) for n in range(CASES))
    pairs = zip(cases, vectors, strict=True)
    regions.update([replace(like, case=case, features={"vector": one}, withheld=False) for case, one in pairs])
    return regions


def ranking(regions, vector, **options):
    with regions.transaction() as cases:
        return [(record.case.id, score) for record, score in regions.rank(cases, vector, None, 20, **options)]


def test_codes_give_the_vectors_products_to_three_places_and_closer_near_the_query(regions):
    with regions.transaction() as cases:
        live, cells = Generation(cases), regions.image_models(cases).quantizer
        for query in map(near_one_of_ten, range(1000, 1020)):
            exact = dict(zip(*vector_scores(live, None, query), strict=True))
            numbers, scores = cells.dot_products(live.inverted("codes"), query, 80)
            errors = abs(scores - [exact[number] for number in numbers])
            assert sorted(numbers) == sorted(exact)
            assert errors.max() < 2e-3
            assert errors[scores > 0.8].mean() < 1.5e-4


def test_the_nearest_cells_give_the_best_and_a_reader_who_goes_on_meets_every_other_case_once(regions):
    regions.update(remove=["R3", "R13"])
    for query in map(near_one_of_ten, range(1000, 1005)):
        found, exact = ranking(regions, query), ranking(regions, query, exhaustive=True)
        np.testing.assert_allclose([score for _, score in found], [score for _, score in exact], atol=1e-3)
        assert sorted(case_id for case_id, _ in found) == sorted({f"R{n}" for n in range(CASES)} - {"R3", "R13"})


def test_training_gives_a_large_library_cells_and_verify_notices_a_wrong_or_missing_code(tmp_path, monkeypatch):
    monkeypatch.setattr(CoarseQuantizer, "cells_for", lambda cases: 2)
    regions = Engine(tmp_path).regions
    regions.update([replace(region(f"R{seed}", seed), features={}) for seed in range(4)])
    regions.train()
    assert find_faults(regions) == []
    with regions.transaction(write=True) as cases:
        Generation(cases).inverted("codes").remove([4])
    assert "not every case with pixels has exactly one code" in find_faults(regions)
    with regions.transaction(write=True) as cases:
        wrong = regions.image_models(cases).quantizer.postings(near_one_of_ten(0))
        Generation(cases).inverted("codes").add([(4, wrong)])
    assert find_faults(regions) == ["the index of codes is wrong for 1 of 4 cases tried"]


def test_a_generation_whose_vectors_lie_in_the_cells_of_the_first_release_is_searched_whole(tmp_path):
    regions, vectors = Engine(tmp_path).regions, [near_one_of_ten(seed) for seed in range(10, 14)]
    with regions.transaction(write=True) as cases:
        Generation(cases).save_models({"cells": {"centres": np.array(vectors)}})
        for cell, vector in enumerate(vectors[:3]):
            number = cases.add(Record(region(f"R{cell}", 0).case), b"").number
            Generation(cases).add([(number, {"vectors": Postings(np.array([cell], np.uint32), vector)})])
    regions.update([region("R3", 0, vector=vectors[3])])
    assert [ranking(regions, vector)[0][0] for vector in vectors] == ["R0", "R1", "R2", "R3"]
