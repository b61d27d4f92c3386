"""The votes of a trained library of made-up vectors."""

import numpy as np
import pytest

from likecase import phrasing
from likecase.cases import Patient
from likecase.errors import StorageError
from likecase.kinds.engine import Engine
from likecase.kinds.mammography import index as region_index
from likecase.kinds.mammography.features import Query
from likecase.mammo.encoder import Encoding
from likecase.search.vote_records import NO_SKILL, read_records
from likecase.settings import Settings
from tests.support.library import region, texture, unit, vector_length

PATIENTS = 150


def leaning(value, random=None):
    """A unit vector whose first number leans one way or the other."""
    noise = random.normal(size=vector_length()) if random else np.zeros(vector_length())
    return unit(
        noise * np.append([1.0], np.full(vector_length() - 1, 0.1)) + np.eye(vector_length())[:2].T @ [value, 3]
    )


def library(folder, *, shuffled=False):
    """Each patient has a mass and a normal. With `shuffled`, a region gets another patient's labels."""
    random = np.random.default_rng(0)
    truths = [
        (label, "" if label == "normal" else ("malignant", "benign")[n % 2])
        for n in range(PATIENTS)
        for label in ("mass", "normal")
    ]
    stated = [truths[n] for n in random.permutation(len(truths))] if shuffled else truths
    cases = []
    for n, ((label, pathology), (told_label, told_pathology)) in enumerate(zip(truths, stated, strict=True)):
        vector, lesion = (
            leaning(1.5 if label == "mass" else -1.5, random),
            leaning(1 if pathology == "malignant" else -1, random),
        )
        facts = {"pathology": told_pathology, "assessment": ("4a", "Seen by Dr Who")[n % 3 == 0]}
        cases.append(region(f"R{n}", n % 3, told_label, Patient(f"P{n // 2}"), vector, lesion, **facts))
    regions = Engine(folder, Settings().changed("mammography", depth=2)).regions
    regions.update(cases)
    regions.train()
    return regions


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    return library(tmp_path_factory.mktemp("library"))


def query(mass, malignant):
    return Query(texture(0), Encoding(leaning(mass), "", leaning(malignant)))


def test_training_measures_both_votes_and_each_answer_states_their_records(regions):
    with regions.transaction() as cases:
        records = read_records(cases)
    assert {name: (one.given, one.calibration.shipped) for name, one in records.items()} == dict.fromkeys(
        ("mass", "malignancy"), (True, False)
    )
    mass_record, malignancy, malignancy_record = phrasing.details("regions", regions.search(query(2, -2)).result)
    assert "regions here with a vote this high" in mass_record
    assert "against 50% of the library's" in malignancy
    assert "masses here with a vote this low" in malignancy_record
    assert malignancy_record.endswith("does not exclude cancer")


def test_with_the_labels_shuffled_among_patients_no_vote_is_given_and_cases_are_still_listed(tmp_path):
    regions = library(tmp_path, shuffled=True)
    for method in ("fused", "encoder", "tree"):
        found = regions.search(query(2, 2), method=method)
        assert (found.result.vote.tallies, found.result.vote.abstention) == ((), NO_SKILL)
        assert (found.as_json()["vote"], found.as_json()["malignancy"], len(found.case_ids)) == (None, None, 20)
    with regions.transaction() as cases:
        assert [record.given for record in read_records(cases).values()] == [False, False]


def test_only_a_mass_gets_a_malignancy_vote_with_the_nearest_cases_of_each_outcome(regions):
    assert regions.search(query(-2, 2)).as_json()["malignancy"] is None
    found = regions.search(query(2, 2), [Patient("P0")], pictures=True)
    assert found.as_json()["malignancy"] > 0.8
    assert set(found.as_json()["vote"]) == {"mass", "normal"}
    for row in found.result.comparisons:
        assert [match.pathology for match in row.matches] == [row.title.lower()] * 5
        assert all(match.size_mm and match.picture is not None for match in row.matches)
    assert {match.traits for match in found.result.shown if match.label == "mass"} == {("BI-RADS 4A",), ()}


def test_both_views_of_a_lesion_vote_and_each_gets_the_joint_vote(regions):
    views = [query(2, 2), query(-0.5, -1)]
    alone = [regions.search(query(2, lean)).as_json()["malignancy"] for lean in (2, -1)]
    joint = regions.as_lesion([(regions.search_view(one, []), one.encoding.lesion_vector) for one in views], [])
    first, second = (found.as_json() for found in joint)
    assert alone[1] < first["malignancy"] == second["malignancy"] < alone[0]
    assert second["vote"]["mass"] < 0.5


def test_an_untrained_library_votes_by_the_shipped_calibration_says_so_and_can_list_every_voter(tmp_path):
    regions = Engine(tmp_path).regions
    regions.update([region(f"R{seed}", seed % 3, "normal" if seed % 7 else "mass") for seed in range(140)])
    result = regions.search(query(0, 0), k=None).result
    assert "shipped calibration" in phrasing.details("regions", result)[0]
    assert len(result.matches) == result.vote.voters == 40


@pytest.mark.parametrize("comparable", [True, False])
def test_the_old_generation_answers_until_a_new_encoders_has_replaced_it(tmp_path, monkeypatch, comparable):
    monkeypatch.setattr(region_index, "comparable", lambda version: comparable)
    engine = Engine(tmp_path)
    engine.regions.update([region(f"R{seed}", seed, "mass", report="An oval mass.") for seed in range(3)])
    with engine.regions.transaction(write=True) as cases:
        cases.update_state(index_config=cases.state.index_config | {"features": "an earlier encoder"})
    assert len(engine.search_reports("oval mass").case_ids) == 3
    if comparable:
        answered = []
        engine.regions.train(
            lambda cases: answered.append(Engine(tmp_path).regions.search(query(0, 0))) if cases else None
        )
        assert [(found.generation, len(found.case_ids)) for found in answered] == [(0, 3)] * 3
    else:
        with pytest.raises(StorageError, match="another release"):
            engine.regions.search(query(0, 0))
        engine.regions.train()
    assert engine.regions.search(query(0, 0)).generation == 1
